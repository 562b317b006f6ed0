"""`grasp`: grow a placement at random and greedily, improve it by moves and swaps, keep the best, and begin again."""

import functools
import math
import random
from collections.abc import Callable, Sequence
from typing import Self

from layerplan.heuristics.mapping.annealing import BEST, STRAIN, adopt, anneal, grow, new_draft
from layerplan.heuristics.mapping.options import Presets
from layerplan.heuristics.mapping.ullmann import Descent, quick_dice
from layerplan.heuristics.streams import Crew
from layerplan.instances.budget import Budget
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

STREAMS = 4
MOVES_PER_ITERATION = 1_000
ITERATIONS_PER_ROUND = 100
"""About three milliseconds."""
FIRST_MOVES_PER_NODE, MOST_MOVES_PER_NODE = 100, 100_000
GROWTH = 1.5
HOT, COLD = 0.6, 0.12
"""Temperatures, in units of the mean traffic."""


class Stream:
    """One line of starts. Each is improved for longer than the last."""

    def __init__(self, site: Site, seed: int, number: int, published: bool) -> None:
        self.site, self.published, dice = site, published, quick_dice(seed, 100 + number)
        self.descent, self.draft = Descent(site, dice), new_draft(site.arrays, site.fabric.distances, dice)
        self.nodes, self.unit = len(site.shape.names), self.descent.unit
        self.dearest = max(self.unit, site.arrays.ground.price.max(), site.shape.traffic.max(initial=0.0))
        self.fine = self.dearest if published else self.unit
        self.random = random.Random(f"{seed}/{number}")
        self.hot, self.starts, self.done, self.length = 0.0, 0, 0, 0

    @property
    def cost(self) -> float:
        return self.site.shape.floor + float(self.draft.figures[BEST])

    def advance(self, moves: int) -> None:
        while moves > 0 and not (self.site.first and self.cost < math.inf):
            if self.done >= self.length:
                moves -= 30 * self.nodes
                self._start()
                continue
            step = min(moves, self.length - self.done, max(MOVES_PER_ITERATION, self.length // 100))
            hot, cold = self._temperature(self.done), self._temperature(self.done + step)
            anneal(self.site.arrays, self.draft, step, hot, cold, self.fine)
            moves, self.done = moves - step, self.done + step
            if not self.published:  # the fine follows the draft, to keep it at the edge of what is valid
                factor = 1.15 if self.draft.figures[STRAIN] else 0.9
                self.fine = min(max(self.fine * factor, 0.3 * self.unit), self._highest_fine())

    def _highest_fine(self) -> float:
        """Low at first, since a high fine would freeze the draft before it has found its shape."""
        return float(self.unit * (4 * self.dearest / self.unit) ** ((self.done / self.length) ** 2))

    def _temperature(self, done: int) -> float:
        return 0.0 if self.published else float(self.hot * (COLD * self.unit / self.hot) ** (done / self.length))

    def _start(self) -> None:
        arrays, draft, found = self.site.arrays, self.draft, None
        if not self.published:
            self.descent.afresh()
            found = self.descent.next_placement(self.nodes * (3_000 + 4 * self.nodes))
        if found:
            adopt(arrays, draft, found[0])
        elif not grow(arrays, draft, 2 * self.unit * self.random.random(), self.dearest):
            return
        per_node = FIRST_MOVES_PER_NODE * (1 if self.published else GROWTH ** min(self.starts, 40))
        self.starts, self.done, self.length = self.starts + 1, 0, int(min(per_node, MOST_MOVES_PER_NODE) * self.nodes)
        self.hot = HOT * self.unit * (0.5 + self.random.random())


class Search:
    """A search that can pause between rounds, so that a strategy can run something else beside it."""

    def __init__(self, site: Site, budget: Budget, published: bool = False) -> None:
        self.site, self.budget = site, budget
        self.best: Ints | None = None
        self.cost, self.iterations = math.inf, 0
        # Counted work must not depend on the workers. Timed work does best with one long stream on each.
        count = STREAMS if budget.iterations else budget.workers
        self._streams = [Stream(site, budget.seed, number, published) for number in range(count)]
        self._crew = Crew(budget.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.shutdown()

    @property
    def finished(self) -> bool:
        out_of_iterations = self.iterations >= (self.budget.iterations or math.inf)
        return self.budget.spent or out_of_iterations or (self.site.first and self.best is not None)

    def advance(self, beside: Sequence[Callable[[], None]] = ()) -> None:
        """Run one round, and share out the jobs `beside` it too."""
        iterations = min(ITERATIONS_PER_ROUND, (self.budget.iterations or 2**62) - self.iterations)
        self.iterations += iterations
        jobs = [functools.partial(stream.advance, iterations * MOVES_PER_ITERATION) for stream in self._streams]
        self._crew.share(lambda job: job(), [*beside, *jobs], self.budget.workers)
        leader = min(self._streams, key=lambda stream: stream.cost)
        if leader.cost < self.cost:
            self.best, self.cost = leader.draft.best.copy(), leader.cost
            self.budget.record_objective(self.cost)


def solve(site: Site, options: Presets, budget: Budget) -> Outcome[Ints]:
    with Search(site, budget, options.preset == "published") as search:
        while not search.finished:
            search.advance()
    return Outcome(search.best, "grasp")


SOLVER = Solver(solve, Presets)
