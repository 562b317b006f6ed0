"""Checks that two profiles are of one network, once their rows have been matched as far as they can be.

A "product" is a convolution or a matrix product. Optimisers may rename one but keep a row for it, so their count and
their sizes tell networks apart.

A row is one timed entry of a profile. It is "light" if it does elementwise work or the like, which optimisers freely
fuse or add. A block is a run of rows that does the same work in every device's profile, and becomes one layer.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from layerplan.core.errors import InputError, quoted
from layerplan.runtime.importers.operators import OperatorKind
from layerplan.runtime.importers.profile import ProfileRow

MOST_SHOWN = 8
"""The most unmatched rows of each file that the error lists."""
CHANNEL_BLOCKS = (8, 16)
"""The multiples that ONNX Runtime pads channels to, by the processor's vector width."""
MOST_UNEXPLAINED = 0.05
"""The share of a file's time that may be in unexplained rows: those that match nothing and are not light.

Raising it lets in more builds that fold a small layer away, and more networks that differ by a small layer.
"""
MOST_UNEXPLAINED_ROWS = 0.1
"""The share of a file's rows that may be unexplained, so that one slow layer in common does not make networks alike."""
FEW_ROWS = 5
"""This many rows may be unexplained, however small the network is."""
FEW_PRODUCTS = 2
"""So many products may always differ. An optimiser drops one only if it is constant or repeated, which is rare."""


@dataclass(frozen=True)
class MatchedRows:
    """One file's rows, with how each was matched."""

    device: str
    rows: list[ProfileRow]
    by_name: list[bool]
    """For each row, whether the other file mentions its first layer, which in a fusion is the product itself."""
    placed: list[bool]
    """For each row, whether it was matched by name, or put with a row of the other file that may include it."""
    blocks: list[int]
    """The block of each row, once the rest have joined their neighbours."""


def require_same_network(one: MatchedRows, other: MatchedRows) -> None:
    """Refuse two profiles that differ by more than an optimiser explains, and show the rows that differ."""
    title = f"the profiles of {one.device} and {other.device} cannot be aligned"
    if _differs(one, other) or _differs(other, one):
        lines = [f"{title}, as these rows match nothing:", *_unmatched_lines(one), *_unmatched_lines(other)]
        raise InputError(
            "\n".join(lines) + "\nCheck that both are of one model. If they are, time its blocks apart: "
            "`layerplan split MODEL.onnx --blocks N -o DIR`."
        )
    counterparts = {(row.names, row.operator): row for row in other.rows if row.names and row.output_shape}
    shared = [
        (row, counterparts[row.names, row.operator])
        for row in one.rows
        if row.output_shape and (row.names, row.operator) in counterparts
    ]
    resized = [(row, counterpart) for row, counterpart in shared if not _same_size(row, counterpart)]
    # Only a majority counts, since a few sizes may depend on the data, as after non-maximum suppression.
    if 2 * len(resized) > len(shared):
        row, counterpart = resized[0]
        raise InputError(
            f"{title}, as most layers differ in size: {quoted(row.label)} has {row.output_size:,} outputs on "
            f"{one.device} and {counterpart.output_size:,} on {other.device}; profile one model with one input shape"
        )


def _same_size(one: ProfileRow, other: ProfileRow) -> bool:
    """Whether two outputs are alike but for their layout. A blocked layout pads the channels, which it puts second."""
    if one.output_size == other.output_size:
        return True
    small, large = sorted([one.output_shape, other.output_shape], key=math.prod)
    if len(large) != 4 or 0 in large or large[1] % CHANNEL_BLOCKS[0]:
        return False
    # `large` is (batch, padded channels, height, width). Work out how many channels would give the size of `small`.
    channels, rest = divmod(math.prod(small) * large[1], math.prod(large))
    return not rest and channels in small and large[1] - channels < CHANNEL_BLOCKS[-1]


