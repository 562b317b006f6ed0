"""The numba kernels that fill a mapping's arrays: reach, distances, adjacency lists and owners.

`first` and `linked` are the accelerator's links in compressed sparse rows. With n processing elements, row `e` lists
those that element e has a link to. If any link is one-way, row `n + e` lists those with a link to e. `hops` (all -1)
and `queue` are scratch space for breadth-first search, with n entries each.

An element's *reach* is the set of elements within the hop limit of it, and its *owner* is the running task that holds
it, or 0 for none. In a bitset, element e is in word `e >> 6`.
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
    first_row = row - queue[0]  # 0 to follow the links forwards, or n to follow them backwards
    head = 0
    tail = 1
    hops[queue[0]] = 0
    while head < tail < len(hops) and hops[queue[head]] < limit:
        element = queue[head]
        head += 1
        for link in range(first[first_row + element], first[first_row + element + 1]):
            if hops[linked[link]] < 0:
                hops[linked[link]] = hops[element] + 1
                queue[tail] = linked[link]
                tail += 1
    return tail


@entry_point
def fill_reach(
    first: Ints, linked: Ints, reach: Reach, start: int, stop: int, hops: Ints, queue: Ints, words: Ints
) -> int:
    """Fill the offsets of the rows from `start` to `stop`, and their entries too if `reach` has room allocated.

    Each row is written as a list of elements, and as the non-zero words of a bitset. `words` is scratch space for that
    bitset, and starts at zero. Return the most hops found.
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
            if words[element >> 6]:  # each word is written once, for the first of its elements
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
def fill_hops(reach: Reach, ends: Ints, hops_by_edge: Ints) -> None:
    """Write the hops of each edge. `ends` holds the two elements of each edge in turn."""
    for edge in range(len(hops_by_edge)):
        source = ends[2 * edge]
        target = ends[2 * edge + 1]
        hops_by_edge[edge] = 1 if source == target else hops_to(reach, source, target)


@entry_point
def fill_graph(ends: Ints, traffic: Floats, directed: bool, graph: Graph, scratch: Ints) -> None:
    """Build the task's adjacency lists, merging parallel edges and dropping loops.

    `ends` holds the two nodes of each edge in turn. `scratch` has two entries for each node. It and `graph.first` start
    at zero.
    """
    nodes = len(graph.first) - 1
    for node in ends:
        graph.first[node + 1] += 1
    for node in range(nodes):
        graph.first[node + 1] += graph.first[node]
    # List each edge at both its ends, while `scratch[node]` counts the node's entries so far. An even `end` is a source
    # and an odd one a target, so `end ^ 1` is the other end and `end >> 1` is the edge.
    for end in range(len(ends)):
        entry = graph.first[ends[end]] + scratch[ends[end]]
        scratch[ends[end]] += 1
        graph.other[entry] = ends[end ^ 1]
        graph.side[entry] = end & directed  # 1 for an incoming edge, if directions matter
        graph.traffic[entry] = traffic[end >> 1]
    # Compact the lists in place. Now `scratch[2 * other + side]` is the last entry kept for that neighbour and side.
    # If that entry is in this node's list, the edge is parallel to it.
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
    """Record each element's owner, and remove from `fits` all elements of an owner that can give up none."""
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
