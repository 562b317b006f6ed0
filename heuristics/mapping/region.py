"""The elements that a swarm ranges over. Dense particles over a whole large mesh would not fit in memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints, ints
from layerplan.instances.mapping.arrays import MappingArrays, packed, unpacked
from layerplan.instances.mapping.compiled import CompiledMapping

ELEMENTS_PER_NODE = 2.5
SPARE_ELEMENTS = 24


class Region(NamedTuple):
    arrays: MappingArrays
    """With only the region's elements left fitting."""
    column: Ints
    """By element: its column in a particle, or -1."""
    mask: NDArray[np.bool_]
    """[node, column]: whether it fits."""
    rings: Ints
    """[k, column, word]: a bitmask of the columns k + 1 hops away."""
    price: Floats
    ends: Ints
    """[edge, 2], less the edges from a node to itself."""
    traffic: Floats


def nearby_elements(compiled: CompiledMapping, rng: np.random.Generator) -> Ints:
    """Those nearest to a random one, until each kind of node has several times as many as it needs."""
    ground, chip = compiled.arrays.ground, compiled.fabric.chip
    fits = unpacked(ground.fits, compiled.fabric.size)
    usable = np.flatnonzero(fits.any(axis=0))
    queue = [int(rng.choice(usable))]
    seen = set(queue)
    for element in queue:
        queue += (fresh := sorted((chip.successors[element] | chip.predecessors[element]) - seen))
        seen.update(fresh)
        if len(queue) > 50 * len(ground.kind) + 1_000:
            break
    order = np.concatenate((ints(queue), np.setdiff1d(usable, queue)))
    order = order[fits[:, order].any(axis=0)]
    chosen = np.arange(len(order)) < ELEMENTS_PER_NODE * len(ground.kind) + SPARE_ELEMENTS
    for fitting, nodes in zip(fits[:, order], np.bincount(ground.kind), strict=True):
        chosen |= fitting & (np.cumsum(fitting) <= ELEMENTS_PER_NODE * nodes)
    elements: Ints = order[chosen]
    return elements


def build_region(compiled: CompiledMapping, elements: Ints) -> Region:
    (graph, reach, ground), size = compiled.arrays, compiled.fabric.size
    column = np.full(size, -1)
    column[elements] = np.arange(len(elements))
    hops = np.zeros((len(elements), len(elements) + 1), np.uint8)  # the last column takes what lies outside
    for position, element in enumerate(elements):
        row = slice(reach.first[element], reach.first[element + 1])
        hops[position, column[reach.element[row]]] = np.minimum(reach.hops[row], 255)
    ends = compiled.shape.ends.reshape(-1, 2)
    proper = ends[:, 0] != ends[:, 1]
    return Region(
        MappingArrays(graph, reach, ground._replace(fits=ground.fits & packed(column >= 0))),
        column,
        np.ascontiguousarray(unpacked(ground.fits, size)[:, elements][ground.kind]),
        np.array([packed(hops[:, :-1] == count + 1) for count in range(max(1, hops[:, :-1].max()))]),
        ground.price[ground.owner[elements]],
        ends[proper],
        compiled.shape.traffic[proper],
    )
