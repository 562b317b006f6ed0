"""A complete search for placements, each cheaper than the last: refinement, learnt blame, and restarts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import accessor, entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping import domains as doms
from layerplan.heuristics.mapping.domains import (
    HIGH,
    LOW,
    PLACED,
    SIZE,
    TOP,
    UNTOUCHED,
    WORK,
    Domains,
    bitset_of,
    domains_in,
    row_of,
    split,
)
from layerplan.heuristics.rng import Rng, between, uniform
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.bits import count_bits, lowest_bit

PAUSED, FOUND, EXHAUSTED, CRAMPED = range(4)
NEW, AFRESH, ONWARDS = range(3)
"""Where a search starts: in new memory, at the root with the blame that it has learnt, or where it paused."""
DEPTH, FAILED, FAILURES, RESTARTS, PATIENCE, DEEPEST, RETREATS = range(7)
NODE, ELEMENT, MARK = range(3)
FIRST_PATIENCE = 40
"""Failures before the first restart."""
FAILURES_PER_RETREAT = 12
ENOUGH_CANDIDATES = 32
DENSE_DEGREE = 5
MOST_NODES_COMPARED = 1_000
MOST_FIRST_WORDS = 2**20
"""Of the stack and of the trail. A large task needs far less than its worst case, so its memory grows on demand."""


class Taste(NamedTuple):
    """Which element to try first for a node."""

    liking: NDArray[np.float32]
    """[node, column], as a particle has it. If it is empty, room for the node's neighbours counts instead."""
    column: Ints
    """By element."""
    thrift: float
    """The weight of what an element would cost, in units of the mean traffic."""


THRIFTY = Taste(np.empty((0, 0), np.float32), np.empty(0, int), 1.0)


class Tree(NamedTuple):
    domains: Domains
    state: Ints
    path: Ints
    """By depth: the NODE, its ELEMENT, and the trail's MARK before they were joined."""
    excess: Floats
    """By depth: the cost so far, over the floor. The last entry is the ceiling that a placement must stay below."""
    at: Ints
    blame: Ints
    """By node: its degree, plus the failures that it took part in."""
    breadth: Ints
    """By kind: how many elements fit."""
    detour: Floats
    """Scratch, by element."""
    rng: Rng


def new_memory(arrays: MappingArrays) -> Ints:
    """For a tree, whose trail is the second half. One array is far quicker to make and pass than twelve."""
    ground = arrays.ground
    nodes = len(ground.kind)
    fixed = 13 * nodes + len(ground.fits) + 3 * len(ground.owner) + len(ground.quota) + 32
    growing = min(24 * nodes * (ground.fits.shape[1] + 9), MOST_FIRST_WORDS)
    return np.empty(2 * (fixed + growing), int)


