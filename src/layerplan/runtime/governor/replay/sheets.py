"""Reads a CSV file as columns of numbers."""

import math
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import not_a_number
from layerplan.core.files.tables import decimal_mark, number, read_rows
from layerplan.runtime.governor.replay.clock_times import CLOCK_TIME, clock_seconds
from layerplan.runtime.governor.replay.columns import Columns, Series, folded

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "none", "null", "-"})
"""The cells that stand for a missing reading."""
HEADER_WITHIN = 200
"""How many rows are searched for the header, and for a column's first clock time."""
Rows = list[tuple[int, list[str]]]
"""Each row's line in the file, and its cells."""


def read_sheet(path: Path, expected: Iterable[str]) -> Columns:
    """Find a CSV file's header and return its columns.

    `expected` holds the names and formulas that help to tell the header from a title or comments above it.
    """
    rows = list(read_rows(path))
    start = _header(rows, {folded(word) for text in expected for word in (text, *re.split(r"[/*+(),]", text))})
    line, header = rows[start]
    header = [header[0].removeprefix("#").strip(), *header[1:]]
    names = [folded(name) for name in header if name]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"line {line}: two columns are named {quoted(twice)}; rename one")
    body = [row for row in islice(rows, start + 1, None) if not row[1][0].startswith("#")]
    width = max(index for index, name in enumerate(header) if name) + 1
    for line, cells in body:
        if len(cells) > width and any(cells[len(header) :]):
            raise InputError(f"line {line}: has more cells than the header; if a comma marks decimals, use a point")
    # The decimal mark, a point or a comma, is one for the whole file.
    mark = decimal_mark((line, cell.removesuffix("%").strip()) for line, cells in body for cell in cells)
    table = Columns([line for line, _ in body], {})
    for index, name in enumerate(header):
        table.texts[folded(name)] = partial(_text_column, body, index)
        if name and any(CLOCK_TIME.fullmatch(_cell(cells, index)) for _, cells in body[:HEADER_WITHIN]):
            table.readers[name] = partial(_clock_column, body, index, name)
            table.clocks.append(name)
        elif name:
            table.readers[name] = partial(_column, body, index, name, mark)
    return table


def _header(rows: Rows, expected: set[str]) -> int:
    """The index of the header: the row that names most of what is expected, or else the last one above the numbers."""
    above = []  # for each row above the numbers, how many of the expected names it has
    for _, cells in rows[:HEADER_WITHIN]:
        filled = sum(map(bool, cells))
        mostly_numbers = filled > 1 and 2 * sum(map(_is_number, cells)) >= filled
        if mostly_numbers and not cells[0].startswith("#"):
            break
        above.append(sum(folded(cell.removeprefix("#")) in expected for cell in cells if cell))
    if not above:
        raise InputError("has no header; name the columns in a first line such as seconds,compute,memory,power")
    # A tie goes to the last row, or to the first if the whole file was searched and has no numbers.
    return max(range(len(above)), key=lambda index: (above[index], index if len(above) < len(rows) else -index))


def _is_number(cell: str) -> bool:
    if CLOCK_TIME.fullmatch(cell):
        return True
    return any(number(cell.removesuffix("%").strip(), mark) is not None for mark in ".,")


def _column(body: Rows, index: int, name: str, mark: str, as_share: bool) -> Series:
    values = np.full(len(body), np.nan)
    for row, (line, cells) in enumerate(body):
        cell = _cell(cells, index)
        value = number(cell.removesuffix("%").strip(), mark)
        if value is not None and math.isfinite(value):
            values[row] = value / 100 if as_share and cell.endswith("%") else value
        elif cell.casefold() not in MISSING:
            raise InputError(f"line {line}, column {quoted(name)}: {not_a_number(cell)}")
    return values


def _text_column(body: Rows, index: int) -> list[str]:
    return [_cell(cells, index) for _, cells in body]


def _clock_column(body: Rows, index: int, name: str, _as_share: bool) -> Series:
    stamps = []
    for line, cells in body:
        cell = _cell(cells, index)
        stamps.append(CLOCK_TIME.fullmatch(cell))
        if not stamps[-1] and cell.casefold() not in MISSING:
            raise InputError(f"line {line}, column {quoted(name)}: {quoted(cell)} is not a time such as 22:01:04")
    return clock_seconds(stamps, [line for line, _ in body])


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""
