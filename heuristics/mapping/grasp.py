"""`grasp`: grow a placement at random and greedily, improve it by moves and swaps, keep the best, and begin again."""

import itertools
import random
from collections.abc import Generator, Iterator

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.annealing import BEST, STRAIN, WORK, adopt, anneal, grow, new_draft
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.rounds import Rounds, SteppedStream, quick_rng
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_MOVES_PER_NODE, MOST_MOVES_PER_NODE = 100, 100_000
GROWTH = 1.8
MOVES_PER_STEP = 5_000
HOT, COLD = 0.6, 0.12
"""Temperatures, in units of the mean traffic."""
MELTING = (7, 2), (4, 30)
"""The first and last temperature, and the first and last fine, likewise."""


def affordable_moves(compiled: CompiledMapping) -> int:
    """As many as take about 20 ms."""
    return 1 + int(10_000_000 / compiled.lookup_work)


class Starts(SteppedStream):
    """Each start is improved for longer than the last."""

    name, work_per_iteration = "grasp", 1_500

    def __init__(self, compiled: CompiledMapping, seed: int, number: int, published: bool = False) -> None:
        super().__init__(compiled)
        self._published, self._random = published, random.Random(f"{seed}/{number}")
        self._draft = new_draft(compiled.arrays, compiled.distances, quick_rng(seed, 100 + number))
        self._moves_per_step = min(MOVES_PER_STEP, affordable_moves(compiled))
        self._nodes, self._unit = len(compiled.shape.names), compiled.shape.unit
        self._dearest = float(
            max(self._unit, compiled.arrays.ground.price.max(), compiled.shape.traffic.max(initial=0.0))
        )

    def steps(self) -> Iterator[int]:
        descent = None if self._published else Descent(self.compiled, self._draft.rng)
        for start in itertools.count():
            grown = yield from self._grow(descent)
            yield self._collect(100 * self._nodes + self.compiled.fabric.size // 4)
            moves = int(min(FIRST_MOVES_PER_NODE * GROWTH ** min(start, 40), MOST_MOVES_PER_NODE) * self._nodes)
            if grown and self._published:
                yield from self._improve(FIRST_MOVES_PER_NODE * self._nodes, 0.0)
            elif grown:
                if self._draft.figures[STRAIN]:
                    yield from self._melt(8 * moves)
                yield from self._improve(moves, HOT * self._unit * self._random.uniform(0.5, 1.5))

    def _grow(self, descent: Descent | None) -> Generator[int, None, bool]:
        """With a `descent`, growth looks ahead and backtracks. Plain growth may leave edges too long."""
        if descent and (found := descent.glance()):
            adopt(self.compiled.arrays, self._draft, found[0])
            return True
        placed, noise = 0, 2 * self._unit * self._random.random()
        while 0 <= (placed := grow(self.compiled.arrays, self._draft, placed, noise, self._dearest)) < self._nodes:
            yield self._draft.growth.item(WORK) // 30
        return placed > 0

    def _melt(self, moves: int) -> Iterator[int]:
        """A draft with edges too long is folded wrongly. Only heat enough to lose its shape will undo that."""
        steps = max(8, moves // self._moves_per_step)
        for step in range(steps):
            temperature, fine = (self._unit * first * (last / first) ** (step / steps) for first, last in MELTING)
            anneal(self.compiled.arrays, self._draft, moves // steps, temperature, temperature, fine)
            yield self._collect(moves // steps + 200)

    def _improve(self, moves: int, hot: float) -> Iterator[int]:
        unit, steps = self._unit, max(8, moves // self._moves_per_step)
        fine, cooling = (unit, (COLD * unit / hot) ** (1 / steps)) if hot else (4 * self._dearest, 1.0)
        for step in range(steps):
            anneal(
                self.compiled.arrays,
                self._draft,
                moves // steps,
                hot * cooling**step,
                hot * cooling ** (step + 1),
                fine,
            )
            yield self._collect(moves // steps + 200)
            if hot:
                # The fine follows the draft, to keep it at the edge of what is valid. A high one early would freeze it.
                highest = unit * (4 * self._dearest / unit) ** ((step + 1) / steps) ** 2
                fine = min(max(fine * (1.3 if self._draft.figures[STRAIN] else 0.9), 0.3 * unit), highest)

    def _collect(self, work: int) -> int:
        self.offer(self._draft.best, self.compiled.shape.floor + self._draft.figures.item(BEST))
        return work


def solve(compiled: CompiledMapping, options: PresetOptions, budget: Budget) -> Outcome[Ints]:
    return Rounds(compiled, budget).run(
        lambda number: Starts(compiled, budget.seed, number, options.preset == "published")
    )


SOLVER = Solver(solve, PresetOptions)
