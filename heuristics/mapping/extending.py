"""One step of the beam: give the next node an element in every partial placement, and keep the best that differ.

Children fall into slots by a hash of their frontier, and the best in each slot survives. Two with the same frontier
have much the same future, so this is dynamic programming where there are slots enough, and a tournament where not.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.sweep import Sweep
from layerplan.heuristics.rng import Rng, between, uniform
from layerplan.instances.mapping.arrays import MappingArrays, Smalls
from layerplan.instances.mapping.bits import bit, count_bits, edge_hops, holds

FRONTIER_HASH, USED_HASH, USED = range(3)
"""A partial placement's row: two hashes, the bitset of used elements, the registers, and each owner's losses."""
SCORE, EXCESS = range(2)


class Leaning(NamedTuple):
    """What makes one partial placement better than another, besides its cost."""

    snugness: float
    """The price of each open element within reach of a placed node: a tight fit must leave few gaps."""
    noise: float
    variants: int
    """How many may share a frontier: a power of two."""
    ceiling: float


class Beam(NamedTuple):
    rows: Ints
    """[step's parity, slot, field]"""
    figures: Floats
    """[step's parity, slot, SCORE or EXCESS]. An empty slot has an infinite score."""
    parent: Smalls
    element: Smalls
    """Both [step, slot]."""
    usable: Ints
    table: Smalls
    rng: Rng


def new_beam(arrays: MappingArrays, sweep: Sweep, width: int, table: Smalls, rng: Rng) -> Beam:
    ground = arrays.ground
    rows = np.zeros((2, width, USED + ground.fits.shape[1] + sweep.registers + len(ground.quota)), int)
    figures = np.full((2, width, 2), np.inf)
    figures[0, 0] = 0.0
    parent, element = (np.empty((len(sweep.order), width), np.int32) for _ in range(2))
    return Beam(rows, figures, parent, element, np.bitwise_or.reduce(ground.fits), table, rng)


@inlined
def _mixed(value: int) -> int:
    value = (value + 1) * 0x2545F4914F6CDD1D
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return value ^ (value >> 32)


@inlined
def _frontier_without_closed(arrays: MappingArrays, sweep: Sweep, beam: Beam, step: int, slot: int) -> int:
    graph, node, rows = arrays.graph, sweep.order[step], beam.rows
    key: int = rows[step & 1, slot, FRONTIER_HASH]
    for entry in range(graph.first[node], graph.first[node + 1]):
        other = graph.other[entry]
        if sweep.last_needed[other] == step:
            key ^= _mixed(other << 20 | rows[step & 1, slot, USED + len(beam.usable) + sweep.register[other]])
    return key


@inlined
def _offer_children(
    arrays: MappingArrays, sweep: Sweep, beam: Beam, leaning: Leaning, step: int, slot: int, anywhere: int
) -> int:
    graph, reach, ground, rows = arrays.graph, arrays.reach, arrays.ground, beam.rows
    node, now, width, elements = sweep.order[step], step & 1, rows.shape[1], len(ground.owner)
    registers = USED + len(beam.usable)
    row, to_come = -1, 0
    for entry in range(graph.first[node], graph.first[node + 1]):
        if sweep.step[graph.other[entry]] < step:
            row = rows[now, slot, registers + sweep.register[graph.other[entry]]] + (1 - graph.side[entry]) * reach.back
        else:
            to_come += graph.side[entry] == 0
    start = between(beam.rng, 0, elements) if row < 0 else reach.first[row]
    stop = start + anywhere if row < 0 else reach.first[row + 1]
    frontier = _frontier_without_closed(arrays, sweep, beam, step, slot)
    for candidate in range(start, stop):
        element = candidate % elements if row < 0 else reach.element[candidate]
        if rows[now, slot, USED + (element >> 6)] & bit(element) or not holds(ground.fits, ground.kind[node], element):
            continue
        owner = ground.owner[element]
        added, valid = ground.price[owner], rows[now, slot, registers + sweep.registers + owner] < ground.quota[owner]
        for entry in range(graph.first[node], graph.first[node + 1]):
            if valid and sweep.step[graph.other[entry]] < step:
                there = rows[now, slot, registers + sweep.register[graph.other[entry]]]
                hops = edge_hops(reach, beam.table, element, there, graph.side[entry])
                added, valid = added + graph.traffic[entry] * (hops - 1), hops <= reach.limit
        if not valid or beam.figures[now, slot, EXCESS] + added >= leaning.ceiling:
            continue
        room = 0
        for word in range(reach.first_word[element], reach.first_word[element + 1]):
            room += count_bits(
                reach.bits[word] & beam.usable[reach.word[word]] & ~rows[now, slot, USED + reach.word[word]]
            )
        if room < to_come:
            continue
        key = frontier ^ _mixed(node << 20 | element) if sweep.last_needed[node] > step else frontier
        used = rows[now, slot, USED_HASH] ^ _mixed(element)
        target = _mixed(key + step + (used & (leaning.variants - 1))) & (width - 1)
        score = beam.figures[now, slot, SCORE] + added + leaning.snugness * room + leaning.noise * uniform(beam.rng)
        if score < beam.figures[1 - now, target, SCORE]:
            beam.figures[1 - now, target, SCORE] = score
            beam.figures[1 - now, target, EXCESS] = beam.figures[now, slot, EXCESS] + added
            beam.parent[step, target], beam.element[step, target] = slot, element
            rows[1 - now, target, FRONTIER_HASH], rows[1 - now, target, USED_HASH] = key, used
    return int(stop - start)


@entry_point
def extend(arrays: MappingArrays, sweep: Sweep, beam: Beam, leaning: Leaning, step: int, alive: int) -> tuple[int, int]:
    """Returns how many partial placements are alive after the step, and how many elements were tried."""
    rows, now, width, tried = beam.rows, step & 1, beam.rows.shape[1], 0
    registers, anywhere = USED + len(beam.usable), min(len(arrays.ground.owner), 64 + 8 * width // alive)
    for slot in range(width):
        beam.figures[1 - now, slot, SCORE] = beam.figures[1 - now, slot, EXCESS] = np.inf
    for slot in range(width):
        if beam.figures[now, slot, SCORE] < np.inf:
            tried += _offer_children(arrays, sweep, beam, leaning, step, slot, anywhere)
    alive = 0
    for slot in range(width):
        if beam.figures[1 - now, slot, SCORE] < np.inf:
            parent, element = beam.parent[step, slot], beam.element[step, slot]
            for field in range(USED, rows.shape[2]):
                rows[1 - now, slot, field] = rows[now, parent, field]
            rows[1 - now, slot, USED + (element >> 6)] |= bit(element)
            rows[1 - now, slot, registers + sweep.register[sweep.order[step]]] = element
            rows[1 - now, slot, registers + sweep.registers + arrays.ground.owner[element]] += 1
            alive += 1
    return alive, tried + width // 4 + alive * (rows.shape[2] // 8)
