"""A short search, for the many questions that explaining a "no" asks."""

from layerplan.formulations.bounds.scheduling.obstacles import obstacle
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.budget import Budget
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board

MOVES, MOVES_PER_LAYER = 200, 8


def quick_search(board: Board, budget: Budget, share: float, first_is_enough: bool = True) -> Placement | None:
    """Its effort is counted, so that a long time limit does not make every failure slow."""
    if budget.spent or obstacle(board):
        return None
    part = budget.part(share, first_is_enough)
    part.iterations = min(MOVES + MOVES_PER_LAYER * len(board.arrays.task), budget.iterations or 10**9)
    return Search(board, part).run()
