"""A short search, for the many questions that explaining a "no" asks."""

from layerplan.heuristics.scheduling import grasp
from layerplan.instances.budget import Budget
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.strategies.scheduling.attempts import attempt

MOVES, MOVES_PER_LAYER = 200, 8


def quick_search(board: Board, budget: Budget, share: float, first_is_enough: bool = True) -> Placement | None:
    """A schedule, if a short search finds one. Its effort is counted, so that a long limit makes no failure slow."""
    if budget.spent:
        return None
    part = budget.part(share, first_is_enough)
    part.iterations = min(MOVES + MOVES_PER_LAYER * len(board.arrays.task), budget.iterations or 10**9)
    return attempt(board, grasp.SOLVER, grasp.Options(), part).solution
