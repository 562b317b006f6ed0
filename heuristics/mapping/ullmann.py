"""`ullmann`: the complete search. Exhausting it proves that its last placement is best, or that there is none."""

import math

import numpy as np

from layerplan.heuristics.chance import Dice
from layerplan.heuristics.mapping.backtracking import (
    BEGUN,
    CRAMPED,
    EXHAUSTED,
    FOUND,
    THRIFTY,
    Taste,
    explore,
    new_tree,
)
from layerplan.heuristics.mapping.domains import WORK
from layerplan.heuristics.mapping.options import Presets
from layerplan.heuristics.mapping.sifting import sift
from layerplan.instances.budget import Budget
from layerplan.instances.mapping.arrays import Arrays
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

WORK_PER_ITERATION = 50_000
"""In operations on words: about a tenth of a millisecond."""
ITERATIONS_PER_ROUND = 20
MOST_SIFTS = 12


def quick_dice(seed: int, stream: int) -> Dice:
    """As `new_dice`, without its twenty microseconds of mixing."""
    dice = np.zeros(16, np.uint64)
    dice[0] = (seed * 0xD1342543DE82EF95 + stream * 0x2545F4914F6CDD1D) % 2**64
    return dice


class Descent:
    """The search tree of one site, explored in slices."""

    def __init__(self, site: Site, dice: Dice, arrays: Arrays | None = None) -> None:
        self.site, self.arrays = site, arrays or site.arrays
        self.tree = new_tree(self.arrays, dice)
        self.unit = site.shape.floor / len(site.shape.traffic) if site.shape.floor else 1.0
        self.exhausted = False
        self.work = 0

    def next_placement(self, work: int, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A placement cheaper than any before, and its cost, if this much work finds one."""
        until = self.work + work
        while (status := explore(self.arrays, self.tree, taste, self.unit, until)) == CRAMPED:
            domains = self.tree.domains
            self.tree = self.tree._replace(domains=domains._replace(trail=np.resize(domains.trail, 2 * len(domains.trail))))
        self.work, self.exhausted = self.tree.domains.tally.item(WORK), status == EXHAUSTED
        return (self.tree.at.copy(), self.site.shape.floor + self.tree.excess.item(-2)) if status == FOUND else None

    def afresh(self) -> None:
        """Forget the tree and the ceiling, and keep the blame."""
        self.tree.state[BEGUN], self.tree.excess[-1] = 0, math.inf

    def beat(self, cost: float) -> None:
        self.tree.excess[-1] = min(self.tree.excess[-1], cost * (1 - 1e-9) - self.site.shape.floor)


class Search:
    """A search that can pause between rounds, so that a strategy can run something else beside it."""

    def __init__(self, site: Site, budget: Budget, sifting: bool = True) -> None:
        self.site, self.budget = site, budget
        self.descent = Descent(site, quick_dice(budget.seed, 1))
        self.best, self.cost = site.known or (None, math.inf)
        self.iterations = 0
        graph, reach, _ = site.arrays
        self._sifting_work = int(graph.first[-1]) * len(reach.word) + 1
        self._sifting = sifting and not site.known

    @property
    def finished(self) -> bool:
        out_of_iterations = self.iterations >= (self.budget.iterations or math.inf)
        return self.descent.exhausted or out_of_iterations or (self.site.first and self.best is not None)

    def advance(self, iterations: int = ITERATIONS_PER_ROUND) -> None:
        """Touches nothing shared, so it may run on any thread. `report` follows."""
        iterations = min(iterations, (self.budget.iterations or 2**62) - self.iterations)
        self.iterations += iterations
        # Sifting waits until the search has cost a fair part of what it would.
        if self._sifting and self.best is None and 8 * self.descent.work >= self._sifting_work:
            self._sift()
        descent = self.descent
        descent.beat(self.cost)
        until = descent.work + iterations * WORK_PER_ITERATION
        while found := descent.next_placement(until - descent.work):
            self.best, self.cost = found
            if self.site.first:
                break

    def report(self, best_cost: float = math.inf) -> None:
        """Tell the budget how things stand. From here on, only what beats `best_cost` is sought."""
        if self.best is not None:
            self.budget.record_objective(self.cost)
        if best_cost < self.cost:
            self.best, self.cost = None, best_cost
        if self.descent.exhausted and self.cost < math.inf:
            self.budget.record_bound(self.cost)

    def _sift(self) -> None:
        self._sifting = False
        graph, reach, ground = self.site.arrays
        nodes, fits = len(ground.kind), ground.fits[ground.kind]
        arrays = Arrays(graph, reach, ground._replace(kind=np.arange(nodes), fits=fits))
        node_of, union = np.repeat(np.arange(nodes), np.diff(graph.first)), np.empty(fits.shape[1], int)
        step = max(1, nodes * 5_000_000 // self._sifting_work)
        for _ in range(MOST_SIFTS):
            sizes = np.bitwise_count(fits).sum(axis=1)
            entries, struck = np.lexsort((sizes[graph.other[: len(node_of)]], node_of)), 0
            for start in range(0, nodes, step):
                if not self.budget.spent:
                    struck += sift(arrays, entries, start, min(nodes, start + step), union)
            if struck * 100 <= sizes.sum():
                break
        self.descent = Descent(self.site, self.descent.tree.dice, arrays)


def warm_up(site: Site) -> None:
    """Load the kernel that only hard cases reach."""
    Search(site, Budget())._sift()


def solve(site: Site, options: Presets, budget: Budget) -> Outcome[Ints]:
    if site.known:
        budget.record_objective(site.known[1])
        if site.first or budget.proven:
            return Outcome(site.known[0], "ullmann")
    search = Search(site, budget, sifting=options.preset != "published")
    while not search.finished and not budget.spent:
        search.advance()
        search.report()
    return Outcome(search.best, "ullmann", infeasible=search.best is None and search.descent.exhausted)


SOLVER = Solver(solve, Presets, proves=True)
