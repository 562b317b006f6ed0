"""When a search ends without a placement: say so, and try what would help."""

from collections.abc import Iterator
from fractions import Fraction

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, OutOfTimeError
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.compiled import CompiledMapping, compile_mapping
from layerplan.strategies.mapping.hop_limit import dive

OVERTIME_SECONDS = 0.05
"""How far past the time limit remedies may be tried."""
MOST_EXTRA_HOPS = 3
"""How far above the hop limit a remedy is looked for."""


def explain_failure(compiled: CompiledMapping, proven: bool, complete: bool, budget: Budget) -> str:
    """Say that no placement exists (`proven`) or that none was found, and which relaxed limits give one.

    `complete` is true if the solver was `auto`, which is then not suggested.
    """
    within = f"within {compiled.hops} hop{'s' if compiled.hops > 1 else ''}"
    if proven:
        verdict = f"No placement keeps every edge {within} on the elements that can be had."
    else:
        instead = "" if complete else ", or `--solver auto`"
        verdict = f"No placement {within} was found, and none is ruled out. Try a longer --time-limit{instead}."
    with budget.reserving(-OVERTIME_SECONDS):
        remedies = list(_remedies(compiled, budget))
    if remedies:
        return f"{verdict} There is one {', and one '.join(remedies)}."
    return f"{verdict} More hops, more links, or fewer nodes (`layerplan fuse`) may help."


def _remedies(compiled: CompiledMapping, budget: Budget) -> Iterator[str]:
    """Relax each limit in turn, and name those under which a short search finds a placement."""

    def works(hops: int = compiled.hops, **changes: object) -> bool:
        if budget.interrupted:
            return False
        try:
            return dive(compile_mapping(problem.model_copy(update=changes), hops, budget))
        except (InputError, OutOfTimeError):
            return False

    problem = compiled.problem
    hops = next(filter(works, range(compiled.hops + 1, compiled.hops + MOST_EXTRA_HOPS + 1)), None)
    if hops:
        yield f"with max_hops: {hops}"
    hottest = max((heat for heat in layout(problem.accelerator).temperatures if heat is not None), default=None)
    if hottest is not None and hottest > problem.max_temperature and works(max_temperature=hottest):
        yield f"with max_temperature: {hottest:g}"
    # A running task's slack is the fraction of its elements that it can give up to a task of higher priority.
    yielding = {"priority": problem.task.priority - 1, "slack": Fraction(1)}
    if problem.running and works(running=tuple(task.model_copy(update=yielding) for task in problem.running)):
        yield "if running tasks give up more elements, through more slack or a lower priority"
