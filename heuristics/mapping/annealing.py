"""Kernels that map nodes to an accelerator's elements by randomised greedy construction and simulated annealing.

A working placement may break the hop limit for a while. Its violation is the number of hops over the limit, summed over
the edges, and each such hop costs the penalty weight. Its excess is its cost above the base cost of one hop per edge.

An element's owner is the running task that holds it. Taking the element preempts that task, at the owner's price.

The reach of a processing element is the set of elements within the hop limit of it. Row `e` of `arrays.reach` lists the
elements that element `e` can send to, and row `e + reach.back` the elements that can send to `e`. `graph.side` is 1 for
an incoming edge whose direction matters, and otherwise 0.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.instances.mapping.arrays import Int32s, MappingArrays
from layerplan.instances.mapping.bits import edge_hops, holds

EXCESS, VIOLATION, BEST = range(3)
"""The positions in `WorkingPlacement.totals`."""
ROOT, QUEUED, WORK = range(3)
"""The positions in `WorkingPlacement.progress`."""
WORK_PER_NODE = 300_000
"""The work after which construction settles for the best element that it has seen for a node.

Work is a rough count of the array entries read. It stands in for time, since a kernel does not read the clock.
"""
WORK_PER_CALL = 5_000_000
"""The work after which construction pauses, so that the caller can look at the clock."""
MOST_NODES_WATCHED = 1_000
"""Up to this many nodes, each accepted move is checked for a new best placement.

A larger placement is too slow to copy that often.
"""
MOST_RISE = 12
"""A move that adds more than this many times the temperature is rejected without drawing a random number."""
FAR_MOVES = 0.02
"""The fraction of moves that send a node to any element, and not to one within reach of a neighbour.

A larger value diversifies the search, but most such moves are rejected.
"""


class WorkingPlacement(NamedTuple):
    """A placement under construction or local search, with running totals and the best valid one so far."""

    element_of: Ints
    """By node: its element, or -1 if it has none, or -2 if it is queued for construction."""
    node_on: Int32s
    """By element: its node, or -1."""
    taken: Ints
    """By owner: how many of its elements are in use."""
    best: Ints
    """By node: its element in the best valid placement so far."""
    totals: Floats
    """The EXCESS, the VIOLATION, and the excess of the BEST valid placement, which `best` holds."""
    order: Ints
    """The nodes in the order in which construction places them."""
    progress: Ints
    """The ROOT that construction spreads from, the nodes QUEUED in `order`, and its WORK since it paused."""
    table: Int32s
    """The hops between all pairs of elements. It is empty for a large accelerator."""
    rng: Rng


def new_working_placement(arrays: MappingArrays, table: Int32s, rng: Rng) -> WorkingPlacement:
    """Allocate a working placement in which no node is placed."""
    static = arrays.static
    element_of, best, order = (np.full(len(static.kind), -1) for _ in range(3))
    node_on = np.full(len(static.owner), -1, np.int32)
    taken = np.zeros(len(static.quota), int)
    return WorkingPlacement(element_of, node_on, taken, best, np.full(3, np.inf), order, np.zeros(3, int), table, rng)


@inlined
def _edge_costs(arrays: MappingArrays, working: WorkingPlacement, node: int, element: int) -> tuple[float, int]:
    """Return the excess and the violation of a node's edges to placed nodes, were it on this element."""
    graph = arrays.graph
    reach = arrays.reach
    excess = 0.0
    violation = 0
    for entry in range(graph.first[node], graph.first[node + 1]):
        there = working.element_of[graph.other[entry]]
        if there >= 0:
            hops = edge_hops(reach, working.table, element, there, graph.side[entry])
            excess += graph.traffic[entry] * (hops - 1)
            violation += max(0, hops - reach.limit)
    return excess, violation


@inlined
def _place(arrays: MappingArrays, working: WorkingPlacement, node: int, element: int) -> None:
    """Put an unplaced node on a free element, and update the totals."""
    excess, violation = _edge_costs(arrays, working, node, element)
    owner = arrays.static.owner[element]
    working.element_of[node] = element
    working.node_on[element] = node
    working.taken[owner] += 1
    working.totals[EXCESS] += excess + arrays.static.price[owner]
    working.totals[VIOLATION] += violation


