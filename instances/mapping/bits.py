"""Bitsets and distances inside kernels."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import Reach, Smalls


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
    """The element's bit within its word, which is word `element >> 6`."""
    return 1 << (element & 63)


@inlined
def holds(bitsets: Ints, row: int, element: int) -> bool:
    return bool(bitsets[row, element >> 6] & bit(element))


@inlined
def hops_to(reach: Reach, row: int, element: int) -> int:
    """One more than the limit, if the element is out of reach."""
    for entry in range(reach.first[row], reach.first[row + 1]):
        if reach.element[entry] == element:
            return int(reach.hops[entry])
    return reach.limit + 1


@inlined
def edge_hops(reach: Reach, table: Smalls, element: int, there: int, side: int) -> int:
    """For an edge that leaves `element` for `there`, or arrives from it if `side` is 1. The table may be empty."""
    if not len(table):
        return hops_to(reach, element + side * reach.back, there)
    return int(table[element, there] if reach.back and not side else table[there, element])
