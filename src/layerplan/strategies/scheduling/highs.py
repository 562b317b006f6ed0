"""`highs`: the MIP, from a cold start unless asked otherwise.

A MIP's own bound stays near that of an empty board. So the windows are first narrowed by Lagrangian prices to those of
the schedules under a ceiling, which rises from just over the Lagrangian bound until the optimum lies beneath it.
"""

import math
from dataclasses import replace

from layerplan.formulations.bounds.scheduling.lagrangian import Lagrangian
from layerplan.formulations.process import MOST_ROWS, seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import ExactRun, start_highs, state
from layerplan.formulations.scheduling.size import Form, estimate_rows
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board, build_board
from layerplan.instances.solver import Outcome, Solver
from layerplan.strategies.scheduling.pipeline import sample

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


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    rows = estimate_rows(board.relaxed, board.periods, options.formulation)
    size = f"The MIP would have about {rows:,.0f} rows"
    if rows > MOST_ROWS:
        return Outcome(reason=f"{size}, and the limit is {MOST_ROWS:,}. {INSTEAD}.")
    if (seconds := seconds_to_build(rows)) > budget.remaining:
        return Outcome(reason=f"{size} and take {seconds:.1f} s to set up. {INSTEAD}, or a longer --time-limit.")
    outcome = Outcome(board.warm_start, "highs")
    if options.warm_start:
        from layerplan.strategies.scheduling.auto import open_search

        with open_search(board, budget) as search:
            outcome = Outcome(search.best, "grasp")
    prices = Lagrangian(board, outcome.solution)
    if options.narrow and rows > SMALL_ROWS and not budget.first_is_enough:
        prices.raise_within(budget, PRICING_SHARE)
    bound = board.value(prices.best)
    for factor in CEILINGS if bound > 0 and not outcome.solution else CEILINGS[-1:]:
        known = budget.objective or math.inf
        ceiling = known if factor == math.inf or known < bound * factor * factor else bound * factor
        if budget.spent or (ceiling < known and _is_time_for_last_resort(budget)):
            continue
        if run := _run_under(ceiling, board, options.formulation, prices, outcome.solution, budget):
            outcome = run.outcome(outcome)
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
    ceiling: float, board: Board, form: Form, prices: Lagrangian, best: Placement | None, budget: Budget
) -> ExactRun | None:
    is_guess = ceiling < (budget.objective or math.inf)
    statement = state(board, form, None if is_guess else best, prices.windows(ceiling))
    if not all(start_windows(statement.relaxed, statement.latest).options):
        budget.record_bound(ceiling)
        return None
    run = start_highs(board, statement, budget, budget.remaining, budget.workers, ceiling)
    run.wait(lambda: is_guess and ((budget.bound or 0) >= ceiling or _is_time_for_last_resort(budget)))
    if run.infeasible and is_guess:
        budget.record_bound(ceiling)
    return run


def load_kernels(options: Options) -> None:
    board = build_board(sample())
    if options.narrow:
        prices = Lagrangian(board)
        prices.windows(2 * prices.step())
    if options.warm_start:
        from layerplan.heuristics.scheduling.grasp import Search

        Search(board, Budget(iterations=1)).run()


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, load_kernels=load_kernels, warm_up=warm_up_highs)
