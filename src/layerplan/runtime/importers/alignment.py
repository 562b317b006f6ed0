"""Sequence alignment of several devices' profiles of one network, into blocks that are the same work on each.

Runtimes fuse, rename and reorder layers, so rows are matched in passes. First, rows that mention the same layer belong
together. Next, a row that the other file does not mention joins every row there that may include it unnamed, so that
uncertainty makes a block larger and never moves time across a boundary. What is left joins a row beside it. Last,
renamed products (convolutions and matrix products) are paired by output size, and then by distance.

A *row* is one timed entry of a profile. It is *light* if it does elementwise work or the like, which optimisers freely
fuse or add. A *subgraph* is a row for a whole compiled part of the network. Where two files are compared, `mine` is the
index of a row of `one`, and `ours[mine]` lists its partners in `other`. `yours` and `theirs` are the same for `other`.
"""

import itertools
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from layerplan.runtime.importers.operators import OperatorKind
from layerplan.runtime.importers.profile import ProfileRow
from layerplan.runtime.importers.same_network import MatchedRows, require_same_network, surplus_products

MOST_BLOCKS_APART = 3
"""How many blocks a renamed convolution may stand from its counterpart, where their sizes do not pair them.

Raising it lets in longer branches, and also more pairs of networks that have many names in common.
"""

_Partners = list[list[int]]
"""For each row of one file, the indices of the rows of the other file that it belongs with."""


def align(files: dict[str, list[ProfileRow]]) -> dict[str, list[int]]:
    """Return the number of each row's block, for each device's rows.

    Each block is a run of consecutive rows of the first file, whose order is a valid one for every device. Blocks are
    numbered from 0 in that order.
    """
    (first_device, first_rows), *others = files.items()
    partners = {device: _match(first_device, first_rows, device, rows) for device, rows in others}
    blocks = _blocks(len(first_rows), itertools.chain(*partners.values()))
    return {first_device: blocks} | {
        device: [blocks[tied[0]] for tied in theirs] for device, theirs in partners.items()
    }


def _blocks(num_rows: int, ties: Iterable[list[int]]) -> list[int]:
    """Number the blocks of the first file's rows, so that each list of tied rows lies within one block.

    With five rows, the tie [1, 3] gives [0, 1, 1, 1, 2].
    """
    reach = list(range(num_rows))  # for each row, the last row that is tied to it
    for tied in ties:
        reach[min(tied)] = max(reach[min(tied)], max(tied))
    blocks = []
    block = -1
    end = -1
    for index, last in enumerate(reach):
        if index > end:
            block += 1
        end = max(end, last)
        blocks.append(block)
    return blocks


def _match(first_device: str, one: list[ProfileRow], device: str, other: list[ProfileRow]) -> _Partners:
    """Give each row of `other` its partners in `one`, so that every row of both has some."""
    ours: _Partners = [[] for _ in one]
    theirs: _Partners = [[] for _ in other]

    def join(forward: Iterable[tuple[int, int]], backward: Iterable[tuple[int, int]] = ()) -> None:
        """Record pairs as partners. Those of `forward` are (mine, yours), and those of `backward` (yours, mine)."""
        for mine, yours in [*forward, *((mine, yours) for yours, mine in backward)]:
            ours[mine].append(yours)
            theirs[yours].append(mine)

    join(_by_name(one, other))
    # With no name in common they may be two networks, unless one file has no names to offer.
    if any(ours) or not any(row.names for row in one) or not any(row.names for row in other):
        join(_by_place(one, ours, other, theirs), _by_place(other, theirs, one, ours))
    our_placed = [bool(partners) for partners in ours]
    their_placed = [bool(partners) for partners in theirs]
    our_named = _named_in(one, other)
    their_named = _named_in(other, one)

    def files() -> tuple[MatchedRows, MatchedRows]:
        """Describe both files as they are matched so far."""
        blocks = _blocks(len(one), filter(None, theirs))
        first = MatchedRows(first_device, one, our_named, our_placed, blocks)
        second = MatchedRows(device, other, their_named, their_placed, [blocks[tied[0]] for tied in theirs if tied])
        return first, second

    if any(ours):
        join(_by_neighbour(one, ours, other), _by_neighbour(other, theirs, one))
        # Where two builds take branches in different orders, a renamed product may have been put in the wrong block.
        join(_by_size(*files()))
        join(_by_nearness(*files()))
    require_same_network(*files())
    return theirs


def _named_in(one: list[ProfileRow], other: list[ProfileRow]) -> list[bool]:
    """For each row of `one`, whether `other` mentions its first layer."""
    names = {name for row in other for name in row.names}
    return [bool(row.names) and row.names[0] in names for row in one]


def _by_size(one: MatchedRows, other: MatchedRows) -> Iterator[tuple[int, int]]:
    """Pair products of equal output size, in order, among those that have no counterpart of that size in their block.

    At least one of a pair must be a row that may have been renamed.
    """
    waiting: dict[int | None, deque[int]] = defaultdict(deque)
    for yours in surplus_products(other, one, by_size=True):
        waiting[other.rows[yours].output_size].append(yours)
    for mine in surplus_products(one, other, by_size=True):
        row = one.rows[mine]
        counterparts = waiting[row.output_size]
        if row.output_size and counterparts and (row.renamed or other.rows[counterparts[0]].renamed):
            yield mine, counterparts.popleft()


