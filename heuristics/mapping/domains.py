"""The elements still open to each node, and Ullmann's refinement of them.

All that backtracking restores lies in one array, `store`: the open elements, each owner's losses, the frontier, a row
of figures per node, and a stack of the nodes' bitsets, of which only a window of words is kept. A node that no placed
node has narrowed yet has no bitset at all. The frontier lists the unplaced nodes that have one. So a step costs the
same time and memory on a mesh of any size.
"""

from typing import NamedTuple

from layerplan.core.jit.decorators import accessor, inlined, kernel
from layerplan.core.vectors import Ints
from layerplan.instances.mapping.arrays import MappingArrays
from layerplan.instances.mapping.bits import bit, count_bits, lowest_bit

SIZE, LOW, HIGH, BITSET, ROW_LENGTH = range(5)
UNTOUCHED, PLACED = -1, -2
"""In place of a size."""
TOP, WORK, QUEUED = 0, 1, 2
LARGEST_SHARED_SET = 6


class Domains(NamedTuple):
    store: Ints
    trail: Ints
    """Pairs of a position in `store` and its former value."""
    union: Ints
    """Scratch: a bitset that is left empty."""
    queue: Ints
    waiting: Ints
    tally: Ints
    """The trail's TOP, the WORK done, and how many nodes are QUEUED."""
    words: int
    frontier: int
    """Where its length is, which its nodes follow."""
    rows: int
    """Where the first node's row starts."""
    stack: int
    """Where the number of words on the stack is, which those words follow."""
    stride: int
    """The most that one revision can add to the trail. So can a placement, apart from closing an owner's elements."""
    stack_stride: int
    """The most words that either can add to the stack."""


@accessor
def split(memory: Ints, length: int) -> tuple[Ints, Ints]:
    return memory[:length], memory[length:]


@inlined
def _highest_degree(arrays: MappingArrays) -> int:
    first, highest = arrays.graph.first, 0
    for node in range(len(first) - 1):
        highest = max(highest, first[node + 1] - first[node])
    return highest


@accessor
def domains_in(arrays: MappingArrays, memory: Ints, trail: Ints) -> Domains:
    """The domains, laid out in `memory`. The stack gets all of it that the rest leaves."""
    ground = arrays.ground
    nodes, words = len(ground.kind), ground.fits.shape[1]
    frontier = words + len(ground.quota)
    rows = frontier + 1 + nodes
    # A revision writes each neighbour's bitset and six figures, and then strikes a shared set from every other node.
    narrowed = _highest_degree(arrays) + 1
    stride = 2 * (narrowed * (words + 6) + 2 * LARGEST_SHARED_SET * nodes + 12)
    stack = rows + nodes * ROW_LENGTH
    tally, memory = split(memory, 3)
    union, memory = split(memory, words)
    queue, memory = split(memory, nodes)
    waiting, store = split(memory, nodes)
    return Domains(store, trail, union, queue, waiting, tally, words, frontier, rows, stack, stride, narrowed * words)


@inlined
def has_room(domains: Domains, steps: int) -> bool:
    """Whether the trail and the stack can take this many more placements or revisions."""
    height = domains.store[domains.stack]
    closing = 4 * height  # closing an owner's elements may rewrite each word on the stack, and its node's size
    trail_fits = domains.tally[TOP] + steps * domains.stride + closing < len(domains.trail)
    return bool(trail_fits and domains.stack + 1 + height + steps * domains.stack_stride < len(domains.store))


@inlined
def row_of(domains: Domains, node: int) -> int:
    return domains.rows + node * ROW_LENGTH


@inlined
def bitset_of(domains: Domains, node: int) -> int:
    """Where its first word would be, if its window began there."""
    return int(domains.store[row_of(domains, node) + BITSET])


@inlined
def frontier_size(domains: Domains) -> int:
    return int(domains.store[domains.frontier])


@inlined
def frontier_node(domains: Domains, position: int) -> int:
    return int(domains.store[domains.frontier + 1 + position])


@inlined
def write(domains: Domains, position: int, value: int) -> None:
    top = domains.tally[TOP]
    domains.trail[top], domains.trail[top + 1] = position, domains.store[position]
    domains.store[position], domains.tally[TOP] = value, top + 2


