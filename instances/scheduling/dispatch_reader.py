"""A dispatch table's CSV file as a result again, so that what goes to the board can be checked."""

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
from layerplan.instances.scheduling.checker.jobs import cycle_of, tolerance_of
from layerplan.instances.scheduling.dispatch import COLUMNS, PLACED_ON, jobs_per_cycle
from layerplan.instances.scheduling.problem import Task, Workload

NUMBERS = ("start", "end", "lap", "job", "release")
COUNTS = ("lap", "job")
NEEDED = COLUMNS[1:-1]
LARGEST = 1e18


def read_dispatch_table(workload: Workload, path: Path) -> Document:
    with naming("its workload"):
        jobs_per_cycle(workload)
    tasks, devices = {task.name: task for task in workload.tasks}, dict.fromkeys(workload.device_names())
    cycle, tolerance = float(cycle_of(workload.timings())), tolerance_of(workload)
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    positions = {task.name: {layer.name: index for index, layer in enumerate(task.layers)} for task in workload.tasks}
    jobs: dict[str, dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    releases, is_stretched, runs = {}, False, 0
    for line, row in _rows(path):
        task = tasks[_known(line, "task", row["task"], tasks)]
        device = _known(line, "device", row["device"] or row.get(PLACED_ON, ""), devices)
        first, last = (positions[task.name][_known(line, "layer", row[x], positions[task.name])] for x in COLUMNS[8:10])
        if last < first:
            raise InputError(f"line {line}: the last layer comes before the first in the workload; swap them")
        limits.require_at_most(runs := runs + last - first + 1, limits.UNROLLED_RUNS, "layer runs")
        times = _times(task, first, last, device, overheads.get(device, 0.0))
        # A margin's rows are longer than their layers, which then share the room in proportion.
        work, length = sum(times), row["end"] - row["start"]
        stretch = length / work if work > tolerance and abs(length - work) > tolerance else 1.0
        if stretch < 1:
            raise InputError(f"line {line}: the row ends before its layers do, which take {work:.10g}")
        if not row["device"] and max(work, length) > tolerance:
            raise InputError(f"line {line}: the row takes time, so it needs a device; export the table again")
        is_stretched |= stretch > 1
        start, slots = row["start"] + row["lap"] * cycle, jobs[task.name][int(row["job"])]
        for layer, time in zip(task.layers[first : last + 1], times, strict=True):
            slots.append({"name": layer.name, "device": device, "start": start})
            start += stretch * time
        if row["job"] == 0:
            releases[task.name] = row["release"]
    entries = [
        {"name": name, "release": releases.get(name), "jobs": [{"layers": own[job]} for job in sorted(own)]}
        for name, own in jobs.items()
    ]
    return {"tasks": entries, "objective_name": "margin" if is_stretched else "response"}


def _times(task: Task, first: int, last: int, device: str, overhead: float) -> list[float]:
    layers = task.layers[first : last + 1]
    return [layer.time.get(device, 0.0) + overhead * (index == 0) for index, layer in enumerate(layers)]


def _known(line: int, what: str, cell: str, names: dict[str, Any]) -> str:
    """Without the apostrophe that keeps a name from being a formula."""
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
        if len(missing := [column for column in NEEDED if column not in header]) > len(NEEDED) / 2:
            continue
        if missing:
            raise InputError(f"has no column {quoted(missing[0])}; a dispatch table comes from `layerplan export`")
        for column in (column for column in NEEDED if header.count(column) > 1):
            raise InputError(f"has two columns {quoted(column)}; keep one")
        return header
    raise InputError(f"has no header such as `{','.join(COLUMNS[:4])}`; a dispatch table comes from `layerplan export`")


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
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
            if (value := number(row[column], mark)) is None or abs(value) > LARGEST:
                raise InputError(f"line {line}, column {quoted(column)}: {not_a_number(row[column])}")
            if column in COUNTS and (value < 0 or not value.is_integer()):
                raise InputError(
                    f"line {line}, column {quoted(column)}: {value:g} is no count; write 0, 1, 2 and so on"
                )
            row[column] = value
    return rows
