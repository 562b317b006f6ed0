"""A mapping problem at one hop limit, as arrays. Sets of elements are bitsets, 64 elements to a word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints

Smalls = NDArray[np.int32]


class Graph(NamedTuple):
    """The task. Each edge is listed at both its ends, and edges that always take the same hops are merged."""

    first: Ints
    """Where each node's entries start."""
    other: Ints
    side: Ints
    """1 if the edge comes in and its direction matters, and else 0."""
    traffic: Floats


class Reach(NamedTuple):
    """The other elements within the hop limit. Row `e` goes out of element e, and row `e + back` comes into it."""

    first: Ints
    element: Smalls
    """Nearest first."""
    hops: Smalls
    first_word: Ints
    word: Smalls
    bits: Ints
    """Each row again, as the words of its bitset that are not empty."""
    back: int
    """0 if every link is two-way."""
    limit: int
    """The most hops in any row."""


class Ground(NamedTuple):
    """Where nodes may go, and at what price. Owner 0 stands for nobody."""

    kind: Ints
    """By node: its row of `fits`."""
    fits: Ints
    """[kind, word]: the elements that support it, are cool enough, and are free or may be taken."""
    owner: Smalls
    quota: Ints
    price: Floats
    first_held: Ints
    held: Ints
    """The elements of each owner."""


class MappingArrays(NamedTuple):
    graph: Graph
    reach: Reach
    ground: Ground


def packed(members: NDArray[np.bool_]) -> Ints:
    """Bitsets from a flag per element, along the last axis."""
    padded = np.zeros((*members.shape[:-1], -(-members.shape[-1] // 64) * 64), dtype=np.bool_)
    padded[..., : members.shape[-1]] = members
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpacked(bitsets: Ints, elements: int) -> NDArray[np.bool_]:
    return np.unpackbits(bitsets.view(np.uint8), axis=-1, count=elements, bitorder="little").view(np.bool_)


def sizes_of(bitsets: Ints) -> Ints:
    """How many elements each holds. NumPy would count the bits of a signed word's absolute value."""
    sizes: Ints = np.bitwise_count(bitsets.view(np.uint64)).sum(axis=-1, dtype=np.int64)
    return sizes
