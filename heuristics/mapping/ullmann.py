"""The `ullmann` solver: complete backtracking search with Ullmann refinement, and branch and bound on the cost.

Exhausting it proves that its last placement is best, or that there is none.

A node's *domain* is the processing elements that it may still take, kept as a bitset in a row of `fits`. *All-different
filtering* removes the elements around which the node's neighbours cannot all get different elements.
"""

from dataclasses import replace

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.all_different import filter_domains, filtering_work
from layerplan.heuristics.mapping.backtracker import Backtracker
from layerplan.heuristics.mapping.portfolio import PlacementSearch, PortfolioDriver
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.compiled import CompiledMapping

WORK_PER_ITERATION = 25_000
"""The operations on words that count as one iteration, which take about 50 microseconds."""
MOST_WORDS_FILTERED = 500_000
"""The most words in all nodes' domains for all-different filtering. Past this, one pass takes seconds."""


class UllmannSearch(PlacementSearch):
    """The complete search as a member of a portfolio. With `filtering`, it filters the domains of a hard task."""

    name = "ullmann"

    def __init__(self, compiled: CompiledMapping, budget: Budget, filtering: bool = True) -> None:
        super().__init__(compiled)
        self.budget = budget
        self.backtracker = Backtracker(compiled, new_rng(budget.seed, 1))
        self._filtering = filtering

    def note_incumbent(self, element_of: Ints, cost: float) -> None:
        """Look only for placements cheaper than the incumbent from now on."""
        self._filtering = False
        self.backtracker.tighten_cutoff(cost)

    def advance(self, iterations: int) -> None:
        """Backtrack for this many iterations, and keep each cheaper placement."""
        # Filtering waits until the search has done an eighth of the work that one pass of filtering may take.
        if self._filtering and 8 * self.backtracker.work >= filtering_work(self.compiled.arrays):
            self.filter_domains()
        until = self.backtracker.work + iterations * WORK_PER_ITERATION
        while not self.satisfied:
            found = self.backtracker.next_placement(until - self.backtracker.work)
            if not found:
                break
            self.offer(*found)
        self.exhausted = self.backtracker.exhausted

    def filter_domains(self) -> CompiledMapping:
        """Start again on domains that all-different filtering has narrowed, and return the mapping that has them.

        That mapping has a row of `fits` for each node. If the rows would be too large, nothing changes.
        """
        if (
            self.backtracker.compiled is self.compiled
            and len(self.compiled.pattern.names) * self.compiled.target_graph.words <= MOST_WORDS_FILTERED
        ):
            self._filtering = False
            self.backtracker = Backtracker(self._filtered(), self.backtracker.rng)
        return self.backtracker.compiled

    def _filtered(self) -> CompiledMapping:
        """Return the mapping with filtered domains. Nodes of one kind share a row, so each first gets its own copy."""
        graph, reach, static = self.compiled.arrays
        each_its_own = static._replace(kind=np.arange(len(static.kind)), fits=static.fits[static.kind])
        arrays = MappingArrays(graph, reach, each_its_own)
        for _ in filter_domains(arrays):
            if self.budget.spent:
                break
        return replace(self.compiled, arrays=arrays)


def solve(compiled: CompiledMapping, options: PresetOptions, budget: Budget) -> Outcome[Ints]:
    """Search to the end of the tree or of the budget, from presolve's placement if there is one."""
    driver = PortfolioDriver(compiled, budget)
    if compiled.incumbent:
        driver.keep(*compiled.incumbent, UllmannSearch.name)
    return driver.run(lambda _: UllmannSearch(compiled, budget, filtering=options.preset != "published"), count=1)


SOLVER = Solver(solve, PresetOptions, proves=True)
