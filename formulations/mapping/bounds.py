"""A combinatorial lower bound on the cost of any placement, from degrees, odd cycles and forced preemptions.

A placement costs each edge's traffic times the hops (links) of its path, plus a price for each element that it takes
from a running task.
"""

import numpy as np

from layerplan.core.errors import OutOfTimeError
from layerplan.formulations.mapping.cycles import Neighbours, neighbours_of, odd_cycle_excess
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.filling import capacity


def lower_bound(compiled: CompiledMapping) -> float:
    """Add up one hop for each edge, the second hops that the task's shape forces, and the unavoidable preemptions."""
    return compiled.pattern.base_cost + _forced_hops(compiled) + _forced_preemption(compiled)


def _forced_hops(compiled: CompiledMapping) -> float:
    """Bound the cost of second hops, from nodes with too many neighbours and from odd cycles."""
    if compiled.arrays.reach.limit == 1:
        return 0.0
    try:
        neighbours = neighbours_of(compiled)
        if not compiled.target_graph.is_bipartite:
            return _crowding_excess(compiled, neighbours)
        cycles_alone = odd_cycle_excess([dict(row) for row in neighbours], compiled.budget)
        crowding = _crowding_excess(compiled, neighbours)
        if not crowding:
            return cycles_alone
        return max(cycles_alone, crowding + odd_cycle_excess(neighbours, compiled.budget))
    except OutOfTimeError:
        return 0.0


def _crowding_excess(compiled: CompiledMapping, neighbours: Neighbours) -> float:
    """Charge a second hop for the neighbours that a node has beyond the most links of any element.

    Such a node's edges are removed from `neighbours`, so that no hop counts twice.
    """
    # A row of `reach(1)` lists one element's links. With one-way links, it has one row for each direction.
    links = int(np.diff(compiled.target_graph.reach(1).first).max()) * (2 if compiled.target_graph.directed else 1)
    excess = 0.0
    for node, row in enumerate(neighbours):
        if len(row) > links:
            excess += sum(sorted(row.values())[: len(row) - links])
            for other in row:
                del neighbours[other][node]
            row.clear()
    return excess


def _forced_preemption(compiled: CompiledMapping) -> float:
    """Price the cheapest elements that would be enough for all the nodes, wherever they lie."""
    # `quota` (the most elements to take), `price` and `usable` are by owner: 0 for the free elements, then each
    # running task.
    static = compiled.arrays.static
    if len(static.quota) == 1:  # nothing is running
        return 0.0
    usable = np.zeros(len(static.quota), int)
    capacity(static, usable)  # fills `usable` with the number of each owner's elements that suit some node
    prices = np.sort(np.repeat(static.price, np.minimum(usable, static.quota)))
    return float(prices[: len(compiled.pattern.names)].sum())