def doubled(memory: Ints) -> Ints:
    """The same tree, with twice the room in each half."""
    larger = np.empty((2, len(memory)), int)
    larger[:, : len(memory) // 2] = memory.reshape(2, -1)
    return larger.ravel()


def placement_in(arrays: MappingArrays, memory: Ints) -> Ints:
    return memory[: len(arrays.ground.kind)].copy()


@accessor
def _tree_in(arrays: MappingArrays, memory: Ints, rng: Rng) -> Tree:
    nodes = len(arrays.ground.kind)
    memory, trail = split(memory, len(memory) // 2)
    at, memory = split(memory, nodes)
    state, memory = split(memory, 7)
    path, memory = split(memory, 3 * nodes)
    excess, memory = split(memory, nodes + 2)
    blame, memory = split(memory, nodes)
    breadth, memory = split(memory, len(arrays.ground.fits))
    detour, memory = split(memory, len(arrays.ground.owner))
    domains, steps = domains_in(arrays, memory, trail), path.reshape(nodes, 3)
    return Tree(domains, state, steps, excess.view(np.float64), at, blame, breadth, detour.view(np.float64), rng)


@inlined
def _is_dense(arrays: MappingArrays) -> bool:
    """Such a task is no network: it fails near the root, where speed and well-linked elements are what counts."""
    return bool(arrays.graph.first[-1] > DENSE_DEGREE * len(arrays.ground.kind))


@inlined
def _begin(arrays: MappingArrays, tree: Tree) -> None:
    doms.open_all(arrays, tree.domains)
    tree.state[:] = 0
    tree.state[PATIENCE], tree.excess[0] = FIRST_PATIENCE, 0.0
    for kind in range(len(tree.breadth)):
        tree.breadth[kind] = 0
        for word in range(tree.domains.words):
            tree.breadth[kind] += count_bits(arrays.ground.fits[kind, word])
    for node in range(len(tree.at)):
        tree.blame[node] = max(tree.blame[node], 1 + arrays.graph.first[node + 1] - arrays.graph.first[node])


@inlined
def _choose_node(arrays: MappingArrays, tree: Tree) -> int:
    """The one with the fewest elements for its blame. Those beside placed nodes go first, as a rule."""
    domains, chosen, least, its_blame = tree.domains, -1, 1, 0
    everyone = not doms.frontier_size(domains) or (tree.state[RESTARTS] > 0 and len(tree.at) <= MOST_NODES_COMPARED)
    count = len(tree.at) if everyone else doms.frontier_size(domains)
    domains.tally[WORK] += count
    for position in range(count):
        node = position if everyone else doms.frontier_node(domains, position)
        size = domains.store[row_of(domains, node) + SIZE]
        if size != PLACED:
            if size == UNTOUCHED:
                size = 16 * tree.breadth[arrays.ground.kind[node]]
            elif size == 1:
                return node
            if size * its_blame < least * tree.blame[node]:
                chosen, least, its_blame = node, size, tree.blame[node]
    return chosen


@inlined
def _price_detours(arrays: MappingArrays, tree: Tree, node: int) -> bool:
    """Fill `detour` for the elements within reach of all the node's placed neighbours. Returns whether it has any."""
    graph, reach, priced = arrays.graph, arrays.reach, False
    for entry in range(graph.first[node], graph.first[node + 1]):
        if tree.domains.store[row_of(tree.domains, graph.other[entry]) + SIZE] == PLACED:
            row = tree.at[graph.other[entry]] + (1 - graph.side[entry]) * reach.back
            for near in range(reach.first[row], reach.first[row + 1]):
                so_far = tree.detour[reach.element[near]] if priced else 0.0
                tree.detour[reach.element[near]] = so_far + graph.traffic[entry] * (reach.hops[near] - 1)
            tree.domains.tally[WORK] += reach.first[row + 1] - reach.first[row]
            priced = True
    return priced


@inlined
def _room(arrays: MappingArrays, domains: Domains, element: int) -> int:
    """How many open elements are within its reach."""
    reach, room = arrays.reach, 0
    for slot in range(reach.first_word[element], reach.first_word[element + 1]):
        room += count_bits(reach.bits[slot] & domains.store[reach.word[slot]])
    return room


@inlined
def _choose_element(arrays: MappingArrays, tree: Tree, taste: Taste, node: int, unit: float) -> tuple[int, float]:
    """The most promising element and the excess that it adds, or -1 if none stays below the ceiling."""
    domains, ground, store, row = tree.domains, arrays.ground, tree.domains.store, row_of(tree.domains, node)
    bitset, untouched, guided = bitset_of(domains, node), store[row + SIZE] == UNTOUCHED, len(taste.liking) > 0
    low, span = (0, domains.words) if untouched else (store[row + LOW], store[row + HIGH] - store[row + LOW])
    allowance = tree.excess[-1] - tree.excess[tree.state[DEPTH]]
    priced = arrays.reach.limit > 1 and _price_detours(arrays, tree, node)
    # Restarts take turns: seek room, ignore it, and hug what is taken, which is what a tight fit needs.
    roominess, noise = (1.0, 0.02) if _is_dense(arrays) else (1.0 - tree.state[RESTARTS] % 3, 0.1)
    chosen, its_excess, least, seen, word = -1, 0.0, np.inf, 0, between(tree.rng, low, low + span)
    for _ in range(span):
        word = word + 1 if word + 1 < low + span else low
        bits = ground.fits[ground.kind[node], word] & store[word] if untouched else store[bitset + word]
        while bits:
            element = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            seen += 1
            excess = ground.price[ground.owner[element]] + (tree.detour[element] if priced else 0.0)
            if excess < allowance:
                score = taste.thrift * excess / unit
                if guided:
                    score -= taste.liking[node, taste.column[element]]
                elif score - 0.75 < least:
                    room = _room(arrays, domains, element)
                    score += noise * uniform(tree.rng) - 0.75 * roominess * room / (room + 12)
                if score < least:
                    chosen, its_excess, least = element, excess, score
        if seen >= ENOUGH_CANDIDATES and chosen >= 0 and its_excess == 0 and not guided:
            break
    domains.tally[WORK] += 6 * seen + span + 60
    return chosen, its_excess


@inlined
def _restart(tree: Tree) -> None:
    """Only what was ruled out at the root stays. Patience grows without end, which keeps the search complete."""
    state = tree.state
    doms.undo(tree.domains, tree.path[0, MARK])
    state[DEPTH] = state[FAILED] = state[FAILURES] = state[DEEPEST] = 0
    state[RESTARTS] += 1
    state[PATIENCE] += 1 + state[PATIENCE] // 16


@inlined
def _retreat(tree: Tree) -> None:
    """Take back the last few nodes, and more of them the longer no new depth is reached.

    A long network gets stuck at its growing end, where a restart would throw away all that is sound behind it.
    """
    state = tree.state
    state[RETREATS] = 1 if state[DEPTH] > state[DEEPEST] else state[RETREATS] + 1
    state[DEEPEST] = max(state[DEEPEST], state[DEPTH])
    ruler = state[RETREATS] & -state[RETREATS]  # 1, 2, 1, 4, 1, 2, 1, 8...
    state[DEPTH] = max(0, state[DEPTH] - between(tree.rng, 2, 8 + 4 * ruler))
    doms.undo(tree.domains, tree.path[state[DEPTH], MARK])
    state[FAILED] = 0


@entry_point
def explore(
    arrays: MappingArrays, memory: Ints, rng: Rng, taste: Taste, unit: float, start: int, ceiling: float, until: int
) -> tuple[int, int, float]:
    """Search until a placement with an excess under `ceiling` is FOUND, the tree is EXHAUSTED, or the work is `until`.

    Returns which it was, the work done in this memory so far, and the excess of what was found.
    """
    tree = _tree_in(arrays, memory, rng)
    if start == NEW:
        tree.blame[:] = tree.domains.union[:] = tree.domains.waiting[:] = tree.domains.tally[:] = 0
    if start != ONWARDS:
        _begin(arrays, tree)
    tree.excess[-1] = ceiling
    return _search(arrays, tree, taste, unit, until), tree.domains.tally[WORK], tree.excess[-2]


@inlined
def _search(arrays: MappingArrays, tree: Tree, taste: Taste, unit: float, until: int) -> int:
    domains, state, path = tree.domains, tree.state, tree.path
    while domains.tally[WORK] < until:
        if not doms.has_room(domains, 2):
            return CRAMPED
        depth = state[DEPTH]
        if state[FAILED]:
            if depth == 0:
                return EXHAUSTED
            state[FAILURES] += 1
            if state[FAILURES] > state[PATIENCE] and depth > 1:
                _restart(tree)
                continue
            wandering = state[RESTARTS] % 2 == 0 and not _is_dense(arrays)
            if wandering and state[FAILURES] % FAILURES_PER_RETREAT == 0 and depth > 1:
                _retreat(tree)
                continue
            state[DEPTH] = depth = depth - 1
            doms.undo(domains, path[depth, MARK])
            consistent = doms.forbid(arrays, domains, path[depth, NODE], path[depth, ELEMENT])
        elif depth == len(tree.at):
            state[FAILED] = 1
            return FOUND
        else:
            node = _choose_node(arrays, tree)
            element, excess = _choose_element(arrays, tree, taste, node, unit)
            if element < 0:
                state[FAILED] = 1
                tree.blame[node] += 1
                continue
            path[depth, NODE], path[depth, ELEMENT], path[depth, MARK] = node, element, domains.tally[TOP]
            state[DEPTH], tree.at[node], tree.excess[depth + 1] = depth + 1, element, tree.excess[depth] + excess
            consistent = doms.place(arrays, domains, node, element, tree.blame)
        # Most tasks are placed in one descent, which deep refinement would only slow down.
        widest = min(4 + 4 * state[RESTARTS], 8 if _is_dense(arrays) else 64)
        state[FAILED] = not doms.refine(arrays, domains, widest, tree.blame, consistent)
    return PAUSED
