"""`highs` for a plan: the Benders decomposition, with HiGHS scheduling every choice of variants."""

from layerplan.strategies.planning.named import planning_with
from layerplan.strategies.scheduling import highs

SOLVER = planning_with(highs.SOLVER, min_seconds=1.5)
