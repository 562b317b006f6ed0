"""The backtracking kernel as searches use it: one placement at a time, in slices of work."""

import math
from collections.abc import Callable

from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.backtracking import (
    AFRESH,
    CRAMPED,
    EXHAUSTED,
    FOUND,
    NEW,
    ONWARDS,
    THRIFTY,
    Taste,
    doubled,
    explore,
    new_memory,
    placement_in,
)
from layerplan.heuristics.rng import Rng
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.compiled import CompiledMapping

GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK = 4_000, 20_000_000
WORK_PER_SLICE = 1_000_000
"""Between two looks at the clock."""
MOST_WORDS_DOUBLED = 2**25
"""A tree that outgrows this much memory, 256 MB, starts again from its root."""
_compiled: list[Callable[..., tuple[int, int, float]]] = []


def _explore_directly() -> Callable[..., tuple[int, int, float]]:
    """Numba takes longer to look at twenty arrays' types than to place a small task, and a site's never vary."""
    if not _compiled and (signatures := getattr(explore, "signatures", None)):
        _compiled.append(getattr(explore, "get_overload")(signatures[0]))  # noqa: B009 (typed as a plain function)
    return _compiled[0] if _compiled else explore


class Descent:
    """The search tree of one site, explored in slices."""

    def __init__(self, compiled: CompiledMapping, rng: Rng, arrays: MappingArrays | None = None) -> None:
        self.compiled, self.rng, self.arrays = compiled, rng, arrays or compiled.arrays
        self.exhausted, self.work = False, 0
        self._memory, self._start, self._ceiling = new_memory(self.arrays), NEW, math.inf

    def next_placement(self, work: int, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A placement cheaper than any before, and its cost, if this much work finds one in the time that is left."""
        compiled, arrays, until = self.compiled, self.arrays, self.work + work
        kernel = _explore_directly() if arrays is compiled.arrays and taste is THRIFTY else explore
        while True:
            pause = min(until, self.work + WORK_PER_SLICE)
            status, self.work, excess = kernel(
                arrays, self._memory, self.rng, taste, compiled.shape.unit, self._start, self._ceiling, pause
            )
            self._start, self.exhausted = ONWARDS, status == EXHAUSTED
            if status == FOUND:
                self._ceiling = excess * (1 - 1e-9)
                return placement_in(arrays, self._memory), compiled.shape.floor + excess
            if status == CRAMPED and len(self._memory) < MOST_WORDS_DOUBLED:
                self._memory = doubled(self._memory)
            elif status == CRAMPED:
                self._start = AFRESH
            elif self.exhausted or self.work >= until or compiled.budget.interrupted:
                return None

    def glance(self, taste: Taste = THRIFTY) -> tuple[Ints, float] | None:
        """A few descents from a fresh root, whatever they cost. The blame from earlier ones is kept."""
        if self.work:
            self.afresh()
        return self.next_placement(min(len(self.arrays.ground.kind) * GLANCE_WORK_PER_NODE, MOST_GLANCE_WORK), taste)

    def afresh(self) -> None:
        self._start, self._ceiling = min(self._start, AFRESH), math.inf

    def beat(self, cost: float) -> None:
        self._ceiling = min(self._ceiling, cost * (1 - 1e-9) - self.compiled.shape.floor)
