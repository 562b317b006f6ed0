"""The kernel of beam search: give the next node an element in every partial placement, and keep the best children.

Children fall into slots by a hash of where their frontier nodes are: those that still have an unplaced neighbour. The
best in each slot survives. Two with the same frontier have much the same future, so this is dynamic programming where
there are slots enough, and a tournament where not.

The reach of a processing element is the set of elements within the hop limit of it. A register is the place in a
partial placement that holds one frontier node's element. An element's owner is the running task that holds it.

Row `e` of `arrays.reach` lists the elements that element `e` can send to, and row `e + reach.back` the elements that
can send to `e`. `graph.side` is 1 for an incoming edge whose direction matters, and otherwise 0.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.sweep import Sweep
from layerplan.heuristics.rng import Rng, between, uniform
from layerplan.instances.mapping.arrays import Int32s, MappingArrays
from layerplan.instances.mapping.bits import bit, count_bits, edge_hops, holds

FRONTIER_HASH, USED_HASH, USED = range(3)
"""The first fields of a partial placement's row: a hash of its frontier, and a hash of the elements that it uses.

From USED on come the bitset of the used elements (64 to a word), then the registers, and then the number of elements
taken from each owner.
"""
SCORE, EXCESS = range(2)
"""A partial placement's SCORE ranks it, and its EXCESS is its cost above one hop an edge."""


class BeamScoring(NamedTuple):
    """What makes one partial placement better than another, besides its cost."""

    gap_weight: float
    """The price of each open element within reach of a placed node: a tight fit must leave few gaps."""
    noise: float
    """The size of the random term that breaks ties."""
    variants: int
    """How many partial placements may share a frontier: a power of two."""
    cutoff: float
    """The excess at which a partial placement can no longer beat the incumbent."""


class Beam(NamedTuple):
    """The partial placements before and after a step, and the history from which a whole one is traced back."""

    rows: Ints
    """[step's parity, slot, field]: the state of each partial placement."""
    scores: Floats
    """[step's parity, slot, SCORE or EXCESS]. An empty slot has an infinite score."""
    parent: Int32s
    """[step, slot]: the slot that this one extends."""
    element: Int32s
    """[step, slot]: the element given to that step's node."""
    usable: Ints
    """The bitset of the elements that fit any node."""
    table: Int32s
    """The hops between all pairs of elements. It is empty for a large accelerator."""
    rng: Rng


def new_beam(arrays: MappingArrays, sweep: Sweep, width: int, table: Int32s, rng: Rng) -> Beam:
    """Allocate a beam of `width` slots, a power of two, that holds only the empty placement."""
    static = arrays.static
    rows = np.zeros((2, width, USED + static.fits.shape[1] + sweep.registers + len(static.quota)), int)
    scores = np.full((2, width, 2), np.inf)
    scores[0, 0] = 0.0
    parent, element = (np.empty((len(sweep.order), width), np.int32) for _ in range(2))
    return Beam(rows, scores, parent, element, np.bitwise_or.reduce(static.fits), table, rng)


@inlined
def _hash(value: int) -> int:
    """Scramble a number's bits, by multiplying with large odd constants."""
    value = (value + 1) * 0x2545F4914F6CDD1D
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return value ^ (value >> 32)


@inlined
def _frontier_without_closed(arrays: MappingArrays, sweep: Sweep, beam: Beam, step: int, slot: int) -> int:
    """Return a slot's frontier hash, less the nodes whose last unplaced neighbour is placed in this step.

    That hash is the XOR of `_hash(node << 20 | element)` over the frontier. Every element's number fits in 20 bits.
    """
    graph = arrays.graph
    node = sweep.order[step]
    rows = beam.rows
    key: int = rows[step & 1, slot, FRONTIER_HASH]
    for entry in range(graph.first[node], graph.first[node + 1]):
        other = graph.other[entry]
        if sweep.last_needed[other] == step:
            key ^= _hash(other << 20 | rows[step & 1, slot, USED + len(beam.usable) + sweep.register[other]])
    return key


