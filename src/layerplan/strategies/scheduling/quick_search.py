"""A short search, for the many questions that explaining a "no" asks."""

from layerplan.core.budget import Budget
from layerplan.core.solver import PresetOptions
from layerplan.heuristics.scheduling import grasp
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.strategies.scheduling.stages import attempt

MOVES, MOVES_PER_LAYER = 200, 8


def quick_search(
    compiled: CompiledWorkload, budget: Budget, share: float, first_is_enough: bool = True
) -> Placement | None:
    """A schedule, if a short search finds one. Its effort is counted, so that a long limit makes no failure slow."""
    if budget.spent:
        return None
    moves = min(MOVES + MOVES_PER_LAYER * compiled.arrays.num_layers, budget.iterations or 10**9)
    part = budget.sub_budget(share * budget.remaining, moves, first_is_enough=first_is_enough)
    return attempt(compiled, grasp.SOLVER, PresetOptions(), part).solution
