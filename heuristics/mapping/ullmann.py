"""`ullmann`: the complete search. Exhausting it proves that its last placement is best, or that there is none."""

from dataclasses import replace

import numpy as np

from layerplan.heuristics.mapping.descent import Descent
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
MOST_WORDS_SIFTED = 500_000
"""Of a bitset for each node. Past this, one pass takes seconds."""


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
