"""`auto`: the search first, then beside it a Lagrangian bound, and HiGHS where that can help. A proof ends them all."""

from collections.abc import Callable

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import (
    seconds_to_build,
    warm_up_highs,
)
from layerplan.formulations.scheduling.exact import best_of, outcome_of, start_highs, state
from layerplan.formulations.scheduling.lagrangian import Lagrangian
from layerplan.formulations.scheduling.size import estimate_rows
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.strategies.scheduling import highs
from layerplan.strategies.scheduling.opening import open_search

# Shares of the time limit.
BOUND_SHARE = 0.25
EXPLAINING_SHARE = 0.3
"""Kept back to say why, if by then there is no schedule."""
MOVES_PER_BOUND_STEP = 10
PROVABLE_ROWS = 2_000
"""Past this size HiGHS neither proves nor improves what the search finds, in any time that users wait."""
NARROW_GAP, NARROWED_ROWS = 0.02, 15_000
"""Within this gap, the prices narrow the windows enough for a larger model."""
REFUTABLE_ROWS = 30_000
"""Without a schedule, even a long shot at proving that there is none is worth a core."""


class Options(Data):
    explain: bool = True
    """When there is no schedule, look for the tasks that conflict and for fixes."""


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    if budget.iterations:
        return _counted(compiled, budget, budget.iterations)
    kept_back = EXPLAINING_SHARE * budget.remaining if options.explain and not budget.first_is_enough else 0.0
    exact: ExactRun[Placement] | None = None
    prices: Lagrangian | None = None
    earlier = Outcome[Placement]()
    tried_refuting = False
    with open_search(compiled, budget) as search:

        def going() -> bool:
            hopeless = budget.remaining < kept_back or bool(exact and exact.infeasible)
            return not search.finished and not (budget.objective is None and hopeless)

        while going():
            if search.best is not None and prices is None:
                prices = _price_beside(compiled, search, budget)
                earlier = outcome_of(exact, "highs", compiled, earlier) if exact else earlier
                exact = _prove_beside(compiled, search, prices, budget)
            elif search.best is None and not tried_refuting:
                tried_refuting, exact = True, _refute_beside(compiled, search, budget, budget.remaining - kept_back)
            if going():
                search.advance(budget.workers)
    # HiGHS may have come across a schedule before the search had one, and a better one than the search's last.
    searched = best_of(compiled, Outcome(search.best, "grasp"), earlier)
    return outcome_of(exact, "highs", compiled, searched) if exact else searched


def _price_beside(compiled: CompiledWorkload, search: Search, budget: Budget) -> Lagrangian:
    """One worker raises the bound while the others search."""
    prices = Lagrangian(compiled, search.best)
    if budget.workers == 1:
        prices.raise_within(budget, BOUND_SHARE / 2)
        return prices
    raising = search.pool.submit(prices.raise_within, budget, BOUND_SHARE)
    try:
        while not raising.done() and not search.finished:
            search.advance(budget.workers - 1)
    finally:
        prices.converged = True
        raising.result()
    return prices


def _prove_beside(
    compiled: CompiledWorkload, search: Search, prices: Lagrangian, budget: Budget
) -> ExactRun[Placement] | None:
    assert search.best is not None
    objective = compiled.objective(search.best)
    narrow = objective - (budget.bound or 0) < NARROW_GAP * objective
    seconds = _exact_share(budget) * budget.remaining
    if search.finished or not _is_worth_building(compiled, NARROWED_ROWS if narrow else PROVABLE_ROWS, seconds):
        return None
    exact = start_highs(
        compiled, state(compiled, "compact", search.best, prices.windows(objective)), budget, seconds, 1
    )
    _run_beside(exact, search, budget, lambda: True)
    return exact


def _refute_beside(
    compiled: CompiledWorkload, search: Search, budget: Budget, seconds: float
) -> ExactRun[Placement] | None:
    seconds *= _exact_share(budget)
    if not _is_worth_building(compiled, REFUTABLE_ROWS, seconds):
        return None
    exact = start_highs(compiled, state(compiled, "compact"), budget, seconds, threads=1)
    _run_beside(exact, search, budget, lambda: search.best is None)
    return exact


def _exact_share(budget: Budget) -> float:
    """On a single worker the search pauses for HiGHS, and so gets the last of the time."""
    return 1.0 if budget.workers > 1 else 0.7


def _is_worth_building(compiled: CompiledWorkload, most_rows: float, seconds: float) -> bool:
    if compiled.arrays.num_layers > most_rows / 2 or seconds < 1.3 * seconds_to_build(0):
        return False
    rows = estimate_rows(compiled.relaxed, compiled.periods, "compact")
    return rows <= most_rows and 1.3 * seconds_to_build(rows) < seconds


def _run_beside(exact: ExactRun[Placement], search: Search, budget: Budget, wanted: Callable[[], bool]) -> None:
    """Follow HiGHS for as long as it is `wanted`, while any other workers go on searching."""
    spare_workers = budget.workers - 1
    exact.wait(lambda: not wanted(), (lambda: search.advance(spare_workers)) if spare_workers else None)


def _counted(compiled: CompiledWorkload, budget: Budget, iterations: int) -> Outcome[Placement]:
    best = Search(compiled, budget).run()
    if best is not None and not budget.spent:
        prices = Lagrangian(compiled, best)
        for _ in range(1 + iterations // MOVES_PER_BOUND_STEP):
            if prices.converged or budget.spent:
                break
            budget.record_bound(prices.step())
    return Outcome(best, "grasp")


SOLVER = Solver(
    solve, Options, proves=True, load_kernels=lambda _: highs.load_kernels(highs.Options()), warm_up=warm_up_highs
)
