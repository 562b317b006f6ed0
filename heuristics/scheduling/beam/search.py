"""One pass of the beam search. Where a part ends late, it goes back a little and tries again with other weights.

A *node* is a partial schedule, and a *level* is the number of layers that the nodes have placed. A *part* is a job, or
one side of a job that the period's end splits. A device's *price* is what a tick of its time is worth.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from layerplan.core.deadline import Deadline
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.beam.levels import extend_levels, trace_back
from layerplan.heuristics.scheduling.beam.sequences import sequences_of
from layerplan.heuristics.scheduling.beam.state import Nodes, Weights, new_beam
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays

BEHIND_WEIGHTS = (0.3, 3.0)
"""The range of `Weights.behind`. A larger weight keeps more deadlines, and a smaller one wastes less time."""
RETRY_WEIGHTS = (1.0, 10.0)
"""The range of `Weights.behind` while a pass tries again to get past a late part."""
LATE_WEIGHTS = (1.0, 6.0)
"""The range of `Weights.late`."""
PRICE_NOISE = 0.03
"""The standard deviation of the logarithm of the factor by which a pass varies each device's price."""
LEVELS_PER_TASK = 4
"""The levels from one checkpoint to the next, for each task. It is even, so that `Beam.even` holds the nodes."""
MOST_RETRIES = 8
"""After this many retries at one place, the pass accepts being late. Retry n goes back by up to n checkpoints."""
MOST_WORDS = 8_000_000
"""The most 8-byte words that one beam takes, which is 64 MB."""


class _Checkpoint(NamedTuple):
    level: int
    size: int
    nodes: Nodes


def widest_beam(arrays: ScheduleArrays) -> int:
    """Return the largest width whose history, children and checkpoints stay within the limit on memory."""
    # For each node: a task's children with their hash table, and its three fields in each checkpoint. The history takes
    # three words for each layer.
    words_per_task = 16 * arrays.num_devices + 3 * MOST_RETRIES
    return max(1, MOST_WORDS // (3 * arrays.num_layers + words_per_task * arrays.num_tasks))


class BeamPass:
    """A beam of one width, on its way through the period."""

    def __init__(self, arrays: ScheduleArrays, prices: Floats, width: int, rng: np.random.Generator) -> None:
        prices = prices * rng.lognormal(0.0, PRICE_NOISE, len(prices))
        self._arrays = arrays
        self._sequences = sequences_of(arrays, prices / prices.sum())
        self._rng = rng
        self._beam = new_beam(arrays, self._sequences, width, rng)
        self._level = 0
        self._size = 1
        """How many nodes the level has."""
        self._checkpoints = deque[_Checkpoint](maxlen=MOST_RETRIES)
        self._retries = 0
        self._late_level = 0
        """The furthest level at which the best node had a late part."""
        self.nodes_made = 0

    def run(self, deadline: Deadline) -> Placement | None:
        """Return devices and starts that propose an order, or None if the time runs out or a layer has no device."""
        arrays, beam = self._arrays, self._beam
        weights = usual = self._random_weights(BEHIND_WEIGHTS)
        while self._level < arrays.num_layers:
            nodes = Nodes._make(array.copy() for array in beam.even)
            self._checkpoints.append(_Checkpoint(self._level, self._size, nodes))
            first = self._level
            self._level = min(arrays.num_layers, first + LEVELS_PER_TASK * arrays.num_tasks)
            self._size = extend_levels(arrays, self._sequences, weights, beam, first, self._level, self._size)
            self.nodes_made += beam.width * (self._level - first)
            if not self._size or deadline.interrupted:
                return None
            is_late = (beam.odd if self._level % 2 else beam.even).lateness[0] > 0
            if is_late and self._retries < MOST_RETRIES:
                self._go_back()
                weights = self._random_weights(RETRY_WEIGHTS)
            elif not is_late and self._level > self._late_level:
                self._retries = 0
                weights = usual
        return self._best_placement()

    def _random_weights(self, behind_weights: tuple[float, float]) -> Weights:
        """Draw `behind` and `late` log-uniformly from their ranges, and `ahead` as a random share of `behind`."""
        behind, late = np.exp(self._rng.uniform(*np.log([behind_weights, LATE_WEIGHTS]).T)).tolist()
        return Weights(behind, behind * self._rng.random(), late)

    def _go_back(self) -> None:
        """Return to a random one of the last checkpoints, which may be further back with each retry."""
        self._late_level = max(self._late_level, self._level)
        self._retries += 1
        for _ in range(min(len(self._checkpoints), self._rng.integers(self._retries) + 1)):
            self._level, self._size, nodes = self._checkpoints.pop()
        for target, source in zip(self._beam.even, nodes, strict=True):
            target[:] = source

    def _best_placement(self) -> Placement:
        """Return the best node's schedule, by layer and in the workload's own times."""
        by_level = Placement(*np.zeros((2, self._arrays.num_layers), np.int64))
        trace_back(self._beam, by_level)
        # Options are numbered layer by layer, so sorting the chosen ones puts them in the order of their layers.
        level_of_layer = np.argsort(by_level.option)
        shift = self._sequences.shift[np.argsort(self._sequences.layer)]
        return Placement(by_level.option[level_of_layer], by_level.start[level_of_layer] + shift)
