"""The short GRASP run that gives an exact solver its first schedule."""

from layerplan.heuristics.scheduling.grasp import GraspSearch

OPENING_SHARE = 0.2
"""The largest share of the time left that the run takes.

A larger value gives a better start, and the rest less time.
"""


def open_search(search: GraspSearch) -> GraspSearch:
    """Run a search for its first epoch (one cooling), or until its share of the time is up.

    Returns the search, which can be advanced further.
    """
    budget = search.budget
    until = budget.remaining * (1 - OPENING_SHARE)
    while not search.finished and not search.epochs and budget.remaining >= until:
        search.advance(budget.workers)
    return search
