"""`highs`: the MIP alone, from a cold start unless asked otherwise."""

from dataclasses import replace

from layerplan.formulations.process import MOST_ROWS, seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import start_highs
from layerplan.formulations.scheduling.size import Form, estimate_rows
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver

INSTEAD = "Try `--solver auto` or `--solver grasp`, which need no MIP"


class ModelOptions(Data):
    formulation: Form = "compact"


class Options(ModelOptions):
    warm_start: bool = False


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    rows = estimate_rows(board.relaxed, board.periods, options.formulation)
    size = f"The MIP would have about {rows:,.0f} rows"
    if rows > MOST_ROWS:
        return Outcome(reason=f"{size}, and the limit is {MOST_ROWS:,}. {INSTEAD}.")
    if (seconds := seconds_to_build(rows)) > budget.remaining:
        return Outcome(reason=f"{size} and take {seconds:.1f} s to set up. {INSTEAD}, or a longer --time-limit.")
    start = None
    if options.warm_start:
        from layerplan.strategies.scheduling.auto import open_search

        with open_search(board, budget) as search:
            start = search.best
    run = start_highs(board, options.formulation, start, budget, budget.remaining, budget.workers)
    run.wait()
    outcome = run.outcome(start)
    if outcome.solution is None and not outcome.infeasible:
        return replace(outcome, reason=f"HiGHS found no schedule. {INSTEAD}, or a longer --time-limit.")
    return outcome


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, warm_up=warm_up_highs)
