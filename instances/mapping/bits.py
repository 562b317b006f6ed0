"""Bitset operations and hop counts, for use inside numba kernels.

The reach of a processing element is the set of elements within the hop limit of it. In a `Reach`, row `e` lists the
elements that e can send to, and row `e + back` those that can send to e. If every link is two-way, `back` is 0.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import Int32s, Reach


def _count(_: Any, word: Any) -> Any:
    """Define the intrinsic that counts a word's set bits, as its signature and a function that emits LLVM code."""
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _lowest(_: Any, word: Any) -> Any:
    """Define the intrinsic that gives the position of a word's lowest set bit, or 64 if none is set."""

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

    `table[a, b]` is the hops from a to b, and is symmetric if `reach.back` is 0. If the table is empty, the hops are
    looked up in `reach`.
    """
    if not len(table):
        return hops_to(reach, element + side * reach.back, there)
    return int(table[element, there] if reach.back and not side else table[there, element])
