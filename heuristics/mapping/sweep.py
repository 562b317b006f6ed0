"""The node order of beam search. It keeps the frontier small: the placed nodes that have an unplaced neighbour.

A partial placement keeps the processing element of each frontier node in a *register*, which is reused once the node
has left the frontier.
"""

import random
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from layerplan.core.vectors import Ints, ints
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.time_slicing import interruptible

MOST_COMPARED = 48
"""How many candidates are compared for the next node. A larger value may narrow the frontier, in more time."""


class Sweep(NamedTuple):
    """An order in which to place the nodes, with the register that holds each one's element while it matters."""

    order: Ints
    """By step: the node that it places."""
    step: Ints
    """By node: its position in the order."""
    register: Ints
    """By node: where a partial placement keeps its element while it is on the frontier."""
    last_needed: Ints
    """By node: the step after which it leaves the frontier."""
    registers: int
    """The number of registers, which is the size of the widest frontier."""


def plan_sweep(compiled: CompiledMapping, rng: random.Random) -> Sweep:
    """Order the nodes greedily with random tie-breaks, and allocate their registers."""
    first = compiled.arrays.graph.first.tolist()
    other = compiled.arrays.graph.other.tolist()
    budget = compiled.budget
    neighbours = [list(dict.fromkeys(other[start:stop])) for start, stop in interruptible(pairwise(first), budget)]
    order = list(interruptible(_order(neighbours, rng), budget))
    step = {node: position for position, node in enumerate(order)}
    last_needed = [
        max(step[member] for member in (node, *near)) for node, near in interruptible(enumerate(neighbours), budget)
    ]
    register = {}
    unused = list[int]()
    registers = 0
    for node in interruptible(order, budget):
        if unused:
            register[node] = unused.pop()
        else:
            register[node] = registers
            registers += 1
        unused += [register[member] for member in (node, *neighbours[node]) if last_needed[member] == step[node]]
    nodes = range(len(order))
    return Sweep(
        ints(order),
        ints([step[member] for member in nodes]),
        ints([register[member] for member in nodes]),
        ints(last_needed),
        registers,
    )


def _depths(neighbours: list[list[int]], root: int) -> dict[int, int]:
    """Return each reachable node's distance from `root`, in breadth-first order, so that the last is a farthest."""
    depth = {root: 0}
    queue = [root]
    for node in queue:
        for near in neighbours[node]:
            if near not in depth:
                depth[near] = depth[node] + 1
                queue.append(near)
    return depth


def _order(neighbours: list[list[int]], rng: random.Random) -> Iterator[int]:
    """Yield the nodes of each connected component from a far end, taking next whichever widens the frontier least."""

    def rank(node: int) -> tuple[int, int, int, float]:
        """Prefer the least growth of the frontier, then the most placed neighbours, then the least depth."""
        closed = sum(near in placed and unplaced[near] == 1 for near in neighbours[node])
        opened = 1 if unplaced[node] > 0 else 0
        return opened - closed, unplaced[node] - len(neighbours[node]), depth[node], rng.random()

    unplaced = list(map(len, neighbours))  # by node: how many of its neighbours are not placed
    placed = set[int]()
    for seed in rng.sample(range(len(neighbours)), len(neighbours)):
        if seed in placed:
            continue
        candidates = [next(reversed(_depths(neighbours, seed)))]
        depth = _depths(neighbours, candidates[0])
        while candidates:
            node = min(candidates[:MOST_COMPARED], key=rank)
            candidates.remove(node)
            placed.add(node)
            yield node
            for near in neighbours[node]:
                if near not in placed and unplaced[near] == len(neighbours[near]):  # its first placed neighbour
                    candidates.append(near)
                unplaced[near] -= 1
