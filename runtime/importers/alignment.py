"""Several devices' rows of one network, grouped into blocks that are the same work on each.

Rows that mention the same layer belong together. A row that the other file does not mention joins every row there that
may hide it, so that doubt makes a block larger and never moves time across a boundary.
"""

import itertools
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

from layerplan.instances.errors import InputError, quoted
from layerplan.runtime.importers.profile import Row

MOST_SHOWN = 8

_Partners = list[list[int]]
"""For each row of one file, the rows of the other that it belongs with."""


def align(files: dict[str, list[Row]]) -> dict[str, list[int]]:
    """Number the block of each row. Blocks follow the first file, whose order is a valid one for every device."""
    (lead, leading), *others = files.items()
    reach = list(range(len(leading)))
    """The last row of the first file that each of its rows must share a block with."""
    anchors = {lead: list(reach)}
    for device, rows in others:
        ours, theirs = _match(leading, rows)
        _require_matched({lead: (leading, ours), device: (rows, theirs)})
        for partners in theirs:
            reach[min(partners)] = max(reach[min(partners)], max(partners))
        anchors[device] = [partners[0] for partners in theirs]
    blocks, block, end = [], -1, -1
    for index, last in enumerate(reach):
        block, end = block + (index > end), max(end, last)
        blocks.append(block)
    return {device: [blocks[index] for index in indices] for device, indices in anchors.items()}


def _match(one: list[Row], other: list[Row]) -> tuple[_Partners, _Partners]:
    ours: _Partners = [[] for _ in one]
    theirs: _Partners = [[] for _ in other]

    def join(pairs: list[tuple[int, int]]) -> None:
        for mine, yours in pairs:
            ours[mine].append(yours)
            theirs[yours].append(mine)

    join(list(_by_name(one, other)))
    # With no name in common they may be two networks, unless one file has no names to offer.
    if any(ours) or not any(row.names for row in one) or not any(row.names for row in other):
        join([*_by_place(one, ours, other, theirs), *((b, a) for a, b in _by_place(other, theirs, one, ours))])
    return ours, theirs


def _by_name(one: list[Row], other: list[Row]) -> Iterator[tuple[int, int]]:
    here, there = _mentions(one), _mentions(other)
    # Made-up labels are numbered as they come, so they agree by more than chance only if all do.
    if Counter(row.label for row in one if not row.names) != Counter(row.label for row in other if not row.names):
        there = {key: rows for key, rows in there.items() if other[rows[0]].names}
    for key, mine in here.items():
        if len(yours := there.get(key, [])) == len(mine):
            yield from zip(mine, yours, strict=True)
        elif yours:
            yield from _star(mine, yours)


def _mentions(rows: list[Row]) -> dict[str, list[int]]:
    mentions = defaultdict(list)
    for index, row in enumerate(rows):
        for name in dict.fromkeys(row.names or (row.label,)):
            mentions[name].append(index)
    return mentions


def _by_place(one: list[Row], ours: _Partners, other: list[Row], theirs: _Partners) -> Iterator[tuple[int, int]]:
    """Place each stretch of unmatched rows by the matched rows on either side of it."""
    hiding = [index for index, row in enumerate(other) if _hides(row)]
    stretch_at = {end: stretch for stretch in _stretches(theirs) for end in (stretch[0], stretch[-1])}
    latest = list(itertools.accumulate((max(x, default=-1) for x in ours), max))
    earliest = list(itertools.accumulate((min(x, default=len(other)) for x in reversed(ours)), min))[::-1]
    for stretch in _stretches(ours):
        before, after = latest[stretch[0]], earliest[stretch[0]]
        sides = [index for index in (before, after) if 0 <= index < len(other)]
        between = sorted({*stretch_at.get(before + 1, ()), *stretch_at.get(after - 1, ())})
        homes = [index for index in between if _hides(other[index])]
        if before in sides and (other[before].hides_later or (before == after and other[before].subgraph)):
            homes.append(before)
        if after in sides and other[after].hides_earlier:
            homes.append(after)
        # Where the devices take branches in different orders, any subgraph up to the next may hold the stretch.
        if before > after or not (homes or between):
            reached = hiding[bisect_left(hiding, min(before + 1, after)) : bisect_left(hiding, before + 1) + 1]
            homes += [index for index in reached if other[index].subgraph or index <= before]
        if not homes and not between and all(_hides(one[index]) for index in stretch):
            homes = sides  # made up by one runtime, for work that the other did on the way
        if homes:
            yield from _star(stretch, homes)


def _hides(row: Row) -> bool:
    return row.hides_earlier or row.hides_later


def _stretches(partners: _Partners) -> list[list[int]]:
    runs = itertools.groupby(range(len(partners)), key=lambda index: bool(partners[index]))
    return [list(indices) for matched, indices in runs if not matched]


def _star(mine: list[int], yours: list[int]) -> list[tuple[int, int]]:
    """Enough pairs to tie all of both lists together."""
    return [(index, yours[0]) for index in mine] + [(mine[0], index) for index in yours[1:]]


def _require_matched(files: dict[str, tuple[list[Row], _Partners]]) -> None:
    lines = []
    for device, (rows, partners) in files.items():
        if alone := [row for row, matches in zip(rows, partners, strict=True) if not matches]:
            lines.append(f"only on {device}:")
            lines += [f"  {quoted(row.label)}  {row.mean:.4g} ms" for row in alone[:MOST_SHOWN]]
            lines += [f"  and {len(alone) - MOST_SHOWN} more"] if len(alone) > MOST_SHOWN else []
    if lines:
        raise InputError(
            "\n".join(
                [f"the profiles of {' and '.join(files)} cannot be aligned, as these rows match nothing:", *lines]
            )
            + "\nCheck that both are of one model. If they are, time its blocks apart: "
            "`layerplan split MODEL.onnx --blocks N -o DIR`."
        )
