"""The `beam` solver: beam search that sweeps through the network from one end, each sweep wider than the last.

Networks are long and thin, so the frontier, which is the placed nodes that still have an unplaced neighbour, stays
small. Only those nodes matter to the rest of a partial placement.

A *sweep* is one beam search, in one order of the nodes. Each step gives one node a processing element. The beam has a
*slot* for each partial placement, which keeps its frontier's elements in *registers*. An element's *reach* is the
elements within the hop limit of it. A placement's *excess* is its cost above the base cost of one hop an edge.
"""

import itertools
import random
from collections.abc import Iterator

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.beam_step import EXCESS, Beam, BeamScoring, extend, new_beam
from layerplan.heuristics.mapping.portfolio import PortfolioDriver, SteppedSearch
from layerplan.heuristics.mapping.sweep import Sweep, plan_sweep
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_WIDTH = 64
"""The partial placements that the first sweeps keep. A larger value gives a better first answer, later."""
WIDEST = 2**16
"""The most partial placements that any sweep keeps."""
SWEEPS_PER_WIDTH = 3
"""The sweeps before the width doubles. A larger value tries more node orders at each width."""
WIDEST_FRONTIER = 12
"""The largest frontier of a task that counts as long and thin."""
MOST_NODES_MEASURED = 5_000
"""A task with more nodes is taken to be long and thin, since measuring would be slow."""
MOST_BYTES = 64 * 2**20
"""The memory that one beam may take, which limits its width."""
MOST_WORK_PER_STEP = 40_000_000
"""The most work for one node, which limits the width because a step cannot be interrupted."""
GAP_WEIGHTS = (0.0, 0.3, 3.0)
"""The prices of leaving elements open beside a placed node, which sweeps take in turn.

A price of 1 charges the mean traffic if every element within reach is open. A larger value packs more tightly.
"""
NOISE = 0.02
"""The size of the random term in each score, in units of the mean traffic. A larger value makes sweeps differ more."""
ORDERING_WORK_PER_NODE = 600
"""The work that is charged for each node when a sweep's order is planned, counted in elements tried."""
WORK_PER_CALL = 400
"""What one call from Python costs, counted in elements tried."""


class BeamSearch(SteppedSearch):
    """An endless series of beam searches of growing width, each in a new node order."""

    name = "beam"
    work_per_iteration = 5_000

    def __init__(self, compiled: CompiledMapping, seed: int, number: int) -> None:
        super().__init__(compiled)
        self._random = random.Random(f"{seed}/{number}")
        self._rng = new_rng(seed, 200 + number)  # the offset keeps its streams apart from other methods'

    def steps(self) -> Iterator[int]:
        """Extend the beam by one node at a time, and yield the work that each step took."""
        arrays = self.compiled.arrays
        nodes = len(self.compiled.pattern.names)
        table = self.compiled.distances
        work_per_slot = self.compiled.mean_reach * (self.compiled.lookup_work + 5)
        for sweep_number in itertools.count():
            sweep = plan_sweep(self.compiled, self._random)
            yield ORDERING_WORK_PER_NODE * nodes
            fields = self.compiled.target_graph.words + sweep.registers + len(arrays.static.quota)
            # A slot has two rows of 8-byte fields, and two 4-byte entries of history for each node.
            most = min(MOST_BYTES // (16 * fields + 8 * nodes), MOST_WORK_PER_STEP // work_per_slot)
            affordable = 1 << (max(1, int(most)).bit_length() - 1)  # rounded down to a power of two
            width = min(FIRST_WIDTH << min(20, sweep_number // SWEEPS_PER_WIDTH), WIDEST, affordable)
            beam = new_beam(arrays, sweep, width, table, self._rng)
            scoring = self._scoring(sweep_number, width)
            alive = 1
            for step in range(nodes):
                alive, work = extend(arrays, sweep, beam, scoring, step, alive)
                yield work + WORK_PER_CALL
                if not alive:
                    break
            else:
                self._keep(sweep, beam)

    def _scoring(self, sweep_number: int, width: int) -> BeamScoring:
        """Choose a sweep's scoring. Sweeps take turns at cost alone, and a low and a high price for gaps."""
        compiled = self.compiled
        mean_traffic = self.compiled.pattern.mean_traffic
        gap_weight = (
            mean_traffic
            / compiled.mean_reach
            * GAP_WEIGHTS[sweep_number % len(GAP_WEIGHTS)]
            * self._random.uniform(0.5, 2)
        )
        # How many partial placements may share a frontier: a random power of two, up to width / 64 or else 2.
        variants = 1 << self._random.randint(0, max(1, width.bit_length() - 7))
        cutoff = self.cost * (1 - 1e-9) - compiled.pattern.base_cost  # just under the best excess so far
        return BeamScoring(gap_weight, NOISE * mean_traffic, variants, cutoff)

    def _keep(self, sweep: Sweep, beam: Beam) -> None:
        """Trace the cheapest complete placement back through its parents, and offer it."""
        excess = beam.scores[len(sweep.order) & 1, :, EXCESS]  # steps write to the two halves in turn
        slot = int(excess.argmin())
        element_of = np.empty_like(sweep.order)
        cost = self.compiled.pattern.base_cost + float(excess[slot])
        for step in reversed(range(len(element_of))):
            element_of[sweep.order[step]] = beam.element[step, slot]
            slot = beam.parent[step, slot]
        self.offer(element_of, cost)


def suits(compiled: CompiledMapping) -> bool:
    """Return whether the task is long and thin, so that beam search does well."""
    nodes = len(compiled.pattern.names)
    return nodes > MOST_NODES_MEASURED or plan_sweep(compiled, random.Random(0)).registers <= WIDEST_FRONTIER


def solve(compiled: CompiledMapping, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    """Run several beam searches side by side, and return the best placement."""
    return PortfolioDriver(compiled, budget).run(lambda number: BeamSearch(compiled, budget.seed, number))


SOLVER = Solver(solve, NoOptions)
