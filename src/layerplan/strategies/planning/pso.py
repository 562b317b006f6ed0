"""`pso` for a plan."""

from layerplan.heuristics.scheduling import pso
from layerplan.strategies.planning.named import planning_with

SOLVER = planning_with(pso.SOLVER)