@inlined
def _clear(working: WorkingPlacement) -> None:
    """Remove every node from the working placement. The best placement so far is kept."""
    for node in range(len(working.element_of)):
        if working.element_of[node] >= 0:
            working.node_on[working.element_of[node]] = -1
        working.element_of[node] = -1
    working.taken[:] = 0
    working.totals[EXCESS] = working.totals[VIOLATION] = 0.0


@inlined
def _keep_if_best(arrays: MappingArrays, working: WorkingPlacement) -> None:
    """Save the working placement if it is valid and the cheapest so far."""
    if working.totals[VIOLATION] == 0 and working.totals[EXCESS] < working.totals[BEST] * (1 - 1e-9):
        excess = 0.0  # summed anew, since the running total drifts
        for node in range(len(working.element_of)):
            element = working.element_of[node]
            # Each edge is seen from both its ends, so it counts half each time.
            excess += (
                _edge_costs(arrays, working, node, element)[0] / 2 + arrays.static.price[arrays.static.owner[element]]
            )
        working.totals[EXCESS] = excess
        if excess < working.totals[BEST]:
            working.totals[BEST] = excess
            for node in range(len(working.element_of)):
                working.best[node] = working.element_of[node]


@entry_point
def load_placement(arrays: MappingArrays, working: WorkingPlacement, element_of: Ints) -> None:
    """Replace the working placement by a complete one, which gives each node's element."""
    _clear(working)
    for node in range(len(element_of)):
        _place(arrays, working, node, element_of[node])
    _keep_if_best(arrays, working)


@inlined
def _cheapest(
    arrays: MappingArrays, working: WorkingPlacement, node: int, row: int, noise: float, penalty_weight: float
) -> int:
    """Return the cheapest free element for a node, or -1 if there is none.

    The candidates are those in `row` of `arrays.reach`, which lists the elements within the hop limit of one element.
    For row -1 they are all elements. Each candidate's cost gets a random term of up to `noise`.
    """
    static = arrays.static
    reach = arrays.reach
    elements = len(working.node_on)
    chosen = -1
    least = np.inf
    start = between(working.rng, 0, elements) if row < 0 else reach.first[row]
    stop = start + elements if row < 0 else reach.first[row + 1]
    degree = arrays.graph.first[node + 1] - arrays.graph.first[node]
    until = working.progress[WORK] + WORK_PER_NODE
    for entry in range(start, stop):
        element = entry % elements if row < 0 else reach.element[entry]
        owner = static.owner[element]
        may_take = working.taken[owner] < static.quota[owner]
        working.progress[WORK] += 2
        if working.node_on[element] < 0 and may_take and holds(static.fits, static.kind[node], element):
            excess, violation = _edge_costs(arrays, working, node, element)
            score = excess + static.price[owner] + penalty_weight * violation + noise * uniform(working.rng)
            if score < least:
                chosen = element
                least = score
            working.progress[WORK] += degree * (
                1 if len(working.table) else reach.first[element + 1] - reach.first[element]
            )
            if working.progress[WORK] > until:
                break
    return chosen


@entry_point
def construct(
    arrays: MappingArrays, working: WorkingPlacement, position: int, noise: float, penalty_weight: float
) -> int:
    """Place the nodes greedily, breadth first from a random one, going on from `position` in `working.order`.

    Return how many are placed when it pauses or ends, or -1 if one found no free element.
    """
    graph = arrays.graph
    nodes = len(working.element_of)
    progress = working.progress
    if position == 0:
        _clear(working)
        progress[ROOT] = between(working.rng, 0, nodes)
        progress[QUEUED] = 0
    progress[WORK] = 0
    while position < nodes and progress[WORK] < WORK_PER_CALL:
        if position == progress[QUEUED]:
            while working.element_of[progress[ROOT]] != -1:
                progress[ROOT] = (progress[ROOT] + 1) % nodes
            _queue(working, progress[ROOT])
        node = working.order[position]
        row = -1  # the row of `reach` around a placed neighbour, if there is one
        element = -1
        for entry in range(graph.first[node], graph.first[node + 1]):
            other = graph.other[entry]
            if working.element_of[other] >= 0:
                row = working.element_of[other] + (1 - graph.side[entry]) * arrays.reach.back
            elif working.element_of[other] == -1:
                _queue(working, other)
        for attempt in range(2):  # first within reach of a placed neighbour, then anywhere
            if element < 0:
                element = _cheapest(arrays, working, node, -1 if attempt else row, noise, penalty_weight)
        if element < 0:
            return -1
        _place(arrays, working, node, element)
        position += 1
    if position == nodes:
        _keep_if_best(arrays, working)
    return position