@inlined
def _push_bitset(domains: Domains, node: int, low: int, high: int) -> None:
    """Make room for an untouched node's window, which from then on only shrinks."""
    height = domains.store[domains.stack]
    domains.store[row_of(domains, node) + BITSET] = domains.stack + 1 + height - low
    write(domains, domains.stack, height + max(0, high - low))


@inlined
def undo(domains: Domains, mark: int) -> None:
    for top in range(domains.tally[TOP] - 2, mark - 1, -2):
        domains.store[domains.trail[top]] = domains.trail[top + 1]
    domains.tally[TOP] = mark


@inlined
def open_all(arrays: MappingArrays, domains: Domains) -> None:
    domains.tally[TOP] = domains.store[domains.stack] = 0
    for position in range(domains.frontier + 1):
        domains.store[position] = 0
    for kind in range(len(arrays.ground.fits)):
        for word in range(domains.words):
            domains.store[word] |= arrays.ground.fits[kind, word]
    for node in range(len(domains.queue)):
        domains.store[row_of(domains, node) + SIZE] = UNTOUCHED


@inlined
def _enqueue(domains: Domains, node: int) -> None:
    if not domains.waiting[node]:
        domains.waiting[node], domains.queue[domains.tally[QUEUED]] = 1, node
        domains.tally[QUEUED] += 1


@kernel
def _narrow(fits: Ints, kind: int, domains: Domains, node: int, low: int, high: int) -> bool:
    """Keep only the elements in `union`, whose words lie from `low` to `high`. Returns whether any is left."""
    store, row, size = domains.store, row_of(domains, node), 0
    untouched = store[row + SIZE] == UNTOUCHED
    if untouched:
        write(domains, domains.frontier + 1 + frontier_size(domains), node)
        write(domains, domains.frontier, frontier_size(domains) + 1)
        _push_bitset(domains, node, low, high)
    else:
        low, high = max(low, store[row + LOW]), min(high, store[row + HIGH])
    bitset = bitset_of(domains, node)
    for word in range(low, high):
        if untouched:
            store[bitset + word] = kept = domains.union[word] & fits[kind, word] & store[word]
        else:
            kept = domains.union[word] & store[bitset + word]
            if kept != store[bitset + word]:
                write(domains, bitset + word, kept)
        size += count_bits(kept)
    domains.tally[WORK] += 4 + max(0, high - low)
    if size != store[row + SIZE]:
        write(domains, row + SIZE, size)
        write(domains, row + LOW, low)
        write(domains, row + HIGH, high)
        _enqueue(domains, node)
    return bool(size > 0)


@inlined
def _unite(arrays: MappingArrays, domains: Domains, node: int, side: int) -> tuple[int, int]:
    """Set `union` to all within reach of any element open to the node. Returns its window."""
    reach, store, row = arrays.reach, domains.store, row_of(domains, node)
    low, high, work = domains.words, 0, 0
    for word in range(store[row + LOW], store[row + HIGH]):
        bits = store[bitset_of(domains, node) + word]
        while bits:
            source = 64 * word + lowest_bit(bits) + side * reach.back
            bits &= bits - 1
            for slot in range(reach.first_word[source], reach.first_word[source + 1]):
                target = reach.word[slot]
                domains.union[target] |= reach.bits[slot]
                low, high, work = min(low, target), max(high, target + 1), work + 1
    domains.tally[WORK] += work
    return low, high


@inlined
def _revise(arrays: MappingArrays, domains: Domains, node: int) -> int:
    """Narrow the node's neighbours to what it can reach. Returns one that has nothing left, or else -1."""
    graph, ground, emptied = arrays.graph, arrays.ground, -1
    for side in range(2):
        low, high = -1, -1
        for entry in range(graph.first[node], graph.first[node + 1]):
            other = graph.other[entry]
            if emptied < 0 and graph.side[entry] == side and domains.store[row_of(domains, other) + SIZE] != PLACED:
                if low < 0:
                    low, high = _unite(arrays, domains, node, side)
                if not _narrow(ground.fits, ground.kind[other], domains, other, low, high):
                    emptied = other
        for word in range(low, high):
            domains.union[word] = 0
    return emptied


