"""A stronger refinement, for the root alone: a node's neighbours need different elements within its reach."""

from collections.abc import Iterator

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import MappingArrays, sizes_of
from layerplan.instances.mapping.bits import bit, count_bits, lowest_bit

WORK_PER_CALL = 3_000_000
MOST_PASSES = 12


def sifting_work(arrays: MappingArrays) -> int:
    """Of one pass, at most."""
    return int(arrays.graph.first[-1]) * len(arrays.reach.word) + 1


def sift(arrays: MappingArrays) -> Iterator[int]:
    """Strike from `fits`, which has a row per node, until a pass gains little. Pauses often, to yield its work."""
    graph, fits = arrays.graph, arrays.ground.fits
    node_of, union = np.repeat(np.arange(len(fits)), np.diff(graph.first)), np.empty(fits.shape[1], int)
    for _ in range(MOST_PASSES):
        sizes, position = sizes_of(fits), 0
        entries = np.lexsort((sizes[graph.other[: len(node_of)]], node_of))
        while position < fits.size:
            position, work = _sift(arrays, entries, position, union)
            yield work
        if sizes_of(fits).sum() >= 0.99 * sizes.sum():
            break


@inlined
def _has_room(arrays: MappingArrays, entries: Ints, node: int, element: int, union: Ints) -> bool:
    """Hall's condition, on the node's k tightest neighbours for each k."""
    graph, reach, fits = arrays.graph, arrays.reach, arrays.ground.fits
    for side in range(2 if reach.back else 1):
        row, wanted = element + side * reach.back, 0
        start, slots = reach.first_word[row], reach.first_word[row + 1] - reach.first_word[row]
        union[:slots] = 0
        for position in range(graph.first[node], graph.first[node + 1]):
            if graph.side[entries[position]] == side:
                wanted, own, together = wanted + 1, 0, 0
                for slot in range(slots):
                    bits = reach.bits[start + slot] & fits[graph.other[entries[position]], reach.word[start + slot]]
                    union[slot] |= bits
                    own, together = own | bits, together + count_bits(union[slot])
                if not own or together < wanted:
                    return False
    return True


@entry_point
def _sift(arrays: MappingArrays, entries: Ints, start: int, union: Ints) -> tuple[int, int]:
    """Sift some words of `fits`, from the `start`-th on. Returns where to go on, and the work done.

    `entries` orders each node's entries in the graph, tightest neighbour first.
    """
    graph, reach, fits, work = arrays.graph, arrays.reach, arrays.ground.fits, 0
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
            if not _has_room(arrays, entries, node, element, union):
                fits[node, word] &= ~bit(element)
    return fits.size, work
