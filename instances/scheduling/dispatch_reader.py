"""Read a dispatch table's CSV file back into a result, so that what goes to the board can be checked.

Each row is some layers of one job that run back to back on one device. It starts at `start + lap * hyperperiod`.
"""

import itertools
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

from layerplan.core import limits
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import FORMULA_STARTS, not_a_number
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.tables import MOST_TITLE_ROWS, Rows, decimal_mark, number, read_rows
from layerplan.instances.scheduling.checker.jobs import cycle_of, resolution_of
from layerplan.instances.scheduling.dispatch import COLUMNS, PLACED_ON, count_jobs
from layerplan.instances.scheduling.problem import Task, Workload

NUMBERS = ("start", "end", "lap", "job", "release")
"""The columns that hold numbers."""
COUNTS = ("lap", "job")
"""The columns that hold whole numbers from 0."""
NEEDED = COLUMNS[1:-1]
"""The columns that a table must have: all but `row` and `waits_for`, which the checker does not need."""
LARGEST = 1e18
"""The largest size of a number in a cell."""


def read_dispatch_table(workload: Workload, path: Path) -> Document:
    """Read the table at `path` as the document of a per-job result for `workload`."""
    with naming("its workload"):
        count_jobs(workload)  # refuses a hyperperiod that is too long to unroll
    tasks = {task.name: task for task in workload.tasks}
    devices = dict.fromkeys(workload.device_names())
    cycle = float(cycle_of(workload.timings()))
    resolution = resolution_of(workload)
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    positions = {task.name: {layer.name: index for index, layer in enumerate(task.layers)} for task in workload.tasks}
    # By task and job number: the name, device and start of each layer.
    jobs: dict[str, dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    releases = {}
    is_stretched = False
    runs = 0
    for line, row in _rows(path):
        task = tasks[_known(line, "task", row["task"], tasks)]
        # A row that takes no time leaves `device` empty, and names its device under PLACED_ON.
        device = _known(line, "device", row["device"] or row.get(PLACED_ON, ""), devices)
        position = positions[task.name]
        first = position[_known(line, "layer", row["first_layer"], position)]
        last = position[_known(line, "layer", row["last_layer"], position)]
        if last < first:
            raise InputError(f"line {line}: the last layer comes before the first in the workload; swap them")
        runs += last - first + 1
        limits.require_at_most(runs, limits.UNROLLED_RUNS, "layer runs")
        times = _times(task, first, last, device, overheads.get(device, 0.0))
        # In a schedule solved for `margin`, a row is longer than its layers, which share the spare time in proportion.
        work = sum(times)
        length = row["end"] - row["start"]
        stretch = length / work if work > resolution and abs(length - work) > resolution else 1.0
        if stretch < 1:
            raise InputError(f"line {line}: the row ends before its layers do, which take {work:.10g}")
        if not row["device"] and max(work, length) > resolution:
            raise InputError(f"line {line}: the row takes time, so it needs a device; export the table again")
        is_stretched |= stretch > 1
        start = row["start"] + row["lap"] * cycle
        slots = jobs[task.name][int(row["job"])]
        for layer, time in zip(task.layers[first : last + 1], times, strict=True):
            slots.append({"name": layer.name, "device": device, "start": start})
            start += stretch * time
        if row["job"] == 0:
            releases[task.name] = row["release"]
    entries = [
        {"name": name, "release": releases.get(name), "jobs": [{"layers": by_number[job]} for job in sorted(by_number)]}
        for name, by_number in jobs.items()
    ]
    return {"tasks": entries, "objective_name": "margin" if is_stretched else "response"}


def _times(task: Task, first: int, last: int, device: str, overhead: float) -> list[float]:
    """The time of each layer in a row. The first one carries the segment's overhead."""
    layers = task.layers[first : last + 1]
    return [layer.time.get(device, 0.0) + (overhead if index == 0 else 0.0) for index, layer in enumerate(layers)]


def _known(line: int, what: str, cell: str, names: dict[str, Any]) -> str:
    """The one of `names` that a cell holds, less the apostrophe that stops a spreadsheet reading a formula."""
    name = cell if cell.isascii() else unicodedata.normalize("NFC", cell)
    if name.startswith("'") and name[1:].startswith(FORMULA_STARTS) and name[1:] in names:
        return name[1:]
    if name not in names:
        raise InputError(f"line {line}: {unknown(what, cell, names)}")
    return name


def _header(rows: Rows) -> list[str]:
    """The first row with most of the headings, since a title may stand above it."""
    for _, cells in itertools.islice(rows, MOST_TITLE_ROWS):
        header = ["_".join(cell.casefold().split()) for cell in cells]
        missing = [column for column in NEEDED if column not in header]
        if len(missing) > len(NEEDED) / 2:
            continue
        if missing:
            raise InputError(f"has no column {quoted(missing[0])}; a dispatch table comes from `layerplan export`")
        repeated = [column for column in NEEDED if header.count(column) > 1]
        if repeated:
            raise InputError(f"has two columns {quoted(repeated[0])}; keep one")
        return header
    raise InputError(f"has no header such as `{','.join(COLUMNS[:4])}`; a dispatch table comes from `layerplan export`")


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """Each row's line number and its cells by column, with the numbers parsed."""
    lines = read_rows(path)
    header = _header(lines)
    places = {column: header.index(column) for column in (*NEEDED, PLACED_ON) if column in header}
    rows: list[tuple[int, dict[str, Any]]] = [
        (line, {column: cells[place] if place < len(cells) else "" for column, place in places.items()})
        for line, cells in itertools.islice(lines, limits.UNROLLED_RUNS + 1)
    ]
    limits.require_at_most(len(rows), limits.UNROLLED_RUNS, "rows")
    mark = decimal_mark((line, row[column]) for line, row in rows for column in NUMBERS)
    for line, row in rows:
        for column in NUMBERS:
            value = number(row[column], mark)
            if value is None or abs(value) > LARGEST:
                raise InputError(f"line {line}, column {quoted(column)}: {not_a_number(row[column])}")
            if column in COUNTS and (value < 0 or not value.is_integer()):
                raise InputError(
                    f"line {line}, column {quoted(column)}: {value:g} is no count; write 0, 1, 2 and so on"
                )
            row[column] = value
    return rows
