"""A cost that no placement can beat."""

import numpy as np

from layerplan.core.errors import OutOfTimeError
from layerplan.formulations.mapping.cycles import Neighbours, neighbours_of, odd_cycle_excess
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.filling import capacity


def lower_bound(compiled: CompiledMapping) -> float:
    """One hop an edge, the second hops that the task's shape forces, and the preemptions that its size forces."""
    return compiled.shape.floor + _forced_hops(compiled) + _forced_preemption(compiled)


def _forced_hops(compiled: CompiledMapping) -> float:
    if compiled.arrays.reach.limit == 1:
        return 0.0
    try:
        neighbours = neighbours_of(compiled)
        if not compiled.fabric.is_bipartite:
            return _crowding_excess(compiled, neighbours)
        cycles_alone = odd_cycle_excess([dict(row) for row in neighbours], compiled.budget)
        crowding = _crowding_excess(compiled, neighbours)
        return max(cycles_alone, crowding and crowding + odd_cycle_excess(neighbours, compiled.budget))
    except OutOfTimeError:
        return 0.0


def _crowding_excess(compiled: CompiledMapping, neighbours: Neighbours) -> float:
    """A node with more neighbours than any element has links has some of them two hops away. Its edges are used up."""
    links = int(np.diff(compiled.fabric.reach(1).first).max()) * (2 if compiled.fabric.directed else 1)
    excess = 0.0
    for node, row in enumerate(neighbours):
        if len(row) > links:
            excess += sum(sorted(row.values())[: len(row) - links])
            for other in row:
                del neighbours[other][node]
            row.clear()
    return excess


def _forced_preemption(compiled: CompiledMapping) -> float:
    ground = compiled.arrays.ground
    if len(ground.quota) == 1:
        return 0.0
    capacity(ground, usable := np.zeros(len(ground.quota), int))
    prices = np.sort(np.repeat(ground.price, np.minimum(usable, ground.quota)))
    return float(prices[: len(ground.kind)].sum())
