"""`ullmann`: the complete search. Exhausting it proves that its last placement is best, or that there is none."""

import math
from collections.abc import Callable
from dataclasses import replace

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
from layerplan.heuristics.mapping.rounds import Rounds, Stream, quick_dice
from layerplan.heuristics.mapping.sifting import sift
from layerplan.instances.budget import Budget
from layerplan.instances.mapping.arrays import Arrays
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

WORK_PER_ITERATION = 25_000
"""In operations on words."""
GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK = 4_000, 20_000_000
MOST_SIFTS = 12
_compiled: list[Callable[..., int]] = []


def _explore_directly() -> Callable[..., int]:
    """Numba takes longer to look at thirty arrays' types than to place a small task, and a site's never vary."""
    if not _compiled and (signatures := getattr(explore, "signatures", None)):
        _compiled.append(getattr(explore, "get_overload")(signatures[0]))  # noqa: B009 (typed as a plain function)
    return _compiled[0] if _compiled else explore


class Descent:
    """The search tree of one site, explored in slices."""

    def __init__(self, site: Site, dice: Dice, arrays: Arrays | None = None) -> None:
        self.site, self.arrays = site, arrays or site.arrays
        self.tree = new_tree(self.arrays, dice)
        self.unit = site.shape.unit
        self.exhausted = False
        self.work = 0

    def next_placement(self, work: int, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A placement cheaper than any before, and its cost, if this much work finds one."""
        until = self.work + work
        kernel = _explore_directly() if self.arrays is self.site.arrays and taste is THRIFTY else explore
        while (status := kernel(self.arrays, self.tree, taste, self.unit, until)) == CRAMPED:
            domains = self.tree.domains
            self.tree = self.tree._replace(
                domains=domains._replace(trail=np.resize(domains.trail, 2 * len(domains.trail)))
            )
        self.work, self.exhausted = self.tree.domains.tally.item(WORK), status == EXHAUSTED
        return (self.tree.at.copy(), self.site.shape.floor + self.tree.excess.item(-2)) if status == FOUND else None

    def glance(self, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A few descents from a fresh root, whatever they cost. The blame from earlier ones is kept."""
        if self.work:
            self.afresh()
        return self.next_placement(min(len(self.tree.at) * GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK), taste)

    def afresh(self) -> None:
        self.tree.state[BEGUN], self.tree.excess[-1] = 0, math.inf

    def beat(self, cost: float) -> None:
        self.tree.excess[-1] = min(self.tree.excess[-1], cost * (1 - 1e-9) - self.site.shape.floor)


class Search(Stream):
    name = "ullmann"

    def __init__(self, site: Site, budget: Budget, sifting: bool = True) -> None:
        super().__init__(site)
        self.budget, self.descent, self._sifting = budget, Descent(site, quick_dice(budget.seed, 1)), sifting
        self._sifting_work = int(site.arrays.graph.first[-1]) * len(site.arrays.reach.word) + 1

    def hear(self, at: Ints, cost: float) -> None:
        self._sifting = False
        self.descent.beat(cost)

    def advance(self, iterations: int) -> None:
        # Sifting waits until the search has cost a fair part of what it would.
        if self._sifting and 8 * self.descent.work >= self._sifting_work:
            self.sift()
        until = self.descent.work + iterations * WORK_PER_ITERATION
        while not self.satisfied and (found := self.descent.next_placement(until - self.descent.work)):
            self.offer(*found)
        self.exhausted = self.descent.exhausted

    def sift(self) -> Site:
        """Go on in a site that has a sifted row of `fits` for each node, which is returned."""
        if self.descent.site is self.site:
            self._sifting, self.descent = False, Descent(self._sifted(), self.descent.tree.dice)
        return self.descent.site

    def _sifted(self) -> Site:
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
        return replace(self.site, arrays=arrays)


def solve(site: Site, options: Presets, budget: Budget) -> Outcome[Ints]:
    rounds = Rounds(site, budget)
    if site.known:
        rounds.keep(*site.known, Search.name)
    return rounds.run(lambda _: Search(site, budget, sifting=options.preset != "published"), count=1)


SOLVER = Solver(solve, Presets, proves=True)
