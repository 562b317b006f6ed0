"""The kernel of the complete search: backtracking with Ullmann refinement, dom/wdeg ordering and restarts.

It is branch and bound on the excess, which is the cost above the base cost of one hop an edge. `domains.py` keeps the
elements that each node may still take.

The reach of a processing element is the set of elements within the hop limit of it. dom/wdeg branches on the node with
the fewest elements, relative to its degree and its past failures. The trail is the log of changes that backtracking
undoes, and the frontier is the unplaced nodes whose elements have been narrowed. Work counts operations on words, and
stands in for time.

A set of elements is a bitset, 64 to a word. Nodes of one *kind* fit the same elements. An element's *owner* is the
running task that holds it, and taking the element costs the owner's price. Row `e` of `arrays.reach` lists the elements
that element `e` can send to, and row `e + reach.back` the elements that can send to `e`. `graph.side` is 1 for an
incoming edge whose direction matters, and otherwise 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import entry_point, inlined, pasted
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

PAUSED, FOUND, EXHAUSTED, OUT_OF_MEMORY = range(4)
"""Why the kernel returned. After OUT_OF_MEMORY the caller enlarges the memory, and resumes."""
NEW, FROM_ROOT, RESUME = range(3)
"""Where a search starts: in new memory, at the root with the weights that it has learnt, or where it paused."""
DEPTH, FAILED, FAILURES, RESTARTS, FAILURE_LIMIT, DEEPEST, PARTIAL_RESTARTS = range(7)
"""The positions in `BacktrackingTree.state`.

DEPTH counts the placed nodes, and FAILED is 1 if the next step has to backtrack. FAILURES counts since the last
restart, which comes when they pass FAILURE_LIMIT. DEEPEST is the greatest depth of a partial restart since then, and
PARTIAL_RESTARTS counts the partial restarts since DEEPEST last grew.
"""
NODE, ELEMENT, MARK = range(3)
"""The columns of `BacktrackingTree.path`."""
FIRST_FAILURE_LIMIT = 40
"""The failures before the first restart. A smaller value favours finding a placement, and more favours a proof."""
FAILURES_PER_PARTIAL_RESTART = 12
"""The failures between two partial restarts. A smaller value leaves a dead end sooner."""
ENOUGH_CANDIDATES = 32
"""How many elements are compared before one that adds no cost is accepted. A larger value is slower and choosier."""
OPENNESS_BONUS = 0.75
"""The most that open elements nearby count for, in units of the mean traffic.

A larger value spreads a placement out.
"""
HALF_BONUS_ELEMENTS = 12
"""The number of open elements nearby that earns half of that bonus."""
UNTOUCHED_FACTOR = 16
"""How many times larger a domain counts if nothing has narrowed it. A larger value keeps the search at the frontier."""
DENSE_DEGREE = 5
"""The mean degree above which a task is searched as a dense graph, and not as a network."""
MOST_NODES_COMPARED = 1_000
"""Up to this many nodes, dom/wdeg compares all of them after a restart, and not only the frontier."""
MOST_FIRST_WORDS = 2**20
"""The most words first given to the stack and to the trail. Beyond that, memory grows on demand."""


class ValueOrdering(NamedTuple):
    """The value ordering: which element to try first for a node."""

    preference: NDArray[np.float32]
    """[node, column]: a particle's probabilities. If it is empty, the free elements nearby count instead."""
    column: Ints
    """By element: its column in `preference`."""
    cost_weight: float
    """The weight of what an element would cost, in units of the mean traffic."""


CHEAPEST_FIRST = ValueOrdering(np.empty((0, 0), np.float32), np.empty(0, int), 1.0)
"""The ordering without a particle to follow, which tries the cheapest elements first."""


class BacktrackingTree(NamedTuple):
    """The state of a backtracking search, as views into one array."""

    domains: Domains
    state: Ints
    """The search's counters, such as its DEPTH and its RESTARTS."""
    path: Ints
    """[depth, column]: the NODE, its ELEMENT, and the MARK, which is the trail's top before the node was placed."""
    excess: Floats
    """By depth: the excess so far. Entry -2 is a whole placement's, and entry -1 the cutoff that it must stay below."""
    element_of: Ints
    """By node: its element, which is valid only while the node is placed."""
    weights: Ints
    """By node: its dom/wdeg weight, which is its degree plus the failures that it took part in."""
    kind_size: Ints
    """By kind: how many elements fit."""
    detour: Floats
    """By element: scratch for what the edges to placed neighbours would add there."""
    rng: Rng