def _by_nearness(one: MatchedRows, other: MatchedRows) -> Iterator[tuple[int, int]]:
    """Pair the surplus products of the two files, in order, where their blocks are near each other.

    A product is surplus if its file has more products in that block than the other file has.
    """
    waiting = deque(surplus_products(other, one))
    for mine in surplus_products(one, other):
        while waiting and other.blocks[waiting[0]] < one.blocks[mine] - MOST_BLOCKS_APART:
            waiting.popleft()
        if waiting and other.blocks[waiting[0]] <= one.blocks[mine] + MOST_BLOCKS_APART:
            yours = waiting.popleft()
            if one.rows[mine].renamed or other.rows[yours].renamed:
                yield mine, yours


def _by_name(one: list[ProfileRow], other: list[ProfileRow]) -> Iterator[tuple[int, int]]:
    """Pair the rows that mention the same layer."""
    here = _mentions(one)
    there = _mentions(other)
    # A row without names has a label that the runtime made up and numbered. Such labels may agree by chance, so they
    # are matched only if both files have exactly the same ones.
    if Counter(row.label for row in one if not row.names) != Counter(row.label for row in other if not row.names):
        there = {key: rows for key, rows in there.items() if other[rows[0]].names}
    for key, mine in here.items():
        yours = there.get(key, [])
        if len(yours) == len(mine):
            yield from zip(mine, yours, strict=True)
        elif yours:
            yield from _connecting_pairs(mine, yours)


def _mentions(rows: list[ProfileRow]) -> dict[str, list[int]]:
    """The rows that mention each name. A row without names counts under its label."""
    mentions = defaultdict(list)
    for index, row in enumerate(rows):
        for name in dict.fromkeys(row.names or (row.label,)):
            mentions[name].append(index)
    return mentions


def _by_place(
    one: list[ProfileRow], ours: _Partners, other: list[ProfileRow], theirs: _Partners
) -> Iterator[tuple[int, int]]:
    """Pair each stretch (a run of unmatched rows of `one`) with its holders: the rows of `other` that may include it.

    The holders are found from the matched rows above and below the stretch.
    """
    inclusive = [index for index, row in enumerate(other) if _may_include_more(row)]
    # The stretches of `other`, each under its first row and under its last.
    stretch_at = {end: stretch for stretch in _stretches(theirs) for end in (stretch[0], stretch[-1])}
    # latest[i] is the last row of `other` that is a partner of any of one[: i + 1], or -1. earliest[i] is the first
    # that is a partner of any of one[i:], or len(other).
    latest = list(itertools.accumulate((max(partners, default=-1) for partners in ours), max))
    earliest = list(itertools.accumulate((min(partners, default=len(other)) for partners in reversed(ours)), min))[::-1]
    has_subgraphs = any(row.is_opaque for row in other)
    for whole in _stretches(ours):
        # Light work does not tie two rows together, unless it may be inside a subgraph.
        stretch = [index for index in whole if has_subgraphs or not one[index].operator.is_light]
        if not stretch:
            continue
        before = latest[stretch[0]]
        after = earliest[stretch[0]]
        sides = [index for index in (before, after) if 0 <= index < len(other)]
        # The unmatched rows of `other` just below `before` and just above `after`. A renamed one may be this stretch.
        between = sorted({*stretch_at.get(before + 1, ()), *stretch_at.get(after - 1, ())})
        between = [index for index in between if not other[index].operator.is_light]
        holders = [index for index in between if other[index].renamed]
        if before in sides and (other[before].may_include_later or (before == after and other[before].subgraph)):
            holders.append(before)
        if after in sides and other[after].may_include_earlier:
            holders.append(after)
        # Where the devices take branches in different orders, any subgraph up to the next may hold the stretch.
        if before > after or not (holders or between):
            first_reached = bisect_left(inclusive, min(before + 1, after))
            next_below = bisect_left(inclusive, before + 1)
            reached = inclusive[first_reached : next_below + 1]
            holders += [index for index in reached if other[index].subgraph or index <= before]
        if not holders and not between and all(_may_include_more(one[index]) for index in stretch):
            holders = sides  # one runtime made up these rows, for work that the other did within the rows around them
        if holders:
            yield from _connecting_pairs(stretch, holders)


def _may_include_more(row: ProfileRow) -> bool:
    return row.may_include_earlier or row.may_include_later


def _stretches(partners: _Partners) -> list[list[int]]:
    """The runs of consecutive rows that have no partner yet."""
    runs = itertools.groupby(range(len(partners)), key=lambda index: bool(partners[index]))
    return [list(indices) for matched, indices in runs if not matched]


def _connecting_pairs(mine: list[int], yours: list[int]) -> list[tuple[int, int]]:
    """Enough pairs to tie all the rows of both lists together."""
    return [(index, yours[0]) for index in mine] + [(mine[0], index) for index in yours[1:]]


def _by_neighbour(one: list[ProfileRow], ours: _Partners, other: list[ProfileRow]) -> Iterator[tuple[int, int]]:
    """Put each row that is still unmatched with the matched row above or below it in its own file."""
    for stretch in _stretches(ours):
        above = stretch[0] - 1
        below = stretch[-1] + 1
        if above < 0 or below == len(one):
            yield from ((index, ours[below if above < 0 else above][0]) for index in stretch)
            continue
        # A product is fused with the light work after it, but other fusions may be named for their last layer.
        follower = other[ours[below][0]]
        prepares = any(one[index].operator is OperatorKind.PREPARATION for index in stretch)
        fused_below = follower.may_include_earlier and follower.operator is not OperatorKind.PRODUCT and not prepares
        for index in stretch:
            row = one[index]
            if one[above].offloaded != one[below].offloaded:
                # One neighbour ran on the accelerator and the other did not. The row joins the one on its own device.
                goes_below = row.offloaded == one[below].offloaded
            else:
                goes_below = fused_below or row.operator is OperatorKind.PREPARATION
            yield index, ours[below if goes_below else above][0]
