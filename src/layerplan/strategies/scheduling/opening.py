"""The short search that gives an exact solver its first schedule."""

from layerplan.core.budget import Budget
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.scheduling.compiled import CompiledWorkload

OPENING_SHARE = 0.2
"""The most that it takes of the time left."""


def open_search(compiled: CompiledWorkload, budget: Budget) -> Search:
    """Return a search that has run its first epoch, or its share of the time, and can go on."""
    search = Search(compiled, budget)
    until = budget.remaining * (1 - OPENING_SHARE)
    while not search.finished and not search.epochs and budget.remaining >= until:
        search.advance(budget.workers)
    return search
