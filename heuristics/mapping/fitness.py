"""The fitness of a relaxed particle: how far it is from being a placement, and what it is expected to cost.

A particle is a matrix that gives each node's probability of being on each processing element of a region of the
accelerator.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerplan.core.budget import Budget
from layerplan.core.jit.decorators import entry_point
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.region import Region
from layerplan.instances.mapping.bits import lowest_bit
from layerplan.instances.mapping.time_slicing import NO_LIMIT, interruptible

PAIRS_PER_CALL = 20_000_000
"""The pairs of elements visited between two looks at the clock."""


@entry_point
def _overlaps(matrix: NDArray[Any], ends: Ints, rings: Ints, sums: Floats) -> None:
    """Add to `sums[edge, k]` the probability, in the matrix's units squared, that the edge takes k + 1 hops.

    `matrix` is [node, column], with a column for each element, and `ends[edge]` holds the edge's two nodes.
    `rings[k, column]` is a bitset, 64 to a word, of the columns that are k + 1 hops from `column`.
    """
    for edge in range(len(ends)):
        for column in range(matrix.shape[1]):
            if matrix[ends[edge, 0], column]:
                for ring in range(len(rings)):
                    reached = 0
                    for word in range(rings.shape[2]):
                        bits = rings[ring, column, word]
                        while bits:
                            reached += matrix[ends[edge, 1], 64 * word + lowest_bit(bits)]
                            bits &= bits - 1
                    sums[edge, ring] += reached * matrix[ends[edge, 0], column]


def violation_and_cost(
    region: Region, matrix: NDArray[Any], full: float, budget: Budget = NO_LIMIT
) -> tuple[float, float]:
    """Return a particle's violation and its expected cost.

    `matrix / full` holds the probabilities. The violation is the expected number of edges whose nodes are not on
    different elements within the hop limit, plus how far each element's expected number of nodes exceeds 1. Such an
    edge costs one hop more than the limit.
    """
    sums = np.zeros((len(region.ends), len(region.rings)))
    edges_per_call = 1 + PAIRS_PER_CALL // matrix.shape[1] ** 2
    for edge in interruptible(range(0, len(sums), edges_per_call), budget, batch=1):
        _overlaps(matrix, region.ends[edge : edge + edges_per_call], region.rings, sums[edge : edge + edges_per_call])
    probabilities = sums / full**2
    load = matrix.sum(axis=0) / full
    missed = 1 - probabilities.sum(axis=1)
    hops = (probabilities * np.arange(1, len(region.rings) + 1)).sum(axis=1) + missed * (region.arrays.reach.limit + 1)
    return float(missed.sum() + np.maximum(load - 1, 0).sum()), float(region.traffic @ hops + region.price @ load)