@inlined
def _strike(domains: Domains, node: int, word: int, bits: int) -> bool:
    """Remove some elements of one word from a node that has a bitset. Returns whether any is left."""
    store, row, bitset = domains.store, row_of(domains, node), bitset_of(domains, node)
    if store[row + LOW] <= word < store[row + HIGH] and store[bitset + word] & bits:
        write(domains, row + SIZE, store[row + SIZE] - count_bits(store[bitset + word] & bits))
        write(domains, bitset + word, store[bitset + word] & ~bits)
        _enqueue(domains, node)
    return bool(store[row + SIZE] > 0)


@inlined
def _is_subset(domains: Domains, node: int, other: int) -> bool:
    store, row, whole = domains.store, row_of(domains, node), row_of(domains, other)
    for word in range(store[row + LOW], store[row + HIGH]):
        allowed = store[bitset_of(domains, other) + word] if store[whole + LOW] <= word < store[whole + HIGH] else 0
        if store[bitset_of(domains, node) + word] & ~allowed:
            return False
    return True


@inlined
def _reserve(domains: Domains, node: int) -> bool:
    """If k nodes must share this node's k elements, no other can have any. Returns whether there is room for all."""
    store, whole, nodes = domains.store, row_of(domains, node), frontier_size(domains)
    size, sharing = store[whole + SIZE], 0
    for position in range(nodes):
        other = frontier_node(domains, position)
        sharing += 0 < store[row_of(domains, other) + SIZE] <= size and _is_subset(domains, other, node)
    domains.tally[WORK] += nodes
    if sharing == size:
        for position in range(nodes):
            other = frontier_node(domains, position)
            if store[row_of(domains, other) + SIZE] > 0 and not _is_subset(domains, other, node):
                for word in range(store[whole + LOW], store[whole + HIGH]):
                    _strike(domains, other, word, store[bitset_of(domains, node) + word])
    return bool(sharing <= size)


@inlined
def refine(arrays: MappingArrays, domains: Domains, widest: int, blame: Ints, consistent: bool) -> bool:
    """Revise the queued nodes, last first, until nothing changes. Those with over `widest` elements say too little."""
    while domains.tally[QUEUED]:
        domains.tally[QUEUED] -= 1
        node = domains.queue[domains.tally[QUEUED]]
        domains.waiting[node] = 0
        size = domains.store[row_of(domains, node) + SIZE]
        if consistent and (size == PLACED or (size <= widest and has_room(domains, 1))):
            emptied = _revise(arrays, domains, node)
            if emptied >= 0:
                blame[node] += 1
                blame[emptied] += 1
                consistent = False
            elif 0 < size <= min(LARGEST_SHARED_SET, widest - 4) and not _reserve(domains, node):
                blame[node] += 1
                consistent = False
    return consistent


@inlined
def _close(domains: Domains, word: int, bits: int, blame: Ints) -> bool:
    """Close some elements of one word to all nodes. Returns whether each still has one."""
    write(domains, word, domains.store[word] & ~bits)
    domains.tally[WORK] += frontier_size(domains)
    for position in range(frontier_size(domains)):
        node = frontier_node(domains, position)
        if not _strike(domains, node, word, bits):
            blame[node] += 1
            return False
    return True


@inlined
def place(arrays: MappingArrays, domains: Domains, node: int, element: int, blame: Ints) -> bool:
    ground, row, word = arrays.ground, row_of(domains, node), element >> 6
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
    consistent, owner = _close(domains, word, bit(element), blame), ground.owner[element]
    if owner:
        write(domains, domains.words + owner, domains.store[domains.words + owner] + 1)
        if domains.store[domains.words + owner] == ground.quota[owner]:
            for position in range(ground.first_held[owner], ground.first_held[owner + 1]):
                domains.union[ground.held[position] >> 6] |= bit(ground.held[position])
            for word in range(domains.words):
                if domains.union[word]:
                    consistent = consistent and _close(domains, word, domains.union[word], blame)
                    domains.union[word] = 0
    _enqueue(domains, node)
    return consistent


@inlined
def forbid(arrays: MappingArrays, domains: Domains, node: int, element: int) -> bool:
    """Rule out one element for one node. Returns whether any is left."""
    if domains.store[row_of(domains, node) + SIZE] == UNTOUCHED:
        domains.union[:] = -1
        _narrow(arrays.ground.fits, arrays.ground.kind[node], domains, node, 0, domains.words)
        domains.union[:] = 0
    return _strike(domains, node, element >> 6, bit(element))
