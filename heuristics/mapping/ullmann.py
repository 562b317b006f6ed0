"""`ullmann`: the complete search. Exhausting it proves that its last placement is best, or that there is none."""

from dataclasses import replace

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.rounds import Rounds, Stream, quick_rng
from layerplan.heuristics.mapping.sifting import sift, sifting_work
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.compiled import CompiledMapping

WORK_PER_ITERATION = 25_000
"""In operations on words."""
MOST_WORDS_SIFTED = 500_000
"""Of a bitset for each node. Past this, one pass takes seconds."""


class Search(Stream):
    name = "ullmann"

    def __init__(self, compiled: CompiledMapping, budget: Budget, sifting: bool = True) -> None:
        super().__init__(compiled)
        self.budget, self.descent, self._sifting = budget, Descent(compiled, quick_rng(budget.seed, 1)), sifting

    def hear(self, at: Ints, cost: float) -> None:
        self._sifting = False
        self.descent.beat(cost)

    def advance(self, iterations: int) -> None:
        # Sifting waits until the search has cost a fair part of what it would.
        if self._sifting and 8 * self.descent.work >= sifting_work(self.compiled.arrays):
            self.sift()
        until = self.descent.work + iterations * WORK_PER_ITERATION
        while not self.satisfied and (found := self.descent.next_placement(until - self.descent.work)):
            self.offer(*found)
        self.exhausted = self.descent.exhausted

    def sift(self) -> CompiledMapping:
        """Go on in a site that has a sifted row of `fits` for each node, and return it, unless that is too large."""
        if (
            self.descent.compiled is self.compiled
            and len(self.compiled.shape.names) * self.compiled.fabric.words <= MOST_WORDS_SIFTED
        ):
            self._sifting, self.descent = False, Descent(self._sifted(), self.descent.rng)
        return self.descent.compiled

    def _sifted(self) -> CompiledMapping:
        graph, reach, ground = self.compiled.arrays
        each_its_own = ground._replace(kind=np.arange(len(ground.kind)), fits=ground.fits[ground.kind])
        for _ in sift(arrays := MappingArrays(graph, reach, each_its_own)):
            if self.budget.spent:
                break
        return replace(self.compiled, arrays=arrays)


def solve(compiled: CompiledMapping, options: PresetOptions, budget: Budget) -> Outcome[Ints]:
    rounds = Rounds(compiled, budget)
    if compiled.known:
        rounds.keep(*compiled.known, Search.name)
    return rounds.run(lambda _: Search(compiled, budget, sifting=options.preset != "published"), count=1)


SOLVER = Solver(solve, PresetOptions, proves=True)
