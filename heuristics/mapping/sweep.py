"""An order of the nodes that keeps the frontier small: the placed nodes that still have an unplaced neighbour."""

import random
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from layerplan.core.vectors import Ints, ints
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.time_slicing import paced

MOST_COMPARED = 48


class Sweep(NamedTuple):
    order: Ints
    step: Ints
    """By node: its position in the order."""
    register: Ints
    """By node: where a partial placement keeps its element while it is on the frontier."""
    last_needed: Ints
    """By node: the step after which it leaves the frontier."""
    registers: int


def plan_sweep(compiled: CompiledMapping, rng: random.Random) -> Sweep:
    first, other, budget = compiled.arrays.graph.first.tolist(), compiled.arrays.graph.other.tolist(), compiled.budget
    neighbours = [list(dict.fromkeys(other[start:stop])) for start, stop in paced(pairwise(first), budget)]
    order = list(paced(_order(neighbours, rng), budget))
    step = {node: position for position, node in enumerate(order)}
    last_needed = [max(step[x] for x in (node, *near)) for node, near in paced(enumerate(neighbours), budget)]
    register, unused, registers = {}, list[int](), 0
    for node in paced(order, budget):
        register[node], registers = (unused.pop(), registers) if unused else (registers, registers + 1)
        unused += [register[x] for x in (node, *neighbours[node]) if last_needed[x] == step[node]]
    nodes = range(len(order))
    return Sweep(
        ints(order), ints([step[x] for x in nodes]), ints([register[x] for x in nodes]), ints(last_needed), registers
    )


def _depths(neighbours: list[list[int]], root: int) -> dict[int, int]:
    depth, queue = {root: 0}, [root]
    for node in queue:
        for near in neighbours[node]:
            if near not in depth:
                depth[near] = depth[node] + 1
                queue.append(near)
    return depth


def _order(neighbours: list[list[int]], rng: random.Random) -> Iterator[int]:
    """Each connected part from one of its far ends, taking next the node that widens the frontier least."""

    def rank(node: int) -> tuple[int, int, int, float]:
        closed = sum(near in placed and unplaced[near] == 1 for near in neighbours[node])
        return (unplaced[node] > 0) - closed, unplaced[node] - len(neighbours[node]), depth[node], rng.random()

    unplaced, placed = list(map(len, neighbours)), set[int]()
    for seed in rng.sample(range(len(neighbours)), len(neighbours)):
        if seed in placed:
            continue
        candidates = [next(reversed(_depths(neighbours, seed)))]
        depth = _depths(neighbours, candidates[0])
        while candidates:
            candidates.remove(node := min(candidates[:MOST_COMPARED], key=rank))
            placed.add(node)
            yield node
            for near in neighbours[node]:
                if near not in placed and unplaced[near] == len(neighbours[near]):
                    candidates.append(near)
                unplaced[near] -= 1
