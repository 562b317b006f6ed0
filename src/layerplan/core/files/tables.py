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
"""How much of a file is used to detect its separator. A larger value is surer and slower."""
MOST_TITLE_ROWS = 1_000
"""The most rows that may come before the header."""
GROUPING_SPACES = str.maketrans("", "", " \u00a0\u202f'")
# A number whose thousands are grouped by spaces or apostrophes, as in 1 234,5.
SPACED = re.compile(r"\d{1,3}([ \u00a0\u202f']\d{3})+([.,]\d*)?")
# A number without grouping, by its decimal mark.
PLAIN = {mark: re.compile(rf"\d+([{mark}]\d+)?") for mark in ".,"}
# Any number, by its decimal mark. The other mark may group thousands: 1,234.5 under "." and 1.234,5 under ",".
SPELLINGS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}

Rows = Iterator[tuple[int, list[str]]]
"""The line number and stripped cells of each row that is not blank."""


class Sheet(NamedTuple):
    """A CSV file's rows, with the separator that was detected in it."""

    separator: str
    rows: Rows


def read_rows(path: Path) -> Rows:
    """Read the rows of a CSV file, whichever separator it has."""
    return read_table(path).rows


def read_table(path: Path) -> Sheet:
    """Open a file of columns that are separated by commas, semicolons or tabs."""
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
    """Return the cell's value, or None if it is no number when `decimal_mark` marks the decimals."""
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
    """Return the decimal mark, `.` or `,`, that a table's (line, cell) pairs use. Raises `InputError` if unclear.

    The cell 1,234 may be about one or about a thousand, so other cells have to decide. With nothing else to go by,
    1.234 is taken as about one, unless `doubt_points` says that a point too may group thousands.
    """
    evidence: dict[str, str] = {}  # for each mark, the first cell that is a number only with that mark
    ambiguous = None  # the first cell in doubt, which is a number with either mark
    for line, cell in cells:
        if "," not in cell and ("." not in cell or "." in evidence):
            continue  # it has no mark, or only points, which are already known to be decimal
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
