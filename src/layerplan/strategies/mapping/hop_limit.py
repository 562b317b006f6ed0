"""Settle the hop limit, and see quickly whether anything stands in the way."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, OutOfTimeError
from layerplan.core.solver import NoOptions
from layerplan.formulations.mapping.certificates import MORE_HOPS, misfit, shortage
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.rounds import quick_rng
from layerplan.instances.mapping.compiled import CompiledMapping, compile_mapping
from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping import auto

PROBING_SHARE = 0.25
"""Of the time left, for each limit that `max_hops: auto` tries."""


class HopLimit(NamedTuple):
    compiled: CompiledMapping
    certificate: str | None = None
    """A proof that there is no placement."""
    undecided: tuple[int, ...] = ()
    """Smaller hop limits that `auto` gave up on without a proof."""


def settle_hop_limit(problem: Mapping, first: bool, budget: Budget) -> HopLimit:
    if problem.max_hops == "auto":
        return _smallest_that_works(compile_mapping(problem, 1, budget, first), budget)
    compiled = compile_mapping(problem, problem.max_hops, budget, first)
    if glance(compiled):
        return HopLimit(compiled)
    return HopLimit(compiled, shortage(compiled) or ((cause := misfit(compiled)) and f"{cause} {MORE_HOPS}"))


def glance(compiled: CompiledMapping) -> bool:
    """A few descents place most tasks, in less time than ruling out the obstacles would take."""
    if len(compiled.shape.names) > compiled.fabric.size:
        return False
    if compiled.arrays.reach.limit > auto.USUAL_HOPS:  # a loose limit only gives each step more elements to look at
        with suppress(OutOfTimeError):
            compiled.known = Descent(compiled.within(auto.USUAL_HOPS), quick_rng(compiled.budget.seed, 0)).glance()
    compiled.known = compiled.known or Descent(compiled, quick_rng(compiled.budget.seed, 0)).glance()
    return compiled.known is not None


def _smallest_that_works(compiled: CompiledMapping, budget: Budget) -> HopLimit:
    undecided: tuple[int, ...] = ()
    while True:
        # Odd cycles are quicker to see than to run into.
        if not (cause := misfit(compiled)) and glance(compiled):
            return HopLimit(compiled, None, undecided)
        if compiled.hops == 1 and (lack := shortage(compiled)):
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
                return HopLimit(replace(compiled, known=(outcome.solution, probe.objective)), None, undecided)
            undecided += () if outcome.infeasible else (compiled.hops,)
        if budget.spent:
            return HopLimit(wider, None, undecided)
        compiled = wider
