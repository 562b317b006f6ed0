"""Placements that may break the hop limit for a while, at a price: greedy growth, then moves and swaps."""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.instances.mapping.arrays import MappingArrays, Smalls
from layerplan.instances.mapping.bits import edge_hops, holds

EXCESS, STRAIN, BEST = range(3)
ROOT, QUEUED, WORK = range(3)
WORK_PER_NODE, WORK_PER_GROWTH = 300_000, 5_000_000
"""When growth has seen enough elements for one node, and when it pauses."""
MOST_NODES_WATCHED = 1_000
"""A larger draft is too dear to copy after every move that improves it."""
FAR_MOVES = 0.02
"""The share of moves that go anywhere at all, and not next to a neighbour."""


class Draft(NamedTuple):
    at: Ints
    holder: Smalls
    """By element: its node, or -1."""
    taken: Ints
    """By owner."""
    best: Ints
    figures: Floats
    """The EXCESS over the floor; the STRAIN, which is the hops over the limit; the excess of the BEST valid draft."""
    order: Ints
    growth: Ints
    """The ROOT that growth spreads from, how many nodes it has QUEUED in `order`, and its WORK since it paused."""
    table: Smalls
    rng: Rng


def new_draft(arrays: MappingArrays, table: Smalls, rng: Rng) -> Draft:
    ground = arrays.ground
    at, best, order = (np.full(len(ground.kind), -1) for _ in range(3))
    holder, taken = np.full(len(ground.owner), -1, np.int32), np.zeros(len(ground.quota), int)
    return Draft(at, holder, taken, best, np.full(3, np.inf), order, np.zeros(3, int), table, rng)


@inlined
def _edges(arrays: MappingArrays, draft: Draft, node: int, element: int) -> tuple[float, int]:
    """The excess and the strain of a node's edges to placed nodes, were it on this element."""
    graph, reach, excess, strain = arrays.graph, arrays.reach, 0.0, 0
    for entry in range(graph.first[node], graph.first[node + 1]):
        there = draft.at[graph.other[entry]]
        if there >= 0:
            hops = edge_hops(reach, draft.table, element, there, graph.side[entry])
            excess += graph.traffic[entry] * (hops - 1)
            strain += max(0, hops - reach.limit)
    return excess, strain


@inlined
def _settle(arrays: MappingArrays, draft: Draft, node: int, element: int) -> None:
    excess, strain = _edges(arrays, draft, node, element)
    owner = arrays.ground.owner[element]
    draft.at[node], draft.holder[element] = element, node
    draft.taken[owner] += 1
    draft.figures[EXCESS] += excess + arrays.ground.price[owner]
    draft.figures[STRAIN] += strain


@inlined
def _clear(draft: Draft) -> None:
    for node in range(len(draft.at)):
        if draft.at[node] >= 0:
            draft.holder[draft.at[node]] = -1
        draft.at[node] = -1
    draft.taken[:] = 0
    draft.figures[EXCESS] = draft.figures[STRAIN] = 0.0


@inlined
def _keep_if_best(arrays: MappingArrays, draft: Draft) -> None:
    if draft.figures[STRAIN] == 0 and draft.figures[EXCESS] < draft.figures[BEST] * (1 - 1e-9):
        excess = 0.0  # summed anew, since the running total drifts
        for node in range(len(draft.at)):
            element = draft.at[node]
            excess += _edges(arrays, draft, node, element)[0] / 2 + arrays.ground.price[arrays.ground.owner[element]]
        draft.figures[EXCESS] = excess
        if excess < draft.figures[BEST]:
            draft.figures[BEST] = excess
            for node in range(len(draft.at)):
                draft.best[node] = draft.at[node]


@entry_point
def adopt(arrays: MappingArrays, draft: Draft, at: Ints) -> None:
    _clear(draft)
    for node in range(len(at)):
        _settle(arrays, draft, node, at[node])
    _keep_if_best(arrays, draft)


@inlined
def _cheapest(arrays: MappingArrays, draft: Draft, node: int, row: int, noise: float, fine: float) -> int:
    """The best element for a node, give or take `noise`: in a row of the reach, or anywhere if `row` is -1."""
    ground, reach, elements, chosen, least = arrays.ground, arrays.reach, len(draft.holder), -1, np.inf
    start = between(draft.rng, 0, elements) if row < 0 else reach.first[row]
    stop = start + elements if row < 0 else reach.first[row + 1]
    degree, until = arrays.graph.first[node + 1] - arrays.graph.first[node], draft.growth[WORK] + WORK_PER_NODE
    for entry in range(start, stop):
        element = entry % elements if row < 0 else reach.element[entry]
        owner = ground.owner[element]
        spared = draft.taken[owner] < ground.quota[owner]
        draft.growth[WORK] += 2
        if draft.holder[element] < 0 and spared and holds(ground.fits, ground.kind[node], element):
            excess, strain = _edges(arrays, draft, node, element)
            score = excess + ground.price[owner] + fine * strain + noise * uniform(draft.rng)
            if score < least:
                chosen, least = element, score
            draft.growth[WORK] += degree * (1 if len(draft.table) else reach.first[element + 1] - reach.first[element])
            if draft.growth[WORK] > until:
                break
    return chosen


