"""A stronger refinement, done once at the root: a node's neighbours need different elements within its reach."""

from layerplan.instances.compiled import entry_point, inlined
from layerplan.instances.mapping.arrays import Arrays
from layerplan.instances.mapping.bits import bit, count_bits, lowest_bit
from layerplan.instances.vectors import Ints


@inlined
def _has_room(arrays: Arrays, entries: Ints, node: int, element: int, union: Ints) -> bool:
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
def sift(arrays: Arrays, entries: Ints, start: int, stop: int, union: Ints) -> int:
    """Sift these nodes' rows of `fits`, which has one per node. Returns how many elements were struck.

    `entries` orders each node's entries in the graph, tightest neighbour first.
    """
    fits, struck = arrays.ground.fits, 0
    for node in range(start, stop):
        for word in range(fits.shape[1]):
            bits = fits[node, word]
            while bits:
                element = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                if not _has_room(arrays, entries, node, element, union):
                    fits[node, word] &= ~bit(element)
                    struck += 1
    return struck
