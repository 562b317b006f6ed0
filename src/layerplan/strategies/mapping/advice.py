"""When a search ends without a placement: say so, and try what would help."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.site import Site, build_site
from layerplan.strategies.mapping.hops import glance

OVERTIME_SECONDS = 0.05


def why_none(site: Site, proven: bool, complete: bool, budget: Budget) -> str:
    within = f"within {site.hops} hop{'s' * (site.hops > 1)}"
    if proven:
        verdict = f"No placement keeps every edge {within} on the elements that can be had."
    else:
        instead = "" if complete else ", or `--solver auto`"
        verdict = f"No placement {within} was found, and none is ruled out. Try a longer --time-limit{instead}."
    if remedies := list(_remedies(site, replace(budget, reserved=-OVERTIME_SECONDS))):
        return f"{verdict} There is one {', and one '.join(remedies)}."
    return f"{verdict} More hops, more links, or fewer nodes (`layerplan fuse`) may help."


def _remedies(site: Site, budget: Budget) -> Iterator[str]:
    def works(hops: int = site.hops, **changes: object) -> bool:
        if budget.interrupted:
            return False
        try:
            return glance(build_site(problem.model_copy(update=changes), hops, budget))
        except (InputError, OutOfTimeError):
            return False

    problem = site.problem
    if hops := next((hops for hops in range(site.hops + 1, site.hops + 4) if works(hops)), None):
        yield f"with max_hops: {hops}"
    hottest = max((heat for heat in layout(problem.accelerator).temperatures if heat is not None), default=None)
    if hottest is not None and hottest > problem.max_temperature and works(max_temperature=hottest):
        yield f"with max_temperature: {hottest:g}"
    yielding = {"priority": problem.task.priority - 1, "slack": Fraction(1)}
    if problem.running and works(running=tuple(task.model_copy(update=yielding) for task in problem.running)):
        yield "if running tasks give up more elements, through more slack or a lower priority"
