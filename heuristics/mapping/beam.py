"""`beam`: sweep through the network from one end, keeping many partial placements. Each sweep is wider than the last.

Networks are long and thin, so few placed nodes matter to the rest at any time. That is what this search exploits.
"""

import itertools
import random
from collections.abc import Iterator

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.extending import EXCESS, Beam, Leaning, extend, new_beam
from layerplan.heuristics.mapping.rounds import Rounds, SteppedStream, quick_rng
from layerplan.heuristics.mapping.sweep import Sweep, plan_sweep
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_WIDTH, WIDEST = 64, 2**16
SWEEPS_PER_WIDTH = 3
WIDEST_FRONTIER, MOST_NODES_MEASURED = 12, 5_000
MOST_BYTES = 64 * 2**20
MOST_WORK_PER_STEP = 40_000_000
"""A step cannot be interrupted, and is slow where a loose hop limit gives each node hundreds of elements."""


class Sweeps(SteppedStream):
    name, work_per_iteration = "beam", 5_000

    def __init__(self, compiled: CompiledMapping, seed: int, number: int) -> None:
        super().__init__(compiled)
        self._random, self._dice = random.Random(f"{seed}/{number}"), quick_rng(seed, 200 + number)

    def steps(self) -> Iterator[int]:
        arrays, nodes, table = self.compiled.arrays, len(self.compiled.shape.names), self.compiled.distances
        work_per_slot = self.compiled.crowd * (self.compiled.lookup_work + 5)
        for number in itertools.count():
            sweep = plan_sweep(self.compiled, self._random)
            yield 600 * nodes
            fields = self.compiled.fabric.words + sweep.registers + len(arrays.ground.quota)
            most = min(MOST_BYTES // (16 * fields + 8 * nodes), MOST_WORK_PER_STEP // work_per_slot)
            affordable = 1 << max(1, int(most)).bit_length() - 1
            width = min(FIRST_WIDTH << min(20, number // SWEEPS_PER_WIDTH), WIDEST, affordable)
            beam, leaning, alive = new_beam(arrays, sweep, width, table, self._dice), self._leaning(number, width), 1
            for step in range(nodes):
                alive, work = extend(arrays, sweep, beam, leaning, step, alive)
                yield work + 400
                if not alive:
                    break
            else:
                self._keep(sweep, beam)

    def _leaning(self, number: int, width: int) -> Leaning:
        """Sweeps take turns at cost alone, a little snugness, and a lot."""
        compiled, unit = self.compiled, self.compiled.shape.unit
        snugness = unit / compiled.crowd * (0.0, 0.3, 3.0)[number % 3] * self._random.uniform(0.5, 2)
        variants = 1 << self._random.randint(0, max(1, width.bit_length() - 7))
        return Leaning(snugness, 0.02 * unit, variants, self.cost * (1 - 1e-9) - compiled.shape.floor)

    def _keep(self, sweep: Sweep, beam: Beam) -> None:
        excess = beam.figures[len(sweep.order) & 1, :, EXCESS]
        slot, at = int(excess.argmin()), np.empty_like(sweep.order)
        cost = self.compiled.shape.floor + float(excess[slot])
        for step in reversed(range(len(at))):
            at[sweep.order[step]], slot = beam.element[step, slot], beam.parent[step, slot]
        self.offer(at, cost)


def suits(compiled: CompiledMapping) -> bool:
    """Whether the task is long and thin."""
    nodes = len(compiled.shape.names)
    return nodes > MOST_NODES_MEASURED or plan_sweep(compiled, random.Random(0)).registers <= WIDEST_FRONTIER


def solve(compiled: CompiledMapping, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    return Rounds(compiled, budget).run(lambda number: Sweeps(compiled, budget.seed, number))


SOLVER = Solver(solve, NoOptions)