def _differs(one: MatchedRows, other: MatchedRows) -> bool:
    """Whether `one` does too much work that `other` has no place for."""
    if not any(one.placed):
        return True
    products = {*surplus_products(one, other), *_without_same_name(one, other), *_without_equal_size(one, other)}
    if len(products) > max(FEW_PRODUCTS, MOST_UNEXPLAINED_ROWS * len(_products(one))):
        return True
    unplaced = {
        index for index, row in enumerate(one.rows) if row.operator is OperatorKind.OTHER and not one.placed[index]
    }
    unexplained = [one.rows[index] for index in products | unplaced]
    num_rows = sum(not row.operator.is_light for row in one.rows)
    if len(unexplained) > max(FEW_ROWS, MOST_UNEXPLAINED_ROWS * num_rows):
        return True
    return sum(row.mean for row in unexplained) > MOST_UNEXPLAINED * sum(row.mean for row in one.rows)


def _products(file: MatchedRows) -> dict[int, ProfileRow]:
    return {index: row for index, row in enumerate(file.rows) if row.operator is OperatorKind.PRODUCT}


def _opaque_blocks(file: MatchedRows) -> set[int]:
    """The blocks with a row that may include anything, in which products cannot be counted."""
    return {block for row, block in zip(file.rows, file.blocks, strict=True) if row.is_opaque}


def _without_same_name(one: MatchedRows, other: MatchedRows) -> Iterator[int]:
    """Yield the index of each product of `one` that kept its name, if `other` lacks that name.

    Each renamed product that `other` has in the same block excuses one of them, and an opaque row there excuses all.
    """
    renamed = Counter(other.blocks[index] for index, row in _products(other).items() if row.renamed)
    opaque = _opaque_blocks(other)
    for index, row in _products(one).items():
        block = one.blocks[index]
        if not (row.renamed or one.by_name[index] or block in opaque):
            renamed[block] -= 1
            if renamed[block] < 0:
                yield index


def _without_equal_size(one: MatchedRows, other: MatchedRows) -> Iterator[int]:
    """The products whose output is like that of no product in `other`, where both files give all their shapes."""
    shapes = {row.output_shape: row for row in _products(other).values()}
    if () in shapes or _opaque_blocks(other):
        return
    sizes = {row.output_size for row in shapes.values()}
    for index, row in _products(one).items():
        if (
            row.output_shape
            and row.output_size not in sizes
            and not any(_same_size(row, theirs) for theirs in shapes.values())
        ):
            yield index


def surplus_products(one: MatchedRows, other: MatchedRows, by_size: bool = False) -> Iterator[int]:
    """Yield the indices of the surplus products of `one`: if a block has 3 in `one` and 1 in `other`, up to 2 of them.

    Renaming never changes a block's count of products. A product that kept its name and is matched by it is no surplus.
    With `by_size`, the products of each output size are counted apart.
    """

    def groups(file: MatchedRows) -> dict[int, tuple[int, int | None]]:
        products = _products(file).items()
        return {index: (file.blocks[index], row.output_size if by_size else None) for index, row in products}

    ours = groups(one)
    surplus = Counter(ours.values()) - Counter(groups(other).values())
    opaque = _opaque_blocks(other)
    for index, group in ours.items():
        if surplus[group] and one.blocks[index] not in opaque and (one.rows[index].renamed or not one.by_name[index]):
            surplus[group] -= 1
            yield index


def _unmatched_lines(file: MatchedRows) -> list[str]:
    """List the rows that found no place, or else those that only their position placed, the longest first."""
    matched = file.by_name if all(file.placed) else file.placed
    alone = [row for row, found in zip(file.rows, matched, strict=True) if not found]
    shown = sorted(range(len(alone)), key=lambda index: -alone[index].mean)[:MOST_SHOWN]
    lines = [f"  {quoted(alone[index].label)}  {alone[index].mean:.4g} ms" for index in sorted(shown)]
    if len(alone) > MOST_SHOWN:
        lines.append(f"  and {len(alone) - MOST_SHOWN} more")
    return [f"only on {file.device}:", *lines] if alone else []
