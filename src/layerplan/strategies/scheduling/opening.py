"""The short GRASP run that gives an exact solver its first schedule."""

from layerplan.core.budget import Budget
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.instances.scheduling.compiled import CompiledWorkload

OPENING_SHARE = 0.2
"""The largest share of the time left that the run takes.

A larger value gives a better start, and the rest less time.
"""


def open_search(compiled: CompiledWorkload, budget: Budget) -> GraspSearch:
    """Return a search that has run its first epoch, or its share of the time, and that can be advanced further."""
    search = GraspSearch(compiled, budget)
    until = budget.remaining * (1 - OPENING_SHARE)
    while not search.finished and not search.epochs and budget.remaining >= until:
        search.advance(budget.workers)
    return search