def new_memory(arrays: MappingArrays) -> Ints:
    """Allocate the one array that holds a search's whole state. The trail is its second half."""
    static = arrays.static
    nodes = len(static.kind)
    # `fixed` is enough for the arrays that `_tree_in` and `domains_in` cut out. `growing` is a first guess at the stack
    # of bitsets.
    fixed = 13 * nodes + len(static.fits) + 3 * len(static.owner) + len(static.quota) + 32
    growing = min(24 * nodes * (static.fits.shape[1] + 9), MOST_FIRST_WORDS)
    return np.empty(2 * (fixed + growing), int)


def doubled(memory: Ints) -> Ints:
    """Return a copy of a search's memory in which each half is twice as long."""
    larger = np.empty((2, len(memory)), int)
    larger[:, : len(memory) // 2] = memory.reshape(2, -1)
    return larger.ravel()


def placement_in(arrays: MappingArrays, memory: Ints) -> Ints:
    """Copy each node's element out of a search's memory, after it has FOUND a placement."""
    return np.array(memory[: len(arrays.static.kind)])  # `element_of` comes first


@pasted
def _tree_in(arrays: MappingArrays, memory: Ints, rng: Rng) -> BacktrackingTree:
    """Cut `memory` into the arrays of a search, without copying."""
    nodes = len(arrays.static.kind)
    memory, trail = split(memory, len(memory) // 2)
    element_of, memory = split(memory, nodes)
    state, memory = split(memory, 7)  # DEPTH to PARTIAL_RESTARTS
    path, memory = split(memory, 3 * nodes)
    excess, memory = split(memory, nodes + 2)
    weights, memory = split(memory, nodes)
    kind_size, memory = split(memory, len(arrays.static.fits))
    detour, memory = split(memory, len(arrays.static.owner))
    domains = domains_in(arrays, memory, trail)
    steps = path.reshape(nodes, 3)
    return BacktrackingTree(
        domains, state, steps, excess.view(np.float64), element_of, weights, kind_size, detour.view(np.float64), rng
    )


@inlined
def _is_dense(arrays: MappingArrays) -> bool:
    """Return whether the task is dense. Then it fails near the root, where speed and well-linked elements count."""
    return bool(arrays.graph.first[-1] > DENSE_DEGREE * len(arrays.static.kind))


@inlined
def _begin(arrays: MappingArrays, tree: BacktrackingTree) -> None:
    """Start at the root. A node's weight starts from its degree, unless more has been learnt."""
    doms.open_all(arrays, tree.domains)
    tree.state[:] = 0
    tree.state[FAILURE_LIMIT] = FIRST_FAILURE_LIMIT
    tree.excess[0] = 0.0
    for kind in range(len(tree.kind_size)):
        tree.kind_size[kind] = 0
        for word in range(tree.domains.words):
            tree.kind_size[kind] += count_bits(arrays.static.fits[kind, word])
    for node in range(len(tree.element_of)):
        tree.weights[node] = max(tree.weights[node], 1 + arrays.graph.first[node + 1] - arrays.graph.first[node])


@inlined
def _choose_node(arrays: MappingArrays, tree: BacktrackingTree) -> int:
    """Choose by dom/wdeg the node with the fewest elements for its weight, as a rule beside a placed one."""
    domains = tree.domains
    chosen = -1
    chosen_size = 1
    chosen_weight = 0
    compares_all = not doms.frontier_size(domains) or (
        tree.state[RESTARTS] > 0 and len(tree.element_of) <= MOST_NODES_COMPARED
    )
    count = len(tree.element_of) if compares_all else doms.frontier_size(domains)
    domains.counters[WORK] += count
    for position in range(count):
        node = position if compares_all else doms.frontier_node(domains, position)
        size = domains.store[row_of(domains, node) + SIZE]
        if size != PLACED:
            if size == UNTOUCHED:
                size = UNTOUCHED_FACTOR * tree.kind_size[arrays.static.kind[node]]
            elif size == 1:
                return node
            # This compares size / weight without dividing. The first values, 1 / 0, stand for infinity.
            if size * chosen_weight < chosen_size * tree.weights[node]:
                chosen = node
                chosen_size = size
                chosen_weight = tree.weights[node]
    return chosen


@inlined
def _price_detours(arrays: MappingArrays, tree: BacktrackingTree, node: int) -> bool:
    """Fill `detour` for the elements within reach of all the node's placed neighbours.

    Returns whether the node has a placed neighbour.
    """
    graph = arrays.graph
    reach = arrays.reach
    priced = False
    for entry in range(graph.first[node], graph.first[node + 1]):
        if tree.domains.store[row_of(tree.domains, graph.other[entry]) + SIZE] == PLACED:
            row = tree.element_of[graph.other[entry]] + (1 - graph.side[entry]) * reach.back
            for near in range(reach.first[row], reach.first[row + 1]):
                so_far = tree.detour[reach.element[near]] if priced else 0.0
                tree.detour[reach.element[near]] = so_far + graph.traffic[entry] * (reach.hops[near] - 1)
            tree.domains.counters[WORK] += reach.first[row + 1] - reach.first[row]
            priced = True
    return priced


@inlined
def _open_nearby(arrays: MappingArrays, domains: Domains, element: int) -> int:
    """Count the open elements within an element's reach."""
    reach = arrays.reach
    open_nearby = 0
    for slot in range(reach.first_word[element], reach.first_word[element + 1]):
        open_nearby += count_bits(reach.bits[slot] & domains.store[reach.word[slot]])
    return open_nearby


@inlined
def _choose_element(
    arrays: MappingArrays, tree: BacktrackingTree, ordering: ValueOrdering, node: int, mean_traffic: float
) -> tuple[int, float]:
    """Return the most promising element and the excess that it adds, or -1 if none stays below the cutoff."""
    domains = tree.domains
    static = arrays.static
    store = tree.domains.store
    row = row_of(tree.domains, node)
    bitset = bitset_of(domains, node)
    untouched = store[row + SIZE] == UNTOUCHED
    guided = len(ordering.preference) > 0
    low = 0 if untouched else store[row + LOW]
    span = domains.words if untouched else store[row + HIGH] - low
    allowance = tree.excess[-1] - tree.excess[tree.state[DEPTH]]
    priced = arrays.reach.limit > 1 and _price_detours(arrays, tree, node)
    # Restarts take turns with an openness weight of 1, 0 and -1: seek open space, ignore it, and stay close to what
    # is taken, as a tight fit needs.
    dense = _is_dense(arrays)
    openness_weight = 1.0 if dense else 1.0 - tree.state[RESTARTS] % 3
    noise = 0.02 if dense else 0.1
    chosen = -1
    chosen_excess = 0.0
    least = np.inf
    seen = 0
    word = between(tree.rng, low, low + span)  # go once round the domain's words, from a random one
    for _ in range(span):
        word = word + 1 if word + 1 < low + span else low
        bits = static.fits[static.kind[node], word] & store[word] if untouched else store[bitset + word]
        while bits:
            element = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            seen += 1
            excess = static.price[static.owner[element]] + (tree.detour[element] if priced else 0.0)
            if excess < allowance:
                score = ordering.cost_weight * excess / mean_traffic
                if guided:
                    score -= ordering.preference[node, ordering.column[element]]
                elif score - OPENNESS_BONUS < least:
                    open_nearby = _open_nearby(arrays, domains, element)
                    score += noise * uniform(tree.rng) - OPENNESS_BONUS * openness_weight * open_nearby / (
                        open_nearby + HALF_BONUS_ELEMENTS
                    )
                if score < least:
                    chosen = element
                    chosen_excess = excess
                    least = score
        if seen >= ENOUGH_CANDIDATES and chosen >= 0 and chosen_excess == 0 and not guided:
            break
    domains.counters[WORK] += 6 * seen + span + 60
    return chosen, chosen_excess


@inlined
def _restart(tree: BacktrackingTree) -> None:
    """Go back to the root, keeping what was ruled out there. The failure limit grows, so the search is complete."""
    state = tree.state
    doms.undo(tree.domains, tree.path[0, MARK])
    state[DEPTH] = state[FAILED] = state[FAILURES] = state[DEEPEST] = 0
    state[RESTARTS] += 1
    state[FAILURE_LIMIT] += 1 + state[FAILURE_LIMIT] // 16


@inlined
def _restart_partly(tree: BacktrackingTree) -> None:
    """Take back the last few nodes, and more of them the longer no new depth is reached.

    A long network gets stuck at its growing end, where a restart would throw away all that is sound behind it.
    """
    state = tree.state
    state[PARTIAL_RESTARTS] = 1 if state[DEPTH] > state[DEEPEST] else state[PARTIAL_RESTARTS] + 1
    state[DEEPEST] = max(state[DEEPEST], state[DEPTH])
    ruler = state[PARTIAL_RESTARTS] & -state[PARTIAL_RESTARTS]  # 1, 2, 1, 4, 1, 2, 1, 8...
    state[DEPTH] = max(0, state[DEPTH] - between(tree.rng, 2, 8 + 4 * ruler))
    doms.undo(tree.domains, tree.path[state[DEPTH], MARK])
    state[FAILED] = 0


@entry_point
def explore(
    arrays: MappingArrays,
    memory: Ints,
    rng: Rng,
    ordering: ValueOrdering,
    mean_traffic: float,
    start: int,
    cutoff: float,
    until: int,
) -> tuple[int, int, float]:
    """Search until an excess under `cutoff` is FOUND, the tree is EXHAUSTED, or the work done reaches `until`.

    Return which it was, the work done in this memory so far, and the excess of what was found.
    """
    tree = _tree_in(arrays, memory, rng)
    if start == NEW:
        tree.weights[:] = tree.domains.union[:] = tree.domains.waiting[:] = tree.domains.counters[:] = 0
    if start != RESUME:
        _begin(arrays, tree)
    tree.excess[-1] = cutoff
    return _search(arrays, tree, ordering, mean_traffic, until), tree.domains.counters[WORK], tree.excess[-2]


@inlined
def _search(
    arrays: MappingArrays, tree: BacktrackingTree, ordering: ValueOrdering, mean_traffic: float, until: int
) -> int:
    """Branch, backtrack and refine until there is something to report, and return why it stopped."""
    domains = tree.domains
    state = tree.state
    path = tree.path
    while domains.counters[WORK] < until:
        if not doms.has_memory_for(domains, 2):
            return OUT_OF_MEMORY
        depth = state[DEPTH]
        if state[FAILED]:
            if depth == 0:
                return EXHAUSTED
            state[FAILURES] += 1
            if state[FAILURES] > state[FAILURE_LIMIT] and depth > 1:
                _restart(tree)
                continue
            restarts_partly = state[RESTARTS] % 2 == 0 and not _is_dense(arrays)
            if restarts_partly and state[FAILURES] % FAILURES_PER_PARTIAL_RESTART == 0 and depth > 1:
                _restart_partly(tree)
                continue
            # Backtrack: undo the last choice, and rule it out.
            depth -= 1
            state[DEPTH] = depth
            doms.undo(domains, path[depth, MARK])
            consistent = doms.forbid(arrays, domains, path[depth, NODE], path[depth, ELEMENT])
        elif depth == len(tree.element_of):
            state[FAILED] = 1  # so that a resumed search backtracks, to look for a cheaper placement
            return FOUND
        else:
            # Branch: choose a node and an element for it.
            node = _choose_node(arrays, tree)
            element, excess = _choose_element(arrays, tree, ordering, node, mean_traffic)
            if element < 0:
                state[FAILED] = 1
                tree.weights[node] += 1
                continue
            path[depth, NODE] = node
            path[depth, ELEMENT] = element
            path[depth, MARK] = domains.counters[TOP]
            state[DEPTH] = depth + 1
            tree.element_of[node] = element
            tree.excess[depth + 1] = tree.excess[depth] + excess
            consistent = doms.place(arrays, domains, node, element, tree.weights)
        # Only domains of up to `widest` elements are revised, and that grows with each restart. Most tasks are placed
        # before the first restart, and more refinement would only slow them down.
        widest = min(4 + 4 * state[RESTARTS], 8 if _is_dense(arrays) else 64)
        state[FAILED] = not doms.refine(arrays, domains, widest, tree.weights, consistent)
    return PAUSED
