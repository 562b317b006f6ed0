"""A short GRASP run, for the many trials that it takes to explain why a workload has no schedule."""

from layerplan.core.budget import Budget
from layerplan.core.solver import PresetOptions
from layerplan.heuristics.scheduling import portfolio
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.strategies.scheduling.stages import attempt

MOVES = 200
"""The base number of moves in a quick search. More moves miss fewer schedules, and slow every failing trial."""
MOVES_PER_LAYER = 8
"""The moves that a quick search gains for each layer of the workload."""


def quick_search(
    compiled: CompiledWorkload, budget: Budget, share: float, first_is_enough: bool = True
) -> Placement | None:
    """Return a schedule, if a short search finds one within this share of the time left.

    Its moves are limited too, so that a long time limit does not make every failure slow.
    """
    if budget.spent:
        return None
    moves = min(MOVES + MOVES_PER_LAYER * compiled.arrays.num_layers, budget.iterations or 10**9)
    part = budget.sub_budget(share * budget.remaining, moves, first_is_enough=first_is_enough)
    return attempt(compiled, portfolio.SOLVER, PresetOptions(), part).solution
