"""CSV files as rows of cells, and the numbers in them as spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import clevercsv

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.text import read_text

SNIFFED_CHARACTERS = 4096
MOST_TITLE_ROWS = 1_000
"""How far down a header may be."""
GROUPING_SPACES = str.maketrans("", "", " \u00a0\u202f'")
SPACED = re.compile(r"\d{1,3}([ \u00a0\u202f']\d{3})+([.,]\d*)?")
PLAIN = {mark: re.compile(rf"\d+([{mark}]\d+)?") for mark in ".,"}
# A number as written where the key is the decimal mark and the other sign groups thousands.
SPELLINGS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}

Rows = Iterator[tuple[int, list[str]]]
"""The line number and stripped cells of each row that is not blank."""


class Sheet(NamedTuple):
    separator: str
    rows: Rows


def read_rows(path: Path) -> Rows:
    return read_table(path).rows


def read_table(path: Path) -> Sheet:
    text = read_text(path)
    dialect = clevercsv.Sniffer().sniff(text[:SNIFFED_CHARACTERS], delimiters=[",", ";", "\t"])
    if dialect is None or not dialect.delimiter:
        raise InputError("has no columns; separate them with commas, semicolons or tabs")
    return Sheet(dialect.delimiter, _rows(text, dialect.delimiter))


def _rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; look for an unclosed quote above") from None


def number(cell: str, decimal_mark: str) -> float | None:
    """The cell's value, or None if it is no number when `decimal_mark` marks the decimals."""
    if PLAIN[decimal_mark].fullmatch(cell):
        return float(cell.replace(",", "."))
    if SPACED.fullmatch(cell):
        cell = cell.translate(GROUPING_SPACES)
    if not SPELLINGS[decimal_mark].fullmatch(cell):
        return None
    try:
        return float(cell.replace(",", "") if decimal_mark == "." else cell.replace(".", "").replace(",", "."))
    except ValueError:  # a sign or a mark with no digits
        return None


def decimal_mark(cells: Iterable[tuple[int, str]], *, doubt_points: bool = False) -> str:
    """Decide for a whole table, from its (line, cell) pairs, whether 1,234 is about one or about a thousand.

    With nothing else to go by, 1.234 is about one, unless there is a reason to `doubt_points`.
    """
    evidence: dict[str, str] = {}
    ambiguous = None
    for line, cell in cells:
        if "," not in cell and ("." not in cell or "." in evidence):
            continue
        fitting = [mark for mark in ".," if number(cell, mark) is not None]
        if len(fitting) == 1:
            evidence.setdefault(fitting[0], f"{quoted(cell)} on line {line}")
        elif fitting and ("," in cell or doubt_points):
            ambiguous = ambiguous or f"line {line}: {quoted(cell)}"
    if len(evidence) == 2:
        raise InputError(f"mixes decimal points ({evidence['.']}) and commas ({evidence[',']}); use one of them")
    if ambiguous and not evidence:
        if "," not in ambiguous:
            raise InputError(f"{ambiguous} may have a decimal point or a thousands point; add a 0, or drop the point")
        raise InputError(f"{ambiguous} may have a decimal comma or a thousands comma; use a decimal point")
    return next(iter(evidence), ".")