@inlined
def _queue(working: WorkingPlacement, node: int) -> None:
    """Append a node to the breadth-first queue of nodes that construction has yet to place."""
    working.element_of[node] = -2
    working.order[working.progress[QUEUED]] = node
    working.progress[QUEUED] += 1


@inlined
def _propose(arrays: MappingArrays, working: WorkingPlacement, node: int) -> int:
    """Draw an element within reach of one of the node's neighbours, most often a near one."""
    graph = arrays.graph
    reach = arrays.reach
    rng = working.rng
    if graph.first[node] < graph.first[node + 1] and not chance(rng, FAR_MOVES):
        entry = between(rng, graph.first[node], graph.first[node + 1])
        row = working.element_of[graph.other[entry]] + (1 - graph.side[entry]) * reach.back
        count = reach.first[row + 1] - reach.first[row]
        if count:
            draw = uniform(rng)  # squaring it favours the start of the row, where the nearest elements are
            return int(reach.element[reach.first[row] + int(draw * draw * count)])
    return between(rng, 0, len(working.node_on))


@entry_point
def anneal(
    arrays: MappingArrays,
    working: WorkingPlacement,
    moves: int,
    start_temperature: float,
    end_temperature: float,
    penalty_weight: float,
) -> None:
    """Try this many moves and swaps while cooling geometrically. A temperature of zero gives plain descent."""
    static = arrays.static
    element_of = working.element_of
    node_on = working.node_on
    temperature = start_temperature
    cooling = (end_temperature / start_temperature) ** (1 / moves) if start_temperature else 0.0
    for _ in range(moves):
        temperature *= cooling
        # Propose moving a node to an element, or swapping it with the node that is there.
        node = between(working.rng, 0, len(element_of))
        here = element_of[node]
        there = _propose(arrays, working, node)
        other = node_on[there]
        new_owner = static.owner[there]
        old_owner = static.owner[here]
        if here == there or not holds(static.fits, static.kind[node], there):
            continue
        if other >= 0:
            if not holds(static.fits, static.kind[other], here):
                continue
        elif new_owner != old_owner and working.taken[new_owner] >= static.quota[new_owner]:
            continue
        # Work out the change in excess and in violation.
        excess_before, violation_before = _edge_costs(arrays, working, node, here)
        if other >= 0:
            element_of[node] = -1  # so that an edge between the two counts once
            excess, violation = _edge_costs(arrays, working, other, there)
            excess_before += excess
            violation_before += violation
            excess_after, violation_after = _edge_costs(arrays, working, other, here)
            element_of[other] = here
        else:
            excess_after = static.price[new_owner] - static.price[old_owner]
            violation_after = 0
        excess, violation = _edge_costs(arrays, working, node, there)
        added_excess = excess_after + excess - excess_before
        added_violation = violation_after + violation - violation_before
        # Accept it by the Metropolis rule, or undo it.
        rise = added_excess + penalty_weight * added_violation
        if rise <= 0 or (rise < MOST_RISE * temperature and uniform(working.rng) < math.exp(-rise / temperature)):
            element_of[node] = there
            node_on[there] = node
            node_on[here] = other
            if other < 0:
                working.taken[new_owner] += 1
                working.taken[old_owner] -= 1
            working.totals[EXCESS] += added_excess
            working.totals[VIOLATION] += added_violation
            if len(element_of) <= MOST_NODES_WATCHED:
                _keep_if_best(arrays, working)
        else:
            element_of[node] = here
            if other >= 0:
                element_of[other] = there
    _keep_if_best(arrays, working)
