"""Each node's domain, which is the elements still open to it, and Ullmann's refinement (arc consistency) of them.

An *element* is one processing element of the accelerator, and is *open* while a node may still be placed on it. Its
*reach* is the set of elements within the hop limit of it, and its *owner* is the running task that holds it, which can
give up only a quota of its elements. A set of elements is a bitset, with element `e` in word `e >> 6`.

A node that nothing has narrowed yet is *untouched*, and has no bitset at all. The *frontier* lists the unplaced nodes
that have one, and of each bitset only a *window* of words is kept. So a step costs the same time and memory on a mesh
of any size. All that backtracking restores lies in one array, `store`:

    store[:words]                  the bitset of the open elements
    store[words + owner]           how many elements have been taken from each owner
    store[frontier]                the frontier's length, followed by its nodes
    store[row_of(node) + field]    each node's SIZE, LOW, HIGH and BITSET
    store[stack]                   the stack's height, followed by the windows of the nodes' bitsets

Row `e` of `arrays.reach` lists the elements that element `e` can send to, and row `e + reach.back` the elements that
can send to `e`. `graph.side` is 1 for an incoming edge whose direction matters, and otherwise 0.
"""

from typing import NamedTuple

from layerplan.core.jit.decorators import inlined, kernel, pasted
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.bits import bit, count_bits, lowest_bit

SIZE, LOW, HIGH, BITSET, ROW_LENGTH = range(5)
"""The fields of a node's row: its domain's SIZE, its window of words from LOW up to HIGH, and where its BITSET is."""
UNTOUCHED = -1
"""The SIZE of a node that has no bitset yet."""
PLACED = -2
"""The SIZE of a node that has its element."""
TOP = 0
"""The position in `Domains.counters` of the top of the trail."""
WORK = 1
"""The position in `Domains.counters` of the work done."""
QUEUED = 2
"""The position in `Domains.counters` of the number of queued nodes."""
LARGEST_HALL_SET = 6
"""The largest domain that is tested for being a Hall set. A larger value prunes more, at a higher cost a step."""


class Domains(NamedTuple):
    """The domains of all nodes, with the trail that undoes changes and the queue of nodes to revise."""

    store: Ints
    """All the state that backtracking restores."""
    trail: Ints
    """Pairs of a position in `store` and its former value."""
    union: Ints
    """A scratch bitset, which every function leaves empty."""
    queue: Ints
    """The nodes whose neighbours' domains have yet to be revised."""
    waiting: Ints
    """By node: whether it is in `queue`."""
    counters: Ints
    """The trail's TOP, the WORK done, and how many nodes are QUEUED."""
    words: int
    """The number of 64-bit words in a bitset of all the elements."""
    frontier: int
    """The position in `store` of the frontier's length, which its nodes follow."""
    rows: int
    """Where the first node's row starts."""
    stack: int
    """The position in `store` of the number of words on the stack, which those words follow."""
    stride: int
    """The most that one revision or placement adds to the trail, apart from closing an owner's elements."""
    stack_stride: int
    """The most words that one revision or placement adds to the stack."""


@pasted
def split(memory: Ints, length: int) -> tuple[Ints, Ints]:
    """Return views of the first `length` words and of the rest."""
    return memory[:length], memory[length:]


@inlined
def _highest_degree(arrays: MappingArrays) -> int:
    first = arrays.graph.first
    highest = 0
    for node in range(len(first) - 1):
        highest = max(highest, first[node + 1] - first[node])
    return highest


@pasted
def domains_in(arrays: MappingArrays, memory: Ints, trail: Ints) -> Domains:
    """Lay the domains out in `memory`. The stack gets all of it that the rest leaves."""
    static = arrays.static
    nodes = len(static.kind)
    words = static.fits.shape[1]
    frontier = words + len(static.quota)
    rows = frontier + 1 + nodes
    # A revision writes each neighbour's bitset and six fields, and then removes a Hall set from every other node.
    # Each write takes two words of the trail.
    narrowed = _highest_degree(arrays) + 1
    stride = 2 * (narrowed * (words + 6) + 2 * LARGEST_HALL_SET * nodes + 12)
    stack = rows + nodes * ROW_LENGTH
    counters, memory = split(memory, 3)
    union, memory = split(memory, words)
    queue, memory = split(memory, nodes)
    waiting, store = split(memory, nodes)
    return Domains(
        store, trail, union, queue, waiting, counters, words, frontier, rows, stack, stride, narrowed * words
    )


