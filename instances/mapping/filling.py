"""The numba kernels that fill a mapping's arrays: reach, distances, adjacency lists and owners.

`first` and `linked` are the accelerator's links in compressed sparse rows. `hops` (all -1) and `queue` are scratch
space for breadth-first search.

The reach of a processing element is the set of elements within the hop limit of it.
"""

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.mapping.arrays import Graph, Int32s, Reach, StaticDomains
from layerplan.instances.mapping.bits import bit, count_bits, hops_to


@kernel
def _breadth_first(first: Ints, linked: Ints, row: int, limit: int, hops: Ints, queue: Ints) -> int:
    """Search breadth first from a row's element, and return how many elements are in `queue`.

    The caller sets their `hops` back to -1.
    """
    queue[0] = row % len(hops)
    side = row - queue[0]
    head = 0
    tail = 1
    hops[queue[0]] = 0
    while head < tail < len(hops) and hops[queue[head]] < limit:
        element = queue[head]
        head += 1
        for link in range(first[side + element], first[side + element + 1]):
            if hops[linked[link]] < 0:
                hops[linked[link]] = hops[element] + 1
                queue[tail] = linked[link]
                tail += 1
    return tail


@entry_point
def fill_reach(
    first: Ints, linked: Ints, reach: Reach, start: int, stop: int, hops: Ints, queue: Ints, words: Ints
) -> int:
    """Count the rows from `start` to `stop`, and write them too if `reach` has entries allocated.

    Return the most hops found.
    """
    writing = len(reach.element) > 0
    entry = reach.first[start]
    slot = reach.first_word[start]
    farthest = 1
    for row in range(start, stop):
        found = _breadth_first(first, linked, row, reach.limit, hops, queue)
        hops[queue[0]] = -1
        for position in range(1, found):
            words[queue[position] >> 6] |= bit(queue[position])
        for position in range(1, found):
            element = queue[position]
            if writing:
                reach.element[entry] = element
                reach.hops[entry] = hops[element]
            if words[element >> 6]:
                if writing:
                    reach.word[slot] = element >> 6
                    reach.bits[slot] = words[element >> 6]
                words[element >> 6] = 0
                slot += 1
            farthest = max(farthest, hops[element])
            hops[element] = -1
            entry += 1
        reach.first[row + 1] = entry
        reach.first_word[row + 1] = slot
    return farthest


@entry_point
def fill_distances(first: Ints, linked: Ints, table: Int32s, start: int, stop: int, hops: Ints, queue: Ints) -> None:
    """Write the hops from each element in `start` to `stop` to all that it can reach."""
    for source in range(start, stop):
        for position in range(_breadth_first(first, linked, source, len(hops), hops, queue)):
            table[source, queue[position]] = hops[queue[position]]
            hops[queue[position]] = -1


@entry_point
def fill_hops(reach: Reach, ends: Ints, hops: Ints) -> None:
    """Write the hops of each edge. `ends` holds the two elements of each edge in turn."""
    for edge in range(len(hops)):
        source = ends[2 * edge]
        target = ends[2 * edge + 1]
        hops[edge] = 1 if source == target else hops_to(reach, source, target)


@entry_point
def fill_graph(ends: Ints, traffic: Floats, directed: bool, graph: Graph, scratch: Ints) -> None:
    """Build the task's adjacency lists, merging parallel edges and dropping loops.

    `ends` holds the two nodes of each edge in turn. `graph.first` and `scratch`, two a node, start at zero.
    """
    nodes = len(graph.first) - 1
    for node in ends:
        graph.first[node + 1] += 1
    for node in range(nodes):
        graph.first[node + 1] += graph.first[node]
    for end in range(len(ends)):
        entry = graph.first[ends[end]] + scratch[ends[end]]
        scratch[ends[end]] += 1
        graph.other[entry] = ends[end ^ 1]
        graph.side[entry] = end & directed
        graph.traffic[entry] = traffic[end >> 1]
    scratch[:] = -1
    kept = 0
    for node in range(nodes):
        start = graph.first[node]
        graph.first[node] = kept
        for entry in range(start, graph.first[node + 1]):
            other = graph.other[entry]
            side = graph.side[entry]
            if scratch[2 * other + side] >= graph.first[node]:
                graph.traffic[scratch[2 * other + side]] += graph.traffic[entry]
            elif other != node:
                graph.other[kept] = other
                graph.side[kept] = side
                graph.traffic[kept] = graph.traffic[entry]
                scratch[2 * other + side] = kept
                kept += 1
    graph.first[nodes] = kept


@entry_point
def fill_owners(static: StaticDomains) -> None:
    """Record each element's owner, and remove from `fits` those that their owner cannot give up."""
    for owner in range(1, len(static.quota)):
        for position in range(static.first_held[owner], static.first_held[owner + 1]):
            element = static.held[position]
            static.owner[element] = owner
            if static.quota[owner] <= 0:
                for kind in range(len(static.fits)):
                    static.fits[kind, element >> 6] &= ~bit(element)


@entry_point
def capacity(static: StaticDomains, counts: Ints) -> int:
    """Return how many elements the task could have at once.

    `counts` starts at zero, and receives the number of usable elements of each owner.
    """
    for element in range(len(static.owner)):
        usable = 0
        for kind in range(len(static.fits)):
            usable |= static.fits[kind, element >> 6]
        counts[static.owner[element]] += count_bits(usable & bit(element))
    total = 0
    for owner in range(len(counts)):
        total += min(counts[owner], static.quota[owner])
    return total
