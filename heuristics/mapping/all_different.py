"""All-different filtering at the root: a node's neighbours need different elements within its reach.

It is stronger than Ullmann's refinement, and too slow to repeat during the search.

The reach of a processing element is the set of elements within the hop limit of it. Row `e` of `arrays.reach` lists the
elements that element `e` can send to, and row `e + reach.back` the elements that can send to `e`. `graph.side` is 1 for
an incoming edge whose direction matters, and otherwise 0.

`fits[node]` is the node's domain: a bitset of the elements that it may take, 64 to a word. The *tightest* nodes are
those with the smallest domains.
"""

from collections.abc import Iterator

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import MappingArrays, sizes_of
from layerplan.instances.mapping.bits import bit, count_bits, lowest_bit

WORK_PER_CALL = 3_000_000
"""The work between two looks at the clock."""
MOST_PASSES = 12
"""The most passes over all nodes. Each carries what was ruled out a little further along the task."""
STALLED_SHARE = 0.99
"""Filtering stops after a pass that leaves this fraction of the elements. A smaller value stops sooner."""


def filtering_work(arrays: MappingArrays) -> int:
    """Return an upper bound on the work of one pass."""
    return int(arrays.graph.first[-1]) * len(arrays.reach.word) + 1


def filter_domains(arrays: MappingArrays) -> Iterator[int]:
    """Remove elements from `fits`, which has a row per node, until a pass gains little. Yield the work often."""
    graph = arrays.graph
    fits = arrays.static.fits
    node_of = np.repeat(np.arange(len(fits)), np.diff(graph.first))
    union = np.empty(fits.shape[1], int)
    for _ in range(MOST_PASSES):
        sizes = sizes_of(fits)
        position = 0
        # Sort each node's entries by their neighbours' domain sizes. `graph.other` may have unused space at its end.
        entries = np.lexsort((sizes[graph.other[: len(node_of)]], node_of))
        while position < fits.size:
            position, work = _filter_words(arrays, entries, position, union)
            yield work
        if sizes_of(fits).sum() >= STALLED_SHARE * sizes.sum():
            break


@inlined
def _neighbours_fit(arrays: MappingArrays, entries: Ints, node: int, element: int, union: Ints) -> bool:
    """Test Hall's condition for a node on an element.

    For each k, the node's k tightest neighbours must have at least k elements within reach between them.
    """
    graph = arrays.graph
    reach = arrays.reach
    fits = arrays.static.fits
    for side in range(2 if reach.back else 1):
        row = element + side * reach.back
        neighbours_seen = 0
        # The row is a sparse bitset: `slots` words that are not empty, from index `start` of `reach.bits`.
        start = reach.first_word[row]
        slots = reach.first_word[row + 1] - reach.first_word[row]
        union[:slots] = 0
        for position in range(graph.first[node], graph.first[node + 1]):
            if graph.side[entries[position]] == side:
                neighbours_seen = neighbours_seen + 1
                own_elements = 0
                union_size = 0
                for slot in range(slots):
                    bits = reach.bits[start + slot] & fits[graph.other[entries[position]], reach.word[start + slot]]
                    union[slot] |= bits
                    own_elements = own_elements | bits
                    union_size = union_size + count_bits(union[slot])
                if not own_elements or union_size < neighbours_seen:
                    return False
    return True


@entry_point
def _filter_words(arrays: MappingArrays, entries: Ints, start: int, union: Ints) -> tuple[int, int]:
    """Filter some words of `fits`, from the flat index `start` on. Return where to go on, and the work done.

    `entries` orders each node's entries in the graph, tightest neighbour first.
    """
    graph = arrays.graph
    reach = arrays.reach
    fits = arrays.static.fits
    work = 0
    for position in range(start, fits.size):
        if work > WORK_PER_CALL:
            return position, work
        node, word = divmod(position, fits.shape[1])
        bits = fits[node, word]
        while bits:
            element = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            slots = reach.first_word[element + 1] - reach.first_word[element]
            work += 5 + slots * (graph.first[node + 1] - graph.first[node])
            if not _neighbours_fit(arrays, entries, node, element, union):
                fits[node, word] &= ~bit(element)
    return fits.size, work