@inlined
def has_memory_for(domains: Domains, steps: int) -> bool:
    """Return whether the trail and the stack can take this many more placements or revisions."""
    height = domains.store[domains.stack]
    closing = 4 * height  # closing an owner's elements may rewrite each word on the stack, and its node's size
    trail_fits = domains.counters[TOP] + steps * domains.stride + closing < len(domains.trail)
    return bool(trail_fits and domains.stack + 1 + height + steps * domains.stack_stride < len(domains.store))


@inlined
def row_of(domains: Domains, node: int) -> int:
    """Return the position in `store` of a node's row of fields."""
    return domains.rows + node * ROW_LENGTH


@inlined
def bitset_of(domains: Domains, node: int) -> int:
    """Return the position in `store` that word 0 of a node's bitset would have. Only its window is really there."""
    return int(domains.store[row_of(domains, node) + BITSET])


@inlined
def frontier_size(domains: Domains) -> int:
    """Count the unplaced nodes that have a bitset."""
    return int(domains.store[domains.frontier])


@inlined
def frontier_node(domains: Domains, position: int) -> int:
    """Return the node at a position in the frontier."""
    return int(domains.store[domains.frontier + 1 + position])


@inlined
def write(domains: Domains, position: int, value: int) -> None:
    """Change one word of `store`, and record its former value on the trail."""
    top = domains.counters[TOP]
    domains.trail[top] = position
    domains.trail[top + 1] = domains.store[position]
    domains.store[position] = value
    domains.counters[TOP] = top + 2


@inlined
def _push_bitset(domains: Domains, node: int, low: int, high: int) -> None:
    """Make room for an untouched node's window, which from then on only shrinks."""
    height = domains.store[domains.stack]
    domains.store[row_of(domains, node) + BITSET] = domains.stack + 1 + height - low
    write(domains, domains.stack, height + max(0, high - low))


@inlined
def undo(domains: Domains, mark: int) -> None:
    """Restore `store` to what it was when the trail's top was at `mark`."""
    for top in range(domains.counters[TOP] - 2, mark - 1, -2):
        domains.store[domains.trail[top]] = domains.trail[top + 1]
    domains.counters[TOP] = mark


@inlined
def open_all(arrays: MappingArrays, domains: Domains) -> None:
    """Reset to the root, where no node is placed or narrowed and every usable element is open."""
    domains.counters[TOP] = domains.store[domains.stack] = 0
    for position in range(domains.frontier + 1):
        domains.store[position] = 0
    for kind in range(len(arrays.static.fits)):
        for word in range(domains.words):
            domains.store[word] |= arrays.static.fits[kind, word]
    for node in range(len(domains.queue)):
        domains.store[row_of(domains, node) + SIZE] = UNTOUCHED


@inlined
def _enqueue(domains: Domains, node: int) -> None:
    if not domains.waiting[node]:
        domains.waiting[node] = 1
        domains.queue[domains.counters[QUEUED]] = node
        domains.counters[QUEUED] += 1


@kernel
def _narrow(fits: Ints, kind: int, domains: Domains, node: int, low: int, high: int) -> bool:
    """Narrow a node to the elements in `union`, whose window is `low` up to `high`. Returns whether any is left."""
    store = domains.store
    row = row_of(domains, node)
    size = 0
    untouched = store[row + SIZE] == UNTOUCHED
    if untouched:
        write(domains, domains.frontier + 1 + frontier_size(domains), node)
        write(domains, domains.frontier, frontier_size(domains) + 1)
        _push_bitset(domains, node, low, high)
    else:
        low = max(low, store[row + LOW])
        high = min(high, store[row + HIGH])
    bitset = bitset_of(domains, node)
    for word in range(low, high):
        if untouched:
            store[bitset + word] = kept = domains.union[word] & fits[kind, word] & store[word]
        else:
            kept = domains.union[word] & store[bitset + word]
            if kept != store[bitset + word]:
                write(domains, bitset + word, kept)
        size += count_bits(kept)
    domains.counters[WORK] += 4 + max(0, high - low)
    if size != store[row + SIZE]:
        write(domains, row + SIZE, size)
        write(domains, row + LOW, low)
        write(domains, row + HIGH, high)
        _enqueue(domains, node)
    return bool(size > 0)


