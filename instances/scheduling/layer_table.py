"""A task's layers from a CSV table.

Its columns are `layer`, one for each device or pool, and optionally `transfer_<device>`, `power_<device>` and `after`.
"""

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from layerplan.core import limits
from layerplan.core.errors import InputError, nearest, quoted, unknown
from layerplan.core.fields import not_a_number
from layerplan.core.files.tables import MOST_TITLE_ROWS, decimal_mark, number, read_table

Row = tuple[int, list[str]]
"""A row's line number in the file, and its cells."""
Column = tuple[str, ...]
"""Where a column's cells go in a layer: ("time", "gpu"), ("transfer", "gpu", "cpu"), ("name",) or ("after",).

The second example is the transfer to the gpu from the cpu. A column of more than one part holds numbers.
"""

MOST_COLUMNS = 100_000
"""The most columns in a layer table."""
MOST_CELLS = 20_000_000
"""The most cells in a layer table, counted as its rows times its columns."""
NO_PREDECESSOR = ("[]", "-", "none")
"""The ways to write in the `after` column that a layer waits for nothing."""
TOTAL_LABELS = ("total", "totals", "sum", "grand total")
HEADING_UNIT = re.compile(r"(.+)_(s|ms|us|μs|ns|w|mw)")
IMPORTED = re.compile(r"(?P<format>\w+) with margin (?P<margin>\d+(\.\d+)?)")
"""The remark that the command `layerplan import` puts in each row."""


class ParsedLayerTable(NamedTuple):
    """What a layer table says."""

    layers: list[dict[str, Any]]
    """Each layer as the document that it would be if written inline in the workload."""
    imported: dict[str, str | float] | None
    """The profiler's `format` and the `margin` on its times, if `import` wrote the table."""


def read_layers(path: Path, devices: list[str], unit: str) -> ParsedLayerTable:
    """Read the layer table at `path`, for a workload with this unit and these names of devices and pools."""
    known = _known_columns(devices)
    separator, remaining = read_table(path)
    header = _find_header(remaining)
    rows = list(itertools.islice(remaining, limits.LAYERS + 1))
    limits.require_at_most(len(rows), limits.LAYERS, "layers")
    limits.require_at_most(len(header), MOST_COLUMNS, "columns")
    limits.require_at_most(len(rows) * len(header), MOST_CELLS, "cells")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"line {line}: more cells than the header has; quote any cell that holds the separator")
        cells += [""] * (len(header) - len(cells))

    columns = {index: column for index, text in enumerate(header) if (column := _column(text, known, devices, unit))}
    if len(set(columns.values())) < len(columns):
        counts = Counter(columns.values())
        index = next(index for index, column in columns.items() if counts[column] > 1)
        raise InputError(f"two columns mean {quoted(header[index])}; keep one")
    name_at = next(index for index, column in columns.items() if column == ("name",))
    names = {unicodedata.normalize("NFC", cells[name_at]) for _, cells in rows}
    for index, text in enumerate(header):
        if index not in columns:
            _require_remarks(text, [cells[index] for _, cells in rows], names, known)

    numeric = [index for index, column in columns.items() if len(column) > 1]
    # Where commas mark decimals, a spreadsheet saves 850 and 1234 as 850;1.234. So a point may be a thousands separator
    # if the table's numbers are likely to be that large.
    has_hundreds = (len(cell) == 3 and cell.isdecimal() for _, cell in _cells_in(rows, numeric))
    points_are_ambiguous = separator != "," and (unit == "us" or any(has_hundreds))
    mark = decimal_mark(_cells_in(rows, numeric), doubt_points=points_are_ambiguous)
    layers = [_layer(row, header, columns, mark, names) for row in rows]
    _refuse_totals(layers, rows)
    remark = next(filter(None, map(IMPORTED.fullmatch, rows[0][1] if rows else [])), None)
    return ParsedLayerTable(layers, remark and {"format": remark["format"], "margin": float(remark["margin"])})


def _cells_in(rows: list[Row], columns: list[int]) -> Iterator[tuple[int, str]]:
    """Each cell of some columns, with its line. As a list, the largest table's would take over a gigabyte."""
    return ((line, cells[index]) for line, cells in rows for index in columns)


def _folded(heading: str) -> str:
    """A heading in lower case, with spaces, dashes and brackets turned into single underscores."""
    return re.sub(r"[\s_()\[\]-]+", "_", unicodedata.normalize("NFKC", heading).casefold()).strip("_")


def _known_columns(devices: list[str]) -> dict[str, Column]:
    """What each folded heading means, for a workload with these devices."""
    known: dict[str, Column] = {"layer": ("name",), "after": ("after",)}
    for device in devices:
        if _folded(device) in known:
            raise InputError(f"a column cannot tell the device {quoted(device)} from another name; rename the device")
        known[_folded(device)] = "time", device
    return {f"{key}_{_folded(device)}": (key, device) for key in ("transfer", "power") for device in devices} | known


