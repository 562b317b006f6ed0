"""The accelerator as the target graph of a subgraph isomorphism problem. It is built once, and serves every task.

The reach of a processing element is the set of elements within the hop limit of it.
"""

import functools
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.core.vectors import Ints, csr_offsets
from layerplan.instances.mapping.accelerator import Accelerator, Layout, layout
from layerplan.instances.mapping.arrays import Int32s, Reach, packed
from layerplan.instances.mapping.filling import fill_distances, fill_reach
from layerplan.instances.mapping.memo import memoized
from layerplan.instances.mapping.problem import Hops
from layerplan.instances.mapping.time_slicing import NO_LIMIT, interruptible

MOST_PAIRS = 40_000_000
"""The most pairs of elements that may be within reach of each other, which take about 400 MB."""
MOST_BITS = 100_000_000
"""The most bits in a table with a bitset of elements for each operation, kind of node or neighbour of a node."""
MOST_IN_A_TABLE = 4_096
"""The most elements for which all distances are tabulated.

A larger value makes searches faster, for quadratic memory.
"""
MOST_TABLE_WORK = 10**8
"""The most elements × links for which all distances are tabulated, since that is what it takes to fill them."""
MOST_CACHED = 64
"""How many results of `fits` are cached before the cache is emptied."""
LINKS_PER_SLICE = 10_000_000
"""The links visited between two looks at the clock, which take about 20 ms."""
Kind = tuple[tuple[str, ...], bool]
"""What a node needs, and whether it has an edge to itself."""


