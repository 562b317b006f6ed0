"""The Python side of the backtracking kernel: it owns the memory, and asks for one placement at a time.

A dive is a short search for any valid placement. Work counts operations on words, and stands in for time.
"""

import math

from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.backtracking import (
    CHEAPEST_FIRST,
    EXHAUSTED,
    FOUND,
    FROM_ROOT,
    NEW,
    OUT_OF_MEMORY,
    RESUME,
    ValueOrdering,
    doubled,
    explore,
    new_memory,
    placement_in,
)
from layerplan.heuristics.rng import Rng
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.compiled import CompiledMapping

DIVE_WORK_PER_NODE = 4_000
"""The work that a dive may take for each node. A larger value places harder tasks, but delays other methods."""
MOST_DIVE_WORK = 20_000_000
"""The most work for one dive, however large the task."""
WORK_PER_SLICE = 1_000_000
"""The work between two looks at the clock, in operations on words."""
MOST_WORDS_DOUBLED = 2**25
"""A tree that outgrows this much memory, 256 MB, starts again from its root."""


class Backtracker:
    """A backtracking search of one mapping that can be paused and resumed.

    `arrays` replaces the mapping's own, to search only a part of the task or of the accelerator.
    """

    def __init__(self, compiled: CompiledMapping, rng: Rng, arrays: MappingArrays | None = None) -> None:
        self.compiled = compiled
        self.rng = rng
        self.arrays = arrays or compiled.arrays
        self.exhausted = False
        self.work = 0
        self._memory = new_memory(self.arrays)
        self._start = NEW
        self._cutoff = math.inf
        """The excess that a placement must stay below. The excess is its cost above `base_cost`, of one hop an edge."""

    def next_placement(self, work: int, ordering: ValueOrdering = CHEAPEST_FIRST) -> tuple[Ints, float] | None:
        """Return a placement that is cheaper than any before, with its cost. Return None if this work finds none."""
        compiled = self.compiled
        arrays = self.arrays
        until = self.work + work
        while True:
            pause = min(until, self.work + WORK_PER_SLICE)
            status, self.work, excess = explore(
                arrays,
                self._memory,
                self.rng,
                ordering,
                compiled.pattern.mean_traffic,
                self._start,
                self._cutoff,
                pause,
            )
            self._start = RESUME
            self.exhausted = status == EXHAUSTED
            if status == FOUND:
                self._cutoff = excess * (1 - 1e-9)  # so that rounding does not pass for an improvement
                return placement_in(arrays, self._memory), compiled.pattern.base_cost + excess
            if status == OUT_OF_MEMORY and len(self._memory) < MOST_WORDS_DOUBLED:
                self._memory = doubled(self._memory)
            elif status == OUT_OF_MEMORY:
                self._start = FROM_ROOT
            elif self.exhausted or self.work >= until or compiled.budget.interrupted:
                return None

    def dive(self, ordering: ValueOrdering = CHEAPEST_FIRST) -> tuple[Ints, float] | None:
        """Search briefly from the root for a placement of any cost, keeping what it has learnt about failing nodes."""
        if self.work:
            self.restart()
        return self.next_placement(min(len(self.arrays.static.kind) * DIVE_WORK_PER_NODE, MOST_DIVE_WORK), ordering)

    def restart(self) -> None:
        """Make the next search start from the root, and accept any cost."""
        self._start = min(self._start, FROM_ROOT)  # NEW is less, and stays
        self._cutoff = math.inf

    def tighten_cutoff(self, cost: float) -> None:
        """Accept only placements that cost less than this from now on."""
        self._cutoff = min(self._cutoff, cost * (1 - 1e-9) - self.compiled.pattern.base_cost)