@entry_point
def grow(arrays: MappingArrays, draft: Draft, position: int, noise: float, fine: float) -> int:
    """Place the nodes breadth first from a random one, each beside those placed, going on from the `position`-th.

    Returns how many are placed when it pauses or ends, or -1 if one found no room.
    """
    graph, nodes, growth = arrays.graph, len(draft.at), draft.growth
    if position == 0:
        _clear(draft)
        growth[ROOT], growth[QUEUED] = between(draft.rng, 0, nodes), 0
    growth[WORK] = 0
    while position < nodes and growth[WORK] < WORK_PER_GROWTH:
        if position == growth[QUEUED]:
            while draft.at[growth[ROOT]] != -1:
                growth[ROOT] = (growth[ROOT] + 1) % nodes
            _queue(draft, growth[ROOT])
        node, row, element = draft.order[position], -1, -1
        for entry in range(graph.first[node], graph.first[node + 1]):
            other = graph.other[entry]
            if draft.at[other] >= 0:
                row = draft.at[other] + (1 - graph.side[entry]) * arrays.reach.back
            elif draft.at[other] == -1:
                _queue(draft, other)
        for attempt in range(2):
            if element < 0:
                element = _cheapest(arrays, draft, node, -1 if attempt else row, noise, fine)
        if element < 0:
            return -1
        _settle(arrays, draft, node, element)
        position += 1
    if position == nodes:
        _keep_if_best(arrays, draft)
    return position


@inlined
def _queue(draft: Draft, node: int) -> None:
    draft.at[node], draft.order[draft.growth[QUEUED]] = -2, node
    draft.growth[QUEUED] += 1


@inlined
def _propose(arrays: MappingArrays, draft: Draft, node: int) -> int:
    """An element within reach of one of the node's neighbours, most often a near one."""
    graph, reach, rng = arrays.graph, arrays.reach, draft.rng
    if graph.first[node] < graph.first[node + 1] and not chance(rng, FAR_MOVES):
        entry = between(rng, graph.first[node], graph.first[node + 1])
        row = draft.at[graph.other[entry]] + (1 - graph.side[entry]) * reach.back
        count = reach.first[row + 1] - reach.first[row]
        if count:
            draw = uniform(rng)
            return int(reach.element[reach.first[row] + int(draw * draw * count)])
    return between(rng, 0, len(draft.holder))


@entry_point
def anneal(arrays: MappingArrays, draft: Draft, moves: int, hot: float, cold: float, fine: float) -> None:
    """Try moves and swaps while cooling from `hot` to `cold`. Each hop over the limit costs `fine`."""
    ground, at, holder = arrays.ground, draft.at, draft.holder
    temperature, cooling = hot, (cold / hot) ** (1 / moves) if hot else 0.0
    for _ in range(moves):
        temperature *= cooling
        node = between(draft.rng, 0, len(at))
        here, there = at[node], _propose(arrays, draft, node)
        other, giver, getter = holder[there], ground.owner[there], ground.owner[here]
        if here == there or not holds(ground.fits, ground.kind[node], there):
            continue
        if other >= 0:
            if not holds(ground.fits, ground.kind[other], here):
                continue
        elif giver != getter and draft.taken[giver] >= ground.quota[giver]:
            continue
        before, strain_before = _edges(arrays, draft, node, here)
        if other >= 0:
            at[node] = -1  # so that an edge between the two counts once
            excess, strain = _edges(arrays, draft, other, there)
            before, strain_before = before + excess, strain_before + strain
            after, strain_after = _edges(arrays, draft, other, here)
            at[other] = here
        else:
            after, strain_after = ground.price[giver] - ground.price[getter], 0
        excess, strain = _edges(arrays, draft, node, there)
        excess, strain = after + excess - before, strain_after + strain - strain_before
        rise = excess + fine * strain
        if rise <= 0 or (rise < 12 * temperature and uniform(draft.rng) < math.exp(-rise / temperature)):
            at[node], holder[there], holder[here] = there, node, other
            if other < 0:
                draft.taken[giver] += 1
                draft.taken[getter] -= 1
            draft.figures[EXCESS] += excess
            draft.figures[STRAIN] += strain
            if len(at) <= MOST_NODES_WATCHED:
                _keep_if_best(arrays, draft)
        else:
            at[node] = here
            if other >= 0:
                at[other] = there
    _keep_if_best(arrays, draft)
