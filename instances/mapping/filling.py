"""The kernels that fill the array form."""

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.mapping.arrays import Graph, Ground, Reach, Smalls
from layerplan.instances.mapping.bits import bit, count_bits, hops_to


@kernel
def _spread(first: Ints, linked: Ints, row: int, limit: int, hops: Ints, queue: Ints) -> int:
    """Breadth-first from a row's element. Returns how many are in `queue`. The caller sets their `hops` back to -1."""
    queue[0] = row % len(hops)
    side, head, tail = row - queue[0], 0, 1
    hops[queue[0]] = 0
    while head < tail < len(hops) and hops[queue[head]] < limit:
        element = queue[head]
        head += 1
        for link in range(first[side + element], first[side + element + 1]):
            if hops[linked[link]] < 0:
                hops[linked[link]], queue[tail] = hops[element] + 1, linked[link]
                tail += 1
    return tail


@entry_point
def fill_reach(
    first: Ints, linked: Ints, reach: Reach, start: int, stop: int, hops: Ints, queue: Ints, words: Ints
) -> int:
    """Count the next rows, and write them too if `reach` has room. Returns the most hops found."""
    writing, entry, slot, farthest = len(reach.element) > 0, reach.first[start], reach.first_word[start], 1
    for row in range(start, stop):
        found = _spread(first, linked, row, reach.limit, hops, queue)
        hops[queue[0]] = -1
        for position in range(1, found):
            words[queue[position] >> 6] |= bit(queue[position])
        for position in range(1, found):
            element = queue[position]
            if writing:
                reach.element[entry], reach.hops[entry] = element, hops[element]
            if words[element >> 6]:
                if writing:
                    reach.word[slot], reach.bits[slot] = element >> 6, words[element >> 6]
                words[element >> 6] = 0
                slot += 1
            farthest, hops[element] = max(farthest, hops[element]), -1
            entry += 1
        reach.first[row + 1], reach.first_word[row + 1] = entry, slot
    return farthest


@entry_point
def fill_distances(first: Ints, linked: Ints, table: Smalls, start: int, stop: int, hops: Ints, queue: Ints) -> None:
    for source in range(start, stop):
        for position in range(_spread(first, linked, source, len(hops), hops, queue)):
            table[source, queue[position]], hops[queue[position]] = hops[queue[position]], -1


@entry_point
def fill_hops(reach: Reach, ends: Ints, hops: Ints) -> None:
    """`ends` holds the two elements of each edge in turn."""
    for edge in range(len(hops)):
        source, target = ends[2 * edge], ends[2 * edge + 1]
        hops[edge] = 1 if source == target else hops_to(reach, source, target)


@entry_point
def fill_graph(ends: Ints, traffic: Floats, directed: bool, graph: Graph, scratch: Ints) -> None:
    """`ends` holds the two nodes of each edge in turn. `graph.first` and `scratch`, two a node, start at zero."""
    nodes = len(graph.first) - 1
    for node in ends:
        graph.first[node + 1] += 1
    for node in range(nodes):
        graph.first[node + 1] += graph.first[node]
    for end in range(len(ends)):
        entry = graph.first[ends[end]] + scratch[ends[end]]
        scratch[ends[end]] += 1
        graph.other[entry], graph.side[entry], graph.traffic[entry] = ends[end ^ 1], end & directed, traffic[end >> 1]
    scratch[:] = -1
    kept = 0
    for node in range(nodes):
        start, graph.first[node] = graph.first[node], kept
        for entry in range(start, graph.first[node + 1]):
            other, side = graph.other[entry], graph.side[entry]
            if scratch[2 * other + side] >= graph.first[node]:
                graph.traffic[scratch[2 * other + side]] += graph.traffic[entry]
            elif other != node:
                graph.other[kept], graph.side[kept], graph.traffic[kept] = other, side, graph.traffic[entry]
                scratch[2 * other + side] = kept
                kept += 1
    graph.first[nodes] = kept


@entry_point
def fill_owners(ground: Ground) -> None:
    """Note each element's owner, and strike from `fits` those that their owner cannot give up."""
    for owner in range(1, len(ground.quota)):
        for position in range(ground.first_held[owner], ground.first_held[owner + 1]):
            element = ground.held[position]
            ground.owner[element] = owner
            if ground.quota[owner] <= 0:
                for kind in range(len(ground.fits)):
                    ground.fits[kind, element >> 6] &= ~bit(element)


@entry_point
def capacity(ground: Ground, counts: Ints) -> int:
    """How many elements the task could have at once. `counts`, zeros by owner, gets the usable elements."""
    for element in range(len(ground.owner)):
        usable = 0
        for kind in range(len(ground.fits)):
            usable |= ground.fits[kind, element >> 6]
        counts[ground.owner[element]] += count_bits(usable & bit(element))
    total = 0
    for owner in range(len(counts)):
        total += min(counts[owner], ground.quota[owner])
    return total
