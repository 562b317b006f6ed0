"""`auto`: GRASP first, and then beside it a Lagrangian lower bound, and HiGHS where that can help.

With an incumbent, HiGHS tries to prove it optimal. Without one, it tries to prove that the workload is infeasible.
Either proof ends the solve.
"""

from collections.abc import Callable

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import best_of, mip_input_for, outcome_of, start_highs
from layerplan.formulations.scheduling.lagrangian import Lagrangian
from layerplan.formulations.scheduling.size import estimate_rows
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.heuristics.scheduling.portfolio import PortfolioSearch, load_kernels_for
from layerplan.instances.scheduling.arrays import MAKESPAN, Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.strategies.scheduling import highs
from layerplan.strategies.scheduling.opening import open_search

BOUND_SHARE = 0.25
"""The share of the time for the Lagrangian bound, halved on one worker.

A larger value trades search for a tighter bound.
"""
EXPLAINING_SHARE = 0.3
"""The share of the time that is kept back to explain why there is no schedule, while there is none."""
SINGLE_WORKER_EXACT_SHARE = 0.7
"""The share of the time left that HiGHS gets on a single worker, where the search has to pause for it."""
BUILD_TIME_FACTOR = 1.3
"""A MIP is built only if the time left is this many times its estimated building time."""
MOVES_PER_BOUND_STEP = 10
"""With an iteration count, the bound gets one subgradient step for this many moves.

A smaller value gives a tighter bound.
"""
PROVABLE_ROWS = 2_000
"""Past this many MIP rows, HiGHS neither proves nor improves what the search finds, in any time that users wait."""
NARROW_GAP = 0.02
"""Within this relative gap, reduced costs narrow the start windows enough for HiGHS to prove a larger model.

That does not hold for the makespan, which leaves most layers wide windows however narrow the gap.
"""
NARROWED_ROWS = 15_000
"""The size limit that replaces PROVABLE_ROWS within that gap."""
REFUTABLE_ROWS = 30_000
"""The size limit while there is no schedule, when even a small chance of proving infeasibility is worth a core."""


class Options(Data):
    """The options of `auto` for workloads."""

    explain: bool = True
    """When there is no schedule, look for the tasks that conflict and for fixes."""


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    """Look for a schedule, and use the other cores to bound its objective or to prove that there is none."""
    if budget.iterations:
        return _solve_by_iterations(compiled, budget, budget.iterations)
    kept_back = EXPLAINING_SHARE * budget.remaining if options.explain and not budget.first_is_enough else 0.0
    exact: ExactRun[Placement] | None = None
    relaxation: Lagrangian | None = None
    earlier = Outcome[Placement]()  # any schedule that HiGHS found while it tried to prove infeasibility
    tried_refuting = False
    with open_search(PortfolioSearch(compiled, budget)) as search:

        def should_continue() -> bool:
            give_up = budget.remaining < kept_back or bool(exact and exact.infeasible)
            return not search.finished and not (budget.objective is None and give_up)

        while should_continue():
            if search.incumbent is not None and relaxation is None:
                relaxation = _bound_beside(compiled, search, budget)
                earlier = outcome_of(exact, "highs", compiled, earlier) if exact else earlier
                exact = _prove_beside(compiled, search, relaxation, budget)
            elif search.incumbent is None and not tried_refuting:
                tried_refuting = True
                exact = _refute_beside(compiled, search, budget, budget.remaining - kept_back)
            if should_continue():
                search.advance(budget.workers)
    # HiGHS may have come across a schedule before the search had one, and a better one than the search's last.
    searched = best_of(compiled, Outcome(search.incumbent, "grasp"), earlier)
    return outcome_of(exact, "highs", compiled, searched) if exact else searched


def _bound_beside(compiled: CompiledWorkload, search: GraspSearch, budget: Budget) -> Lagrangian:
    """Raise the Lagrangian bound on one worker while the others search, and return the relaxation."""
    relaxation = Lagrangian(compiled, search.incumbent)
    if budget.workers == 1:
        relaxation.raise_within(budget, BOUND_SHARE / 2)
        return relaxation
    raising = search.pool.submit(relaxation.raise_within, budget, BOUND_SHARE)
    try:
        while not raising.done() and not search.finished:
            search.advance(budget.workers - 1)
    finally:
        relaxation.converged = True  # which stops it after its current step
        raising.result()
    return relaxation


