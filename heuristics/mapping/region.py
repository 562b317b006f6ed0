"""The elements that a swarm ranges over. Dense particles over a whole large mesh would not fit in memory.

An element is one processing element of the accelerator. A particle is a matrix that gives each node's probability of
being on each element of the region. Nodes of one *kind* fit the same elements.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints, ints
from layerplan.instances.mapping.arrays import MappingArrays, packed, unpacked
from layerplan.instances.mapping.compiled import CompiledMapping

ELEMENTS_PER_NODE = 2.5
"""The elements in a region for each node of the task.

A larger value makes a placement likelier, and every particle larger.
"""
SPARE_ELEMENTS = 24
"""The elements added to that, so that a small task has some choice too."""


class Region(NamedTuple):
    """A part of the accelerator, whose elements are the columns of each particle."""

    arrays: MappingArrays
    """The mapping's arrays, in which only the region's elements fit any node."""
    column: Ints
    """By element: its column in a particle, or -1."""
    mask: NDArray[np.bool_]
    """[node, column]: whether it fits."""
    rings: Ints
    """[k, column, word]: a bitset, 64 columns to a word, of the columns that are k + 1 hops from `column`."""
    price: Floats
    """By column: the cost of preempting the element."""
    ends: Ints
    """[edge, 2]: the two nodes of each edge. Edges from a node to itself are left out."""
    traffic: Floats
    """By edge in `ends`: its cost per hop."""


def nearby_elements(compiled: CompiledMapping, rng: np.random.Generator) -> Ints:
    """Choose the elements nearest to a random one, until each kind of node has several times what it needs."""
    static = compiled.arrays.static
    chip = compiled.target_graph.chip
    fits = unpacked(static.fits, compiled.target_graph.size)  # [kind, element]
    usable = np.flatnonzero(fits.any(axis=0))
    # Search breadth first, but only up to many times what the region needs, so that a large mesh is not walked whole.
    queue = [int(rng.choice(usable))]
    seen = set(queue)
    for element in queue:
        fresh = sorted((chip.successors[element] | chip.predecessors[element]) - seen)
        queue += fresh
        seen.update(fresh)
        if len(queue) > 50 * len(static.kind) + 1_000:
            break
    # The usable elements, nearest first. Those that the search did not reach come last.
    order = np.concatenate((ints(queue), np.setdiff1d(usable, queue)))
    order = order[fits[:, order].any(axis=0)]
    chosen = np.arange(len(order)) < ELEMENTS_PER_NODE * len(static.kind) + SPARE_ELEMENTS
    for fitting, nodes in zip(fits[:, order], np.bincount(static.kind), strict=True):
        chosen |= fitting & (np.cumsum(fitting) <= ELEMENTS_PER_NODE * nodes)
    elements: Ints = order[chosen]
    return elements


def build_region(compiled: CompiledMapping, elements: Ints) -> Region:
    """Restrict a mapping to these elements, and tabulate the hops between them."""
    graph, reach, static = compiled.arrays
    size = compiled.target_graph.size
    column = np.full(size, -1)
    column[elements] = np.arange(len(elements))
    hops = np.zeros((len(elements), len(elements) + 1), np.uint8)  # column -1 takes what lies outside
    for position, element in enumerate(elements):
        row = slice(reach.first[element], reach.first[element + 1])
        hops[position, column[reach.element[row]]] = np.minimum(reach.hops[row], 255)
    ends = compiled.pattern.ends.reshape(-1, 2)
    is_not_loop = ends[:, 0] != ends[:, 1]
    return Region(
        MappingArrays(graph, reach, static._replace(fits=static.fits & packed(column >= 0))),
        column,
        np.ascontiguousarray(unpacked(static.fits, size)[:, elements][static.kind]),
        np.array([packed(hops[:, :-1] == count + 1) for count in range(max(1, hops[:, :-1].max()))]),
        static.price[static.owner[elements]],
        ends[is_not_loop],
        compiled.pattern.traffic[is_not_loop],
    )