@inlined
def _unite(arrays: MappingArrays, domains: Domains, node: int, side: int) -> tuple[int, int]:
    """Set `union` to all within reach of any element open to the node. Returns its window."""
    reach = arrays.reach
    store = domains.store
    row = row_of(domains, node)
    low = domains.words
    high = 0
    work = 0
    for word in range(store[row + LOW], store[row + HIGH]):
        bits = store[bitset_of(domains, node) + word]
        while bits:
            reach_row = 64 * word + lowest_bit(bits) + side * reach.back
            bits &= bits - 1  # clears the lowest bit
            for slot in range(reach.first_word[reach_row], reach.first_word[reach_row + 1]):
                reached_word = reach.word[slot]
                domains.union[reached_word] |= reach.bits[slot]
                low = min(low, reached_word)
                high = max(high, reached_word + 1)
                work = work + 1
    domains.counters[WORK] += work
    return low, high


@inlined
def _revise(arrays: MappingArrays, domains: Domains, node: int) -> int:
    """Narrow the node's neighbours to what it can reach. Returns a neighbour that has nothing left, or -1."""
    graph = arrays.graph
    static = arrays.static
    emptied = -1
    for side in range(2):
        low = -1  # until `union` is needed for this side
        high = -1
        for entry in range(graph.first[node], graph.first[node + 1]):
            other = graph.other[entry]
            if emptied < 0 and graph.side[entry] == side and domains.store[row_of(domains, other) + SIZE] != PLACED:
                if low < 0:
                    low, high = _unite(arrays, domains, node, side)
                if not _narrow(static.fits, static.kind[other], domains, other, low, high):
                    emptied = other
        for word in range(low, high):
            domains.union[word] = 0
    return emptied


@inlined
def _remove(domains: Domains, node: int, word: int, bits: int) -> bool:
    """Remove some elements of one word from a node that has a bitset. Returns whether any is left."""
    store = domains.store
    row = row_of(domains, node)
    bitset = bitset_of(domains, node)
    if store[row + LOW] <= word < store[row + HIGH] and store[bitset + word] & bits:
        write(domains, row + SIZE, store[row + SIZE] - count_bits(store[bitset + word] & bits))
        write(domains, bitset + word, store[bitset + word] & ~bits)
        _enqueue(domains, node)
    return bool(store[row + SIZE] > 0)


@inlined
def _is_subset(domains: Domains, node: int, other: int) -> bool:
    """Return whether the domain of `node` lies within the domain of `other`."""
    store = domains.store
    row = row_of(domains, node)
    other_row = row_of(domains, other)
    for word in range(store[row + LOW], store[row + HIGH]):
        allowed = (
            store[bitset_of(domains, other) + word] if store[other_row + LOW] <= word < store[other_row + HIGH] else 0
        )
        if store[bitset_of(domains, node) + word] & ~allowed:
            return False
    return True


@inlined
def _filter_hall_set(domains: Domains, node: int) -> bool:
    """Filter by a Hall set: if k nodes must share this node's k elements, no other node can have any.

    Return False if more than k must share them.
    """
    store = domains.store
    row = row_of(domains, node)
    nodes = frontier_size(domains)
    size = store[row + SIZE]
    sharing = 0
    for position in range(nodes):
        other = frontier_node(domains, position)
        if 0 < store[row_of(domains, other) + SIZE] <= size and _is_subset(domains, other, node):
            sharing += 1
    domains.counters[WORK] += nodes
    if sharing == size:
        for position in range(nodes):
            other = frontier_node(domains, position)
            if store[row_of(domains, other) + SIZE] > 0 and not _is_subset(domains, other, node):
                for word in range(store[row + LOW], store[row + HIGH]):
                    _remove(domains, other, word, store[bitset_of(domains, node) + word])
    return bool(sharing <= size)