def _prove_beside(
    compiled: CompiledWorkload, search: GraspSearch, relaxation: Lagrangian, budget: Budget
) -> ExactRun[Placement] | None:
    """Run HiGHS from the incumbent to prove it optimal, unless the MIP is too large for that."""
    assert search.incumbent is not None
    objective = compiled.objective(search.incumbent)
    narrow = compiled.arrays.objective != MAKESPAN and objective - (budget.bound or 0) < NARROW_GAP * objective
    seconds = _exact_share(budget) * budget.remaining
    if search.finished or not _is_worth_building(compiled, NARROWED_ROWS if narrow else PROVABLE_ROWS, seconds):
        return None
    mip_input = mip_input_for(compiled, "compact", search.incumbent, relaxation.windows(objective))
    exact = start_highs(compiled, mip_input, budget, seconds, threads=1)
    _run_beside(exact, search, budget, lambda: True)
    return exact


def _refute_beside(
    compiled: CompiledWorkload, search: GraspSearch, budget: Budget, seconds: float
) -> ExactRun[Placement] | None:
    """Run HiGHS to prove infeasibility until the search finds a schedule, unless the MIP is too large."""
    seconds *= _exact_share(budget)
    if not _is_worth_building(compiled, REFUTABLE_ROWS, seconds):
        return None
    exact = start_highs(compiled, mip_input_for(compiled, "compact"), budget, seconds, threads=1)
    _run_beside(exact, search, budget, lambda: search.incumbent is None)
    return exact


def may_refute(compiled: CompiledWorkload, budget: Budget) -> bool:
    """Return whether HiGHS has a fair chance to prove, within the budget, that a borderline workload is infeasible."""
    return _is_worth_building(compiled, PROVABLE_ROWS, _exact_share(budget) * budget.remaining)


def _exact_share(budget: Budget) -> float:
    """Return HiGHS's share of the time left."""
    return 1.0 if budget.workers > 1 else SINGLE_WORKER_EXACT_SHARE


def _is_worth_building(compiled: CompiledWorkload, most_rows: float, seconds: float) -> bool:
    """Return whether the MIP has at most `most_rows` rows and can be built well within `seconds`."""
    # Each layer takes at least two rows, so this first test saves estimating a hopeless model.
    if compiled.arrays.num_layers > most_rows / 2 or seconds < BUILD_TIME_FACTOR * seconds_to_build(0):
        return False
    rows = estimate_rows(compiled.relaxed, compiled.periods, "compact")
    return rows <= most_rows and BUILD_TIME_FACTOR * seconds_to_build(rows) < seconds


def _run_beside(exact: ExactRun[Placement], search: GraspSearch, budget: Budget, wanted: Callable[[], bool]) -> None:
    """Wait for HiGHS for as long as it is `wanted`, while any other workers go on searching."""
    spare_workers = budget.workers - 1
    exact.wait(lambda: not wanted(), (lambda: search.advance(spare_workers)) if spare_workers else None)


def _solve_by_iterations(compiled: CompiledWorkload, budget: Budget, iterations: int) -> Outcome[Placement]:
    """Run the search and then the bound, each for a fixed count and without HiGHS, so that the answer repeats."""
    best = PortfolioSearch(compiled, budget).run()
    if best is not None and not budget.spent:
        relaxation = Lagrangian(compiled, best)
        for _ in range(1 + iterations // MOVES_PER_BOUND_STEP):
            if relaxation.converged or budget.spent:
                break
            budget.record_bound(relaxation.step())
    return Outcome(best, "grasp")


SOLVER = Solver(
    solve,
    Options,
    proves=True,
    load_kernels=lambda _: highs.load_kernels(highs.Options()),
    load_kernels_for=load_kernels_for,
    warm_up=warm_up_highs,
)
