"""`grasp` for a plan."""

from layerplan.heuristics.scheduling import grasp
from layerplan.strategies.planning.named import planning_with

SOLVER = planning_with(grasp.SOLVER)
