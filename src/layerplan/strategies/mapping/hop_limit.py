"""Presolve for mappings: settle the hop limit, dive for a first placement, and look for infeasibility certificates.

The hop limit is the most links that an edge's path may have. A dive is a short backtracking search.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, OutOfTimeError
from layerplan.core.solver import NoOptions
from layerplan.formulations.mapping.certificates import MORE_HOPS, shortage_certificate, structural_certificate
from layerplan.heuristics.mapping.backtracker import Backtracker
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.compiled import CompiledMapping, compile_mapping
from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping import auto

PROBING_SHARE = 0.25
"""The fraction of the time left that `max_hops: auto` gives each limit.

A larger value leaves fewer limits undecided.
"""


class HopLimit(NamedTuple):
    """A mapping compiled at the hop limit that was settled on, with what was learnt on the way."""

    compiled: CompiledMapping
    certificate: str | None = None
    """A proof that there is no placement."""
    undecided: tuple[int, ...] = ()
    """Smaller hop limits that `auto` gave up on without a proof."""


def settle_hop_limit(problem: Mapping, first: bool, budget: Budget) -> HopLimit:
    """Compile the mapping at its hop limit or, for `max_hops: auto`, at the smallest that works.

    With `first`, any placement will do, whatever it costs.
    """
    if problem.max_hops == "auto":
        return _smallest_that_works(compile_mapping(problem, 1, budget, first), budget)
    compiled = compile_mapping(problem, problem.max_hops, budget, first)
    if dive(compiled):
        return HopLimit(compiled)
    lack = shortage_certificate(compiled)
    if lack:
        return HopLimit(compiled, lack)
    cause = structural_certificate(compiled)
    return HopLimit(compiled, f"{cause} {MORE_HOPS}" if cause else None)


def dive(compiled: CompiledMapping) -> bool:
    """Try a short backtracking search, keep its placement as the incumbent, and return whether there is one.

    A dive places most tasks in less time than looking for infeasibility certificates would take.
    """
    if len(compiled.pattern.names) > compiled.target_graph.size:
        return False
    if compiled.arrays.reach.limit > auto.USUAL_HOPS:  # a loose limit only gives each step more elements to look at
        with suppress(OutOfTimeError):
            compiled.incumbent = Backtracker(compiled.within(auto.USUAL_HOPS), new_rng(compiled.budget.seed, 0)).dive()
    compiled.incumbent = compiled.incumbent or Backtracker(compiled, new_rng(compiled.budget.seed, 0)).dive()
    return compiled.incumbent is not None


def _smallest_that_works(compiled: CompiledMapping, budget: Budget) -> HopLimit:
    """Raise the hop limit one at a time, until a placement is found or more hops cannot help."""
    undecided: tuple[int, ...] = ()
    while True:
        # Here the certificate comes before the dive, which would be slow to fail on an odd cycle.
        cause = structural_certificate(compiled)
        if not cause and dive(compiled):
            return HopLimit(compiled, None, undecided)
        if compiled.hops == 1 and (lack := shortage_certificate(compiled)):
            return HopLimit(compiled, lack)
        try:
            wider = compiled.within(compiled.hops + 1)
        except (InputError, OutOfTimeError):
            return HopLimit(compiled, None, undecided)
        if wider.arrays.reach.limit <= compiled.hops:  # more hops would reach nothing new
            return HopLimit(compiled, cause and f"{cause} More hops reach no further; add links.", undecided)
        if not cause:
            probe = budget.part(PROBING_SHARE)
            outcome = auto.solve(replace(compiled, first=True), NoOptions(), probe)
            if outcome.solution is not None and probe.objective is not None:
                return HopLimit(replace(compiled, incumbent=(outcome.solution, probe.objective)), None, undecided)
            if not outcome.infeasible:
                undecided += (compiled.hops,)
        if budget.spent:
            return HopLimit(wider, None, undecided)
        compiled = wider
