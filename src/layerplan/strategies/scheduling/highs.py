"""`highs`: the MIP, from a cold start unless asked otherwise.

A MIP's own bound stays near that of an empty board. So the windows are first narrowed by Lagrangian prices to those of
the schedules under a ceiling, which rises from just over the Lagrangian bound until the optimum lies beneath it.
"""

import math
from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import (
    size_refusal,
    warm_up_highs,
)
from layerplan.formulations.scheduling.exact import outcome_of, start_highs, state
from layerplan.formulations.scheduling.lagrangian import Lagrangian
from layerplan.formulations.scheduling.size import Form, estimate_rows
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.strategies.scheduling.opening import open_search
from layerplan.strategies.scheduling.sample import sample

INSTEAD = "Try `--solver auto` or `--solver grasp`, which need no MIP"
CEILINGS = (1.007, 1.025, 1.08, math.inf)
"""As multiples of the bound."""
SMALL_ROWS = 150
"""A MIP this small is solved sooner than it is narrowed."""
PRICING_SHARE, LAST_RESORT_SHARE = 0.15, 0.4


class ModelOptions(Data):
    formulation: Form = "compact"


class Options(ModelOptions):
    warm_start: bool = False
    narrow: bool = True
    """Without it, HiGHS gets the plain MIP, as `export` writes it."""


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    rows = estimate_rows(compiled.relaxed, compiled.periods, options.formulation)
    if refusal := size_refusal(rows, budget.remaining):
        return Outcome(reason=refusal)
    outcome = Outcome(compiled.warm_start, "highs")
    if options.warm_start:
        with open_search(compiled, budget) as search:
            outcome = Outcome(search.best, "grasp")
    prices = Lagrangian(compiled, outcome.solution)
    if options.narrow and rows > SMALL_ROWS and not budget.first_is_enough:
        prices.raise_within(budget, PRICING_SHARE)
    bound = compiled.value(prices.best)
    for factor in CEILINGS if bound > 0 and not outcome.solution else CEILINGS[-1:]:
        known = budget.objective or math.inf
        ceiling = known if factor == math.inf or known < bound * factor * factor else bound * factor
        if budget.spent or (ceiling < known and _is_time_for_last_resort(budget)):
            continue
        if run := _run_under(ceiling, compiled, options.formulation, prices, outcome.solution, budget):
            outcome = outcome_of(run, "highs", compiled, outcome)
            outcome = replace(outcome, infeasible=outcome.infeasible and ceiling == math.inf)
        if ceiling == known:
            break
    if outcome.solution is None and not outcome.infeasible:
        return replace(
            outcome, reason=f"HiGHS found no schedule, but one may exist. {INSTEAD}, or a longer --time-limit."
        )
    return outcome


def _is_time_for_last_resort(budget: Budget) -> bool:
    """With no schedule yet, any will do."""
    return budget.objective is None and budget.remaining < LAST_RESORT_SHARE * (budget.time_limit or 0)


def _run_under(
    ceiling: float, compiled: CompiledWorkload, form: Form, prices: Lagrangian, best: Placement | None, budget: Budget
) -> ExactRun[Placement] | None:
    is_guess = ceiling < (budget.objective or math.inf)
    statement = state(compiled, form, None if is_guess else best, prices.windows(ceiling))
    if not all(start_windows(statement.relaxed, statement.latest).options):
        budget.record_bound(ceiling)
        return None
    run = start_highs(compiled, statement, budget, budget.remaining, budget.workers, ceiling)
    run.wait(lambda: is_guess and ((budget.bound or 0) >= ceiling or _is_time_for_last_resort(budget)))
    if run.infeasible and is_guess:
        budget.record_bound(ceiling)
    return run


def load_kernels(options: Options) -> None:
    compiled = compile_workload(sample())
    if options.narrow:
        prices = Lagrangian(compiled)
        prices.windows(2 * prices.step())
    if options.warm_start:
        Search(compiled, Budget(iterations=1)).run()


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, load_kernels=load_kernels, warm_up=warm_up_highs)
