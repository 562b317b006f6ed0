"""A cost that no placement can beat."""

import numpy as np

from layerplan.formulations.bounds.mapping.cycles import Neighbours, neighbours_of, odd_cycle_excess
from layerplan.instances.mapping.filling import capacity
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.site import Site


def lower_bound(site: Site) -> float:
    """One hop an edge, the second hops that the task's shape forces, and the preemptions that its size forces."""
    return site.shape.floor + _forced_hops(site) + _forced_preemption(site)


def _forced_hops(site: Site) -> float:
    if site.arrays.reach.limit == 1:
        return 0.0
    try:
        neighbours = neighbours_of(site)
        if not site.fabric.is_bipartite:
            return _crowding_excess(site, neighbours)
        cycles_alone = odd_cycle_excess([dict(row) for row in neighbours], site.budget)
        crowding = _crowding_excess(site, neighbours)
        return max(cycles_alone, crowding and crowding + odd_cycle_excess(neighbours, site.budget))
    except OutOfTimeError:
        return 0.0


def _crowding_excess(site: Site, neighbours: Neighbours) -> float:
    """A node with more neighbours than any element has links has some of them two hops away. Its edges are used up."""
    links = int(np.diff(site.fabric.reach(1).first).max()) * (2 if site.fabric.directed else 1)
    excess = 0.0
    for node, row in enumerate(neighbours):
        if len(row) > links:
            excess += sum(sorted(row.values())[: len(row) - links])
            for other in row:
                del neighbours[other][node]
            row.clear()
    return excess


def _forced_preemption(site: Site) -> float:
    ground = site.arrays.ground
    if len(ground.quota) == 1:
        return 0.0
    capacity(ground, usable := np.zeros(len(ground.quota), int))
    prices = np.sort(np.repeat(ground.price, np.minimum(usable, ground.quota)))
    return float(prices[: len(ground.kind)].sum())
