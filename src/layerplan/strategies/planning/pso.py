"""`pso` for a plan: the Benders decomposition, with PSO scheduling every choice of variants."""

from layerplan.heuristics.scheduling import pso
from layerplan.strategies.planning.named import planning_with

SOLVER = planning_with(pso.SOLVER)
