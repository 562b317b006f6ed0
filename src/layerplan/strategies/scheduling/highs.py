"""`highs`: the scheduling MIP, solved by HiGHS, with no help from a heuristic unless asked.

The MIP's own lower bound stays near the objective with no contention for devices. So the layers' start windows are
first narrowed by reduced-cost fixing: a Lagrangian relaxation rules out the devices and starts that no schedule under
an objective *cutoff* can use. The cutoff rises from just over the Lagrangian bound until the optimum lies beneath it.
"""

import math
from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import size_refusal, warm_up_highs
from layerplan.formulations.scheduling.exact import mip_input_for, outcome_of, start_highs
from layerplan.formulations.scheduling.lagrangian import Lagrangian
from layerplan.formulations.scheduling.size import Form, estimate_rows
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.strategies.scheduling.opening import open_search
from layerplan.strategies.scheduling.sample import sample

INSTEAD = "Try `--solver auto` or `--solver grasp`, which need no MIP"
CUTOFFS = (1.007, 1.025, 1.08, math.inf)
"""The cutoffs to try, as multiples of the Lagrangian bound. A lower one gives a smaller MIP that more often fails."""
SMALL_ROWS = 150
"""A MIP of at most this many rows is not narrowed, since solving it takes less time."""
BOUND_SHARE = 0.15
"""The share of the time for the Lagrangian bound. A larger value narrows the windows more, and leaves HiGHS less."""
LAST_RESORT_SHARE = 0.4
"""With no schedule yet and only this share of the time limit left, the cutoffs are given up."""


class ModelOptions(Data):
    """The options that choose the MIP, both to solve and to export."""

    formulation: Form = "compact"


class Options(ModelOptions):
    """The options of `highs` for workloads."""

    warm_start: bool = False  # start from the schedule of a short GRASP run
    narrow: bool = True
    """Without it, HiGHS gets the plain MIP, as `export` writes it."""


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    """Solve the MIP under rising cutoffs. Only a run without a cutoff can prove the workload infeasible."""
    rows = estimate_rows(compiled.relaxed, compiled.periods, options.formulation)
    refusal = size_refusal(rows, budget.remaining, INSTEAD)
    if refusal:
        return Outcome(reason=refusal)
    outcome = Outcome(compiled.warm_start, "highs")
    if options.warm_start:
        with open_search(GraspSearch(compiled, budget)) as search:
            outcome = Outcome(search.incumbent, "grasp")
    relaxation = Lagrangian(compiled, outcome.solution)
    if options.narrow and rows > SMALL_ROWS and not budget.first_is_enough:
        relaxation.raise_within(budget, BOUND_SHARE)
    bound = compiled.value(relaxation.best)
    factors = CUTOFFS if bound > 0 and not outcome.solution else CUTOFFS[-1:]
    for factor in factors:
        known = budget.objective or math.inf
        # An incumbent that is not much above the next cutoff is the better cutoff, as that run will be the last.
        cutoff = known if factor == math.inf or known < bound * factor * factor else bound * factor
        if budget.spent or (cutoff < known and _is_time_for_last_resort(budget)):
            continue
        run = _run_under(cutoff, compiled, options.formulation, relaxation, outcome.solution, budget)
        if run:
            outcome = outcome_of(run, "highs", compiled, outcome)
            outcome = replace(outcome, infeasible=outcome.infeasible and cutoff == math.inf)
        if cutoff == known:
            break
    if outcome.solution is None and not outcome.infeasible:
        return replace(
            outcome, reason=f"HiGHS found no schedule, but one may exist. {INSTEAD}, or a longer --time-limit."
        )
    return outcome


def _is_time_for_last_resort(budget: Budget) -> bool:
    """Return whether time is so short, with no schedule yet, that any schedule will do."""
    return budget.objective is None and budget.remaining < LAST_RESORT_SHARE * (budget.time_limit or 0)


def _run_under(
    cutoff: float,
    compiled: CompiledWorkload,
    form: Form,
    relaxation: Lagrangian,
    best: Placement | None,
    budget: Budget,
) -> ExactRun[Placement] | None:
    """Run HiGHS on the schedules under the cutoff, or return None if narrowing alone shows that there are none.

    A cutoff with no schedule under it is recorded as a lower bound.
    """
    is_guess = cutoff < (budget.objective or math.inf)  # no known schedule meets the cutoff
    mip_input = mip_input_for(compiled, form, None if is_guess else best, relaxation.windows(cutoff))
    if not all(start_windows(mip_input.relaxed, mip_input.latest).options):  # some layer has no device left
        budget.record_bound(cutoff)
        return None
    run = start_highs(compiled, mip_input, budget, budget.remaining, budget.workers, cutoff)
    run.wait(lambda: is_guess and ((budget.bound or 0) >= cutoff or _is_time_for_last_resort(budget)))
    if run.infeasible and is_guess:
        budget.record_bound(cutoff)
    return run


def load_kernels(options: Options) -> None:
    """Compile or load the kernels that these options need, so that a time limit does not pay for it."""
    compiled = compile_workload(sample())
    if options.narrow:
        relaxation = Lagrangian(compiled)
        relaxation.windows(2 * relaxation.step())
    if options.warm_start:
        GraspSearch(compiled, Budget(iterations=1)).run()


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, load_kernels=load_kernels, warm_up=warm_up_highs)