@inlined
def _offer_children(
    arrays: MappingArrays, sweep: Sweep, beam: Beam, scoring: BeamScoring, step: int, slot: int, anywhere: int
) -> int:
    """Try the next node's elements for one slot, and return how many were tried.

    A node with no placed neighbour tries `anywhere` elements, from a random one on.
    """
    graph = arrays.graph
    reach = arrays.reach
    static = arrays.static
    rows = beam.rows
    node = sweep.order[step]
    now = step & 1
    width = rows.shape[1]
    elements = len(static.owner)
    first_register = USED + len(beam.usable)
    reach_row = -1  # the candidates around a placed neighbour, if there is one
    unplaced_neighbours = 0
    for entry in range(graph.first[node], graph.first[node + 1]):
        if sweep.step[graph.other[entry]] < step:
            reach_row = (
                rows[now, slot, first_register + sweep.register[graph.other[entry]]]
                + (1 - graph.side[entry]) * reach.back
            )
        elif graph.side[entry] == 0:
            unplaced_neighbours += 1
    start = between(beam.rng, 0, elements) if reach_row < 0 else reach.first[reach_row]
    stop = start + anywhere if reach_row < 0 else reach.first[reach_row + 1]
    frontier = _frontier_without_closed(arrays, sweep, beam, step, slot)
    for candidate in range(start, stop):
        element = candidate % elements if reach_row < 0 else reach.element[candidate]
        if rows[now, slot, USED + (element >> 6)] & bit(element) or not holds(static.fits, static.kind[node], element):
            continue
        owner = static.owner[element]
        added = static.price[owner]
        valid = rows[now, slot, first_register + sweep.registers + owner] < static.quota[owner]
        for entry in range(graph.first[node], graph.first[node + 1]):
            if valid and sweep.step[graph.other[entry]] < step:
                there = rows[now, slot, first_register + sweep.register[graph.other[entry]]]
                hops = edge_hops(reach, beam.table, element, there, graph.side[entry])
                added = added + graph.traffic[entry] * (hops - 1)
                valid = hops <= reach.limit
        if not valid or beam.scores[now, slot, EXCESS] + added >= scoring.cutoff:
            continue
        open_nearby = 0
        for reach_entry in range(reach.first_word[element], reach.first_word[element + 1]):
            open_nearby += count_bits(
                reach.bits[reach_entry]
                & beam.usable[reach.word[reach_entry]]
                & ~rows[now, slot, USED + reach.word[reach_entry]]
            )
        # Each unplaced neighbour that this node sends to needs an open element within reach.
        if open_nearby < unplaced_neighbours:
            continue
        key = frontier ^ _hash(node << 20 | element) if sweep.last_needed[node] > step else frontier
        used_hash = rows[now, slot, USED_HASH] ^ _hash(element)
        # The low bits of `used_hash` spread children with the same frontier over up to `variants` slots.
        child_slot = _hash(key + step + (used_hash & (scoring.variants - 1))) & (width - 1)
        score = (
            beam.scores[now, slot, SCORE] + added + scoring.gap_weight * open_nearby + scoring.noise * uniform(beam.rng)
        )
        if score < beam.scores[1 - now, child_slot, SCORE]:
            beam.scores[1 - now, child_slot, SCORE] = score
            beam.scores[1 - now, child_slot, EXCESS] = beam.scores[now, slot, EXCESS] + added
            beam.parent[step, child_slot] = slot
            beam.element[step, child_slot] = element
            rows[1 - now, child_slot, FRONTIER_HASH] = key
            rows[1 - now, child_slot, USED_HASH] = used_hash
    return int(stop - start)


@entry_point
def extend(
    arrays: MappingArrays, sweep: Sweep, beam: Beam, scoring: BeamScoring, step: int, alive: int
) -> tuple[int, int]:
    """Place the node of this step. Return how many partial placements are alive afterwards, and the work done."""
    rows = beam.rows
    now = step & 1
    width = beam.rows.shape[1]
    tried = 0
    first_register = USED + len(beam.usable)
    # A node with no placed neighbour could go anywhere. The fewer slots are alive, the more elements each one tries.
    anywhere = min(len(arrays.static.owner), 64 + 8 * width // alive)
    for slot in range(width):
        beam.scores[1 - now, slot, SCORE] = beam.scores[1 - now, slot, EXCESS] = np.inf
    for slot in range(width):
        if beam.scores[now, slot, SCORE] < np.inf:
            tried += _offer_children(arrays, sweep, beam, scoring, step, slot, anywhere)
    survivors = 0
    for slot in range(width):
        if beam.scores[1 - now, slot, SCORE] < np.inf:
            parent = beam.parent[step, slot]
            element = beam.element[step, slot]
            for field in range(USED, rows.shape[2]):
                rows[1 - now, slot, field] = rows[now, parent, field]
            rows[1 - now, slot, USED + (element >> 6)] |= bit(element)
            rows[1 - now, slot, first_register + sweep.register[sweep.order[step]]] = element
            rows[1 - now, slot, first_register + sweep.registers + arrays.static.owner[element]] += 1
            survivors += 1
    return survivors, tried + width // 4 + survivors * (rows.shape[2] // 8)
