"""`auto`: the search first, then HiGHS beside it where HiGHS can help. A proof ends both."""

from layerplan.formulations.process import MOST_ROWS, seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import ExactRun, state
from layerplan.formulations.scheduling.size import estimate_rows
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver
from layerplan.strategies.scheduling.highs import POLL_SECONDS

OPENING_SHARE = 0.25
PROVABLE_ROWS = 2_000
"""Past this size HiGHS neither proves nor improves what the search finds, in any time that users wait."""


class Options(Data):
    pass


def open_search(board: Board, budget: Budget) -> Search:
    """A search that has run its first epoch, or its share of the time."""
    search, until = Search(board, budget), budget.remaining * (1 - OPENING_SHARE)
    while not search.finished and not search.epochs and budget.remaining >= until:
        search.advance(budget.workers)
    return search


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    exact: ExactRun | None = None
    with open_search(board, budget) as search:
        if not search.finished and not budget.iterations and _highs_can_help(board, search, budget):
            exact = _run_beside(board, search, budget)
        while not search.finished and not (exact and exact.infeasible and search.best is None):
            search.advance(budget.workers)
    return exact.outcome(search.best, "grasp") if exact else Outcome(search.best, "grasp")


def _highs_can_help(board: Board, search: Search, budget: Budget) -> bool:
    rows = estimate_rows(board.relaxed, board.periods, "compact")
    # Without a schedule, even a long shot at proving that there is none is worth a core.
    worthwhile = rows <= (PROVABLE_ROWS if search.best else MOST_ROWS / 100)
    return worthwhile and 1.2 * seconds_to_build(rows) < budget.remaining


def _run_beside(board: Board, search: Search, budget: Budget) -> ExactRun:
    spare_workers = budget.workers - 1
    seconds = budget.remaining if spare_workers else 0.7 * budget.remaining
    with ExactRun(board, state(board, "compact", search.best), budget, seconds, threads=1) as exact:
        while exact.running and not search.finished:
            if spare_workers:
                search.advance(spare_workers)
            exact.collect(0.0 if spare_workers else POLL_SECONDS)
    return exact


SOLVER = Solver(solve, Options, proves=True, warm_up=warm_up_highs)
