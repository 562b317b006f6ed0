"""Settle the hop limit, and see quickly whether anything stands in the way."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from layerplan.formulations.bounds.mapping.obstacles import MORE_HOPS, misfit, shortage
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.rounds import quick_dice
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.site import Site, build_site
from layerplan.strategies.mapping import auto

PROBING_SHARE = 0.25
"""Of the time left, for each limit that `max_hops: auto` tries."""


class Survey(NamedTuple):
    site: Site
    obstacle: str | None = None
    """A proof that there is no placement."""
    undecided: tuple[int, ...] = ()
    """Smaller hop limits that `auto` gave up on without a proof."""


def survey(problem: Mapping, first: bool, budget: Budget) -> Survey:
    if problem.max_hops == "auto":
        return _smallest_that_works(build_site(problem, 1, budget, first), budget)
    site = build_site(problem, problem.max_hops, budget, first)
    if glance(site):
        return Survey(site)
    return Survey(site, shortage(site) or ((cause := misfit(site)) and f"{cause} {MORE_HOPS}"))


def glance(site: Site) -> bool:
    """A few descents place most tasks, in less time than ruling out the obstacles would take."""
    if len(site.shape.names) > site.fabric.size:
        return False
    if site.arrays.reach.limit > auto.USUAL_HOPS:  # a loose limit only gives each step more elements to look at
        with suppress(OutOfTimeError):
            site.known = Descent(site.within(auto.USUAL_HOPS), quick_dice(site.budget.seed, 0)).glance()
    site.known = site.known or Descent(site, quick_dice(site.budget.seed, 0)).glance()
    return site.known is not None


def _smallest_that_works(site: Site, budget: Budget) -> Survey:
    undecided: tuple[int, ...] = ()
    while True:
        # Odd cycles are quicker to see than to run into.
        if not (cause := misfit(site)) and glance(site):
            return Survey(site, None, undecided)
        if site.hops == 1 and (lack := shortage(site)):
            return Survey(site, lack)
        try:
            wider = site.within(site.hops + 1)
        except (InputError, OutOfTimeError):
            return Survey(site, None, undecided)
        if wider.arrays.reach.limit <= site.hops:  # more hops would reach nothing new
            return Survey(site, cause and f"{cause} More hops reach no further; add links.", undecided)
        if not cause:
            probe = budget.part(PROBING_SHARE)
            outcome = auto.solve(replace(site, first=True), auto.Options(), probe)
            if outcome.solution is not None and probe.objective is not None:
                return Survey(replace(site, known=(outcome.solution, probe.objective)), None, undecided)
            undecided += () if outcome.infeasible else (site.hops,)
        if budget.spent:
            return Survey(wider, None, undecided)
        site = wider