def _find_header(rows: Iterator[Row]) -> list[str]:
    for _, cells in itertools.islice(rows, MOST_TITLE_ROWS):
        if sum(map(bool, cells)) > 1 and any(_folded(cell) == "layer" for cell in cells[:MOST_COLUMNS]):
            return cells
    raise InputError('has no header with a column "layer"; start the table with a row such as `layer,cpu,gpu`')


def _column(heading: str, known: dict[str, Column], devices: list[str], unit: str) -> Column | None:
    """What a heading means, also as `transfer_a_to_b` or with a unit after it. None means that it is unknown."""
    name = _folded(heading)
    if name in known:
        return known[name]
    source, _, target = name.partition("_to_")
    # For `transfer_cpu_to_gpu`, `known[source]` is ("transfer", "cpu") and `known[target]` is ("time", "gpu").
    if len(known.get(source, ())) == len(known.get(target, ())) == 2 and known[source][0] == "transfer":
        return "transfer", known[target][1], known[source][1]
    if (match := HEADING_UNIT.fullmatch(name)) and (column := _column(match[1], known, devices, unit)):
        if column[0] == "power" and match[2] != "w":
            raise InputError(f"the column {quoted(heading)} is not in watts; convert it")
        if column[0] != "power" and match[2].replace("μ", "u") != unit:
            raise InputError(f"the column {quoted(heading)} is not in the workload's unit, {unit}; convert one")
        return column
    return None


def _require_remarks(heading: str, cells: list[str], names: set[str], known: dict[str, Column]) -> None:
    """Refuse an unknown column, unless it is empty or holds mere remarks.

    It is refused if it holds a number or a layer's name, or if its heading is close to a known one.
    """
    filled = [cell for cell in cells if cell]
    holds_data = any(cell in names or number(cell, ".") is not None or number(cell, ",") is not None for cell in filled)
    if filled and (holds_data or nearest(_folded(heading), known)):
        hint = "a device's column needs its name in `devices`"
        if "+" in heading:  # as `import` names a device that keeps two busy
            hint = "a device that keeps others busy needs an entry such as {name: a+b, occupies: [a, b]} in `devices`"
        raise InputError(f"{unknown('column', heading, known)} ({hint})")


def _layer(row: Row, header: list[str], columns: dict[int, Column], mark: str, names: set[str]) -> dict[str, Any]:
    """The document of the layer in one row. `mark` is the decimal mark, and `names` are all the table's layers."""
    line, cells = row
    layer: dict[str, Any] = {"time": {}, "transfer": {}}
    if not any(cells[index] for index, column in columns.items() if column == ("name",)):
        raise InputError(f"line {line}: names no layer; give it a name, or delete it if it is a row of units or totals")
    for index, column in columns.items():
        cell = cells[index]
        if not cell:
            continue
        if len(column) == 1:
            layer[column[0]] = cell if column[0] == "name" else _predecessors(cell, names)
            continue
        value = number(cell, mark)
        if value is None:
            raise InputError(f"line {line}, column {quoted(header[index])}: {not_a_number(cell)}, or leave it empty")
        table = layer.setdefault(column[0], {})
        if len(column) == 3:
            table = table.setdefault(column[1], {})
        if not isinstance(table, dict) or column[-1] in table:
            raise InputError(f"line {line}: the transfer to {quoted(column[1])} is given both flat and by source")
        table[column[-1]] = value
    return layer


def _predecessors(cell: str, names: set[str]) -> list[str]:
    """Split a cell of the `after` column into names. One of `names` is kept whole, even if it holds a space."""
    cell = unicodedata.normalize("NFC", cell)
    if cell in names:
        return [cell]
    if cell.casefold() in NO_PREDECESSOR:
        return []
    parts = [part.strip() for part in re.split(r"[,;|]", cell.removeprefix("[").removesuffix("]"))]
    return [name for part in parts for name in ([part] if part in names else part.split())]


def _refuse_totals(layers: list[dict[str, Any]], rows: list[Row]) -> None:
    """Refuse a last row of totals, which would double the network. A real layer may still be called "sum"."""
    if len(layers) < 2:
        return
    label = layers[-1]["name"].casefold().rstrip(":")
    if label not in TOTAL_LABELS:
        return
    sums_up = all(  # within 2%, since the cells may be rounded
        math.isclose(time, sum(layer["time"].get(device, 0) for layer in layers[:-1]), rel_tol=0.02)
        for device, time in layers[-1]["time"].items()
    )
    if sums_up or "total" in label:
        raise InputError(f"line {rows[-1][0]}: this looks like a row of totals; delete it, or rename the layer")
