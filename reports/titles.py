"""What a page calls the problem that it is about."""

from layerplan.api.kinds import kind_of
from layerplan.core.fields import Problem
from layerplan.instances.scheduling.change_syntax import as_assignments


def title_of(problem: Problem) -> str:
    """The name of a problem's file, or else of its kind, with any changes that were made to it."""
    name = problem.sources[-1].name if problem.sources else kind_of(problem).name
    return f"{name} with {', '.join(as_assignments(problem.changes))}" if problem.changes else name