class TargetGraph:
    """An accelerator's links and abilities as arrays, with caches of what is derived from them.

    Sets of elements are bitsets of `words` 64-bit words.
    """

    def __init__(self, chip: Layout) -> None:
        self.chip = chip
        self.size = len(chip.names)
        self.names = np.array(chip.names, dtype=object)
        self.unowned = np.zeros(self.size, np.int32)  # each element's owner while no task runs: 0, for nobody
        self.words = -(-self.size // 64)
        self.directed = chip.predecessors is not chip.successors
        # The links as compressed sparse rows. Row `e` holds element e's successors and, if any link is one-way, row
        # `size + e` its predecessors.
        rows = chip.successors + chip.predecessors if self.directed else chip.successors
        self._first = csr_offsets(list(map(len, rows)))
        self._linked = np.fromiter(chain.from_iterable(map(sorted, rows)), np.int64, self._first[-1])
        self._looped = packed(np.array([element in linked for element, linked in enumerate(chip.successors)]))
        # Elements of one type support the same operations. `_universal` is the bitset of those that support anything,
        # and `_supporting[need]` that of all elements that support the need.
        types = {supports: number for number, supports in enumerate(dict.fromkeys(chip.supports))}
        type_of = np.array([types[supports] for supports in chip.supports])
        self._universal = packed(type_of == types.get(None, -1))
        self.require_few(len({need for supports in types for need in supports or ()}), "operations under `supports`")
        self._supporting: dict[str, Ints] = {}
        for supports, number in types.items():
            members = packed(type_of == number)
            for need in supports or ():
                self._supporting[need] = self._supporting.get(need, self._universal) | members
        self._reaches: dict[int, Reach] = {}
        self._distances: Int32s | None = None
        self._cool: dict[float, Ints] = {}
        self._fits: dict[tuple[tuple[Kind, ...], float], Ints] = {}

    def require_few(self, count: int, what: str) -> None:
        """Refuse a problem with too many of something that takes a bitset of all the elements each."""
        if count * self.size > MOST_BITS:
            raise InputError(
                f"{count:,} {what} are too many for {self.size:,} elements: the limit for their product is "
                f"{MOST_BITS:,}; use fewer, or give only a part of the accelerator"
            )

    def prepare(self, max_hops: Hops, max_temperature: float) -> None:
        """Fill the caches that a solve with these limits is likely to need."""
        self.cool(max_temperature)
        for hops in (1, 2, 3) if max_hops == "auto" else (max_hops,):
            self.reach(hops)

    def cool(self, max_temperature: float) -> Ints:
        """Return the bitset of the elements that are not too hot."""
        if max_temperature not in self._cool:
            too_hot = np.array(self.chip.temperatures, dtype=float) > max_temperature  # None becomes NaN, which passes
            self._cool[max_temperature] = packed(~too_hot)
        return self._cool[max_temperature]

    def fitting(self, kind: Kind, among: Ints) -> Ints:
        """Return those elements of the bitset `among` that can run this kind of node."""
        needs, looped = kind
        for need in needs:
            among = among & self._supporting.get(need, self._universal)
        return among & self._looped if looped else among

    def fits(self, kinds: tuple[Kind, ...], max_temperature: float) -> Ints:
        """Return a bitset for each kind of node: the elements that can run it and are not too hot."""
        found = self._fits.get((kinds, max_temperature))
        if found is None:
            self.require_few(len(kinds), "different `needs`")
            if len(self._fits) >= MOST_CACHED:
                self._fits.clear()
            cool = self.cool(max_temperature)
            found = self._fits[kinds, max_temperature] = np.array([self.fitting(kind, cool) for kind in kinds])
        return found

    def reach(self, hops: int, budget: Budget = NO_LIMIT) -> Reach:
        """Return, for each element, the others within this many hops."""
        if hops not in self._reaches:
            self._reaches[hops] = self._build_reach(hops, budget)
        return self._reaches[hops]

    def _build_reach(self, hops: int, budget: Budget) -> Reach:
        """Search from every element twice: once to count the entries, and again to write them."""

        def fill(entries: int, words: int) -> Reach:
            element, steps, word = (np.empty(size, np.int32) for size in (entries, entries, words))
            back = self.size if self.directed else 0
            limit = 1
            reach = Reach(first, element, steps, first_word, word, np.empty(words, np.int64), back, hops)
            for start, stop in self._slices(len(first) - 1, budget):
                limit = max(limit, fill_reach(self._first, self._linked, reach, start, stop, *scratch))
                if first[stop] > MOST_PAIRS:
                    raise InputError(
                        f"max_hops: {hops} puts more than {MOST_PAIRS:,} pairs of elements within reach, "
                        "which is the limit; lower it"
                    )
            return reach._replace(limit=limit)

        first = np.zeros_like(self._first)
        first_word = np.zeros_like(self._first)
        scratch = *self._scratch(), np.zeros(self.words, int)
        fill(0, 0)
        return fill(first[-1], first_word[-1])

    def distances(self, budget: Budget = NO_LIMIT) -> Int32s:
        """Return the table of hops [from, to], however far.

        It is empty for a large accelerator, where kernels look in `reach` instead.
        """
        if self._distances is None:
            size = self.size if self.size <= MOST_IN_A_TABLE and self.size * len(self._linked) <= MOST_TABLE_WORK else 0
            table = np.empty((size, size), np.int32)
            scratch = self._scratch()
            for start, stop in self._slices(size, budget):
                table[start:stop] = size  # longer than any path, for the pairs that have none
                fill_distances(self._first, self._linked, table, start, stop, *scratch)
            self._distances = table
        return self._distances

    def _slices(self, rows: int, budget: Budget) -> Iterator[tuple[int, int]]:
        """Cut the rows into ranges, between which the clock is checked. A row visits each link once at most."""
        step = max(1, LINKS_PER_SLICE // (len(self._linked) + self.size))
        return interruptible(pairwise([*range(0, rows, step), rows]), budget, batch=1)

    def _scratch(self) -> tuple[Ints, Ints]:
        """The `hops` and the `queue` that the kernels' breadth-first search works in."""
        return np.full(self.size, -1), np.empty(self.size, np.int64)

    @functools.cached_property
    def is_bipartite(self) -> bool:
        """Whether every closed walk over links has an even length, whatever their directions. Loops are left out."""
        colour: dict[int, bool] = {}
        for root in range(self.size):
            queue = [] if root in colour else [root]
            colour.setdefault(root, False)
            for element in queue:
                for other in self.chip.successors[element] | self.chip.predecessors[element]:
                    if other not in colour:
                        colour[other] = not colour[element]
                        queue.append(other)
                    elif colour[other] == colour[element] and other != element:
                        return False
        return True


@memoized
def target_graph_of(accelerator: Accelerator) -> TargetGraph:
    """Return the accelerator's target graph, which is built on the first call."""
    return TargetGraph(layout(accelerator))
