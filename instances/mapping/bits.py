"""Bitset operations and hop counts, for use inside numba kernels.

The reach of a processing element is the set of elements within the hop limit of it.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import Int32s, Reach


def _count(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _lowest(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


count_bits = intrinsic(_count)
lowest_bit = intrinsic(_lowest)


@inlined
def bit(element: int) -> int:
    """Return the element's mask within its word, which is word `element >> 6`."""
    return 1 << (element & 63)


@inlined
def holds(bitsets: Ints, row: int, element: int) -> bool:
    """Return whether the bitset in this row contains the element."""
    return bool(bitsets[row, element >> 6] & bit(element))


@inlined
def hops_to(reach: Reach, row: int, element: int) -> int:
    """Return the hops to an element in a row of `reach`, or one more than the limit if it is out of reach."""
    for entry in range(reach.first[row], reach.first[row + 1]):
        if reach.element[entry] == element:
            return int(reach.hops[entry])
    return reach.limit + 1


@inlined
def edge_hops(reach: Reach, table: Int32s, element: int, there: int, side: int) -> int:
    """Return the hops of an edge from `element` to `there`, or the other way if `side` is 1.

    `table` holds all distances. If it is empty, they are looked up in `reach`.
    """
    if not len(table):
        return hops_to(reach, element + side * reach.back, there)
    return int(table[element, there] if reach.back and not side else table[there, element])
