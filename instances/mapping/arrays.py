"""A mapping problem at one hop limit, as arrays.

Each *node* of the task's graph is placed on one processing *element* of the accelerator. A *hop* is one link of the
path between two elements. Nodes of one *kind* have the same needs, and so fit the same elements.

Sets of elements are bitsets, in which element e is bit `e % 64` of word `e // 64`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints

Int32s = NDArray[np.int32]


class Graph(NamedTuple):
    """The task's edges as adjacency lists, in compressed sparse rows.

    Each edge has an entry at both its ends. Parallel edges, which always take the same hops, are merged.
    """

    first: Ints
    """Where each node's entries start."""
    other: Ints
    """By entry: the node at the edge's other end."""
    side: Ints
    """By entry: 1 if the edge comes in and its direction matters, and else 0."""
    traffic: Floats
    """By entry: the edge's cost per hop."""


class Reach(NamedTuple):
    """For each element, the others within the hop limit, in compressed sparse rows.

    Row `e` lists the elements that element e can send to, and row `e + back` the elements that can send to e. Each row
    is stored twice: as a list, and as a sparse bitset, which leaves out the words that are zero.
    """

    first: Ints
    """By row: where its entries start in `element` and `hops`."""
    element: Int32s
    """By entry: an element within reach. Each row lists the nearest first."""
    hops: Int32s
    """By entry: the hops to that element."""
    first_word: Ints
    """By row: where its entries start in `word` and `bits`."""
    word: Int32s
    """By entry of the sparse bitset: which word of a whole bitset it is."""
    bits: Ints
    """By entry of the sparse bitset: that word's value."""
    back: int
    """The offset of the incoming rows, which is 0 if every link is two-way."""
    limit: int
    """The most hops in any row."""


class StaticDomains(NamedTuple):
    """The elements that each node may take before any search, and the price of preempting each.

    An element's owner is the running task that holds it, counted from 1. Owner 0 stands for nobody.
    """

    kind: Ints
    """By node: its row of `fits`."""
    fits: Ints
    """[kind, word]: the elements that support the kind, are cool enough, and are free or may be taken."""
    owner: Int32s
    """By element: its owner."""
    quota: Ints
    """By owner: how many elements may be taken from it."""
    price: Floats
    """By owner: the cost of each element taken."""
    first_held: Ints
    """By owner: where its elements start in `held`."""
    held: Ints
    """The elements of each owner in turn."""


class MappingArrays(NamedTuple):
    """Everything that a kernel needs to know about a mapping problem at one hop limit."""

    graph: Graph
    reach: Reach
    static: StaticDomains


def packed(members: NDArray[np.bool_]) -> Ints:
    """Pack a flag per element, along the last axis, into bitsets."""
    padded = np.zeros((*members.shape[:-1], -(-members.shape[-1] // 64) * 64), dtype=np.bool_)
    padded[..., : members.shape[-1]] = members
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpacked(bitsets: Ints, elements: int) -> NDArray[np.bool_]:
    """Expand bitsets into a flag per element, along the last axis."""
    return np.unpackbits(bitsets.view(np.uint8), axis=-1, count=elements, bitorder="little").view(np.bool_)


_SET_BITS = np.array([byte.bit_count() for byte in range(256)], np.uint8)
"""How many bits are set in each byte. NumPy's own `bitwise_count` needs NumPy 2."""


def sizes_of(bitsets: Ints) -> Ints:
    """Count the elements in each bitset."""
    sizes: Ints = _SET_BITS[bitsets.view(np.uint8)].sum(axis=-1, dtype=np.int64)
    return sizes
