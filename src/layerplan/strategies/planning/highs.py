"""`highs` for a plan."""

from layerplan.strategies.planning.named import planning_with
from layerplan.strategies.scheduling import highs

SOLVER = planning_with(highs.SOLVER, least_seconds=1.5)
