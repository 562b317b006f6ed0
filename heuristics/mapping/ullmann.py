"""`ullmann`: the complete search. Exhausting it proves that its last placement is best, or that there is none."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from layerplan.heuristics.chance import Dice
from layerplan.heuristics.mapping.backtracking import (
    AFRESH,
    CRAMPED,
    EXHAUSTED,
    FOUND,
    NEW,
    ONWARDS,
    THRIFTY,
    Taste,
    explore,
    new_memory,
    placement_in,
)
from layerplan.heuristics.mapping.options import Presets
from layerplan.heuristics.mapping.rounds import Rounds, Stream, quick_dice
from layerplan.heuristics.mapping.sifting import sift, sifting_work
from layerplan.instances.budget import Budget
from layerplan.instances.mapping.arrays import Arrays
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

WORK_PER_ITERATION = 25_000
"""In operations on words."""
GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK = 4_000, 20_000_000
WORK_PER_SLICE = 1_000_000
"""Between two looks at the clock."""
MOST_WORDS_SIFTED = 500_000
"""Of a bitset for each node. Past this, one pass takes seconds."""
_compiled: list[Callable[..., tuple[int, int, float]]] = []


def _explore_directly() -> Callable[..., tuple[int, int, float]]:
    """Numba takes longer to look at twenty arrays' types than to place a small task, and a site's never vary."""
    if not _compiled and (signatures := getattr(explore, "signatures", None)):
        _compiled.append(getattr(explore, "get_overload")(signatures[0]))  # noqa: B009 (typed as a plain function)
    return _compiled[0] if _compiled else explore


class Descent:
    """The search tree of one site, explored in slices."""

    def __init__(self, site: Site, dice: Dice, arrays: Arrays | None = None) -> None:
        self.site, self.dice, self.arrays = site, dice, arrays or site.arrays
        self.exhausted, self.work = False, 0
        self._memory, self._start, self._ceiling = new_memory(self.arrays), NEW, math.inf

    def next_placement(self, work: int, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A placement cheaper than any before, and its cost, if this much work finds one in the time that is left."""
        site, arrays, until = self.site, self.arrays, self.work + work
        kernel = _explore_directly() if arrays is site.arrays and taste is THRIFTY else explore
        while True:
            pause = min(until, self.work + WORK_PER_SLICE)
            status, self.work, excess = kernel(
                arrays, self._memory, self.dice, taste, site.shape.unit, self._start, self._ceiling, pause
            )
            self._start, self.exhausted = ONWARDS, status == EXHAUSTED
            if status == FOUND:
                self._ceiling = excess * (1 - 1e-9)
                return placement_in(arrays, self._memory), site.shape.floor + excess
            if status == CRAMPED:
                self._memory = np.resize(self._memory, 2 * len(self._memory))
            elif self.exhausted or self.work >= until or site.budget.interrupted:
                return None

    def glance(self, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A few descents from a fresh root, whatever they cost. The blame from earlier ones is kept."""
        if self.work:
            self.afresh()
        return self.next_placement(min(len(self.arrays.ground.kind) * GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK), taste)

    def afresh(self) -> None:
        self._start, self._ceiling = min(self._start, AFRESH), math.inf

    def beat(self, cost: float) -> None:
        self._ceiling = min(self._ceiling, cost * (1 - 1e-9) - self.site.shape.floor)


class Search(Stream):
    name = "ullmann"

    def __init__(self, site: Site, budget: Budget, sifting: bool = True) -> None:
        super().__init__(site)
        self.budget, self.descent, self._sifting = budget, Descent(site, quick_dice(budget.seed, 1)), sifting

    def hear(self, at: Ints, cost: float) -> None:
        self._sifting = False
        self.descent.beat(cost)

    def advance(self, iterations: int) -> None:
        # Sifting waits until the search has cost a fair part of what it would.
        if self._sifting and 8 * self.descent.work >= sifting_work(self.site.arrays):
            self.sift()
        until = self.descent.work + iterations * WORK_PER_ITERATION
        while not self.satisfied and (found := self.descent.next_placement(until - self.descent.work)):
            self.offer(*found)
        self.exhausted = self.descent.exhausted

    def sift(self) -> Site:
        """Go on in a site that has a sifted row of `fits` for each node, and return it, unless that is too large."""
        if self.descent.site is self.site and len(self.site.shape.names) * self.site.fabric.words <= MOST_WORDS_SIFTED:
            self._sifting, self.descent = False, Descent(self._sifted(), self.descent.dice)
        return self.descent.site

    def _sifted(self) -> Site:
        graph, reach, ground = self.site.arrays
        each_its_own = ground._replace(kind=np.arange(len(ground.kind)), fits=ground.fits[ground.kind])
        for _ in sift(arrays := Arrays(graph, reach, each_its_own)):
            if self.budget.spent:
                break
        return replace(self.site, arrays=arrays)


def solve(site: Site, options: Presets, budget: Budget) -> Outcome[Ints]:
    rounds = Rounds(site, budget)
    if site.known:
        rounds.keep(*site.known, Search.name)
    return rounds.run(lambda _: Search(site, budget, sifting=options.preset != "published"), count=1)


SOLVER = Solver(solve, Presets, proves=True)