@inlined
def refine(arrays: MappingArrays, domains: Domains, widest: int, weights: Ints, consistent: bool) -> bool:
    """Revise the queued nodes, last first, until nothing changes. Return whether every domain has an element left.

    Domains of over `widest` elements prune too little, and are skipped. A failure raises the dom/wdeg `weights` of its
    nodes, so that the search branches on them sooner. If `consistent` is false already, this only empties the queue.
    Hall sets are tested only up to a size of `widest - 4`, so not at all at the search's first `widest`, which is 4.
    """
    while domains.counters[QUEUED]:
        domains.counters[QUEUED] -= 1
        node = domains.queue[domains.counters[QUEUED]]
        domains.waiting[node] = 0
        size = domains.store[row_of(domains, node) + SIZE]
        if consistent and (size == PLACED or (size <= widest and has_memory_for(domains, 1))):
            emptied = _revise(arrays, domains, node)
            if emptied >= 0:
                weights[node] += 1
                weights[emptied] += 1
                consistent = False
            elif 0 < size <= min(LARGEST_HALL_SET, widest - 4) and not _filter_hall_set(domains, node):
                weights[node] += 1
                consistent = False
    return consistent


@inlined
def _close(domains: Domains, word: int, bits: int, weights: Ints) -> bool:
    """Close some elements of one word to all nodes. Returns whether each still has one."""
    write(domains, word, domains.store[word] & ~bits)
    domains.counters[WORK] += frontier_size(domains)
    for position in range(frontier_size(domains)):
        node = frontier_node(domains, position)
        if not _remove(domains, node, word, bits):
            weights[node] += 1
            return False
    return True


@inlined
def place(arrays: MappingArrays, domains: Domains, node: int, element: int, weights: Ints) -> bool:
    """Put a node on an element, and close that element to the other nodes.

    If that uses up the owner's quota, all the owner's elements are closed. Return whether every node still has an
    element.
    """
    static = arrays.static
    row = row_of(domains, node)
    word = element >> 6
    last = frontier_size(domains) - 1
    for position in range(last + 1):
        if frontier_node(domains, position) == node:
            write(domains, domains.frontier + 1 + position, frontier_node(domains, last))
            write(domains, domains.frontier, last)
            break
    if domains.store[row + SIZE] == UNTOUCHED:
        _push_bitset(domains, node, word, word + 1)
    write(domains, row + SIZE, PLACED)
    write(domains, row + LOW, word)
    write(domains, row + HIGH, word + 1)
    write(domains, bitset_of(domains, node) + word, bit(element))
    consistent = _close(domains, word, bit(element), weights)
    owner = static.owner[element]
    if owner:
        write(domains, domains.words + owner, domains.store[domains.words + owner] + 1)
        if domains.store[domains.words + owner] == static.quota[owner]:
            for position in range(static.first_held[owner], static.first_held[owner + 1]):
                domains.union[static.held[position] >> 6] |= bit(static.held[position])
            for held_word in range(domains.words):
                if domains.union[held_word]:
                    consistent = consistent and _close(domains, held_word, domains.union[held_word], weights)
                    domains.union[held_word] = 0
    _enqueue(domains, node)
    return consistent


@inlined
def forbid(arrays: MappingArrays, domains: Domains, node: int, element: int) -> bool:
    """Rule out one element for one node. Returns whether any is left."""
    if domains.store[row_of(domains, node) + SIZE] == UNTOUCHED:
        domains.union[:] = -1  # all elements, so that narrowing only gives the node its bitset
        _narrow(arrays.static.fits, arrays.static.kind[node], domains, node, 0, domains.words)
        domains.union[:] = 0
    return _remove(domains, node, element >> 6, bit(element))
