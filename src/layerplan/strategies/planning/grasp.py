"""`grasp` for a plan: the Benders decomposition, with GRASP scheduling every choice of variants."""

from layerplan.heuristics.scheduling import portfolio
from layerplan.strategies.planning.named import planning_with

SOLVER = planning_with(portfolio.SOLVER)
