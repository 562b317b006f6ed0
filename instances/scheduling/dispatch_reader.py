"""A dispatch table's CSV file as a result again, so that what goes to the board can be checked."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from layerplan.instances.errors import InputError, quoted, unknown
from layerplan.instances.fields import not_a_number
from layerplan.instances.files.documents import Document
from layerplan.instances.files.tables import decimal_mark, number, read_rows
from layerplan.instances.scheduling.checker.jobs import cycle_of, tolerance_of
from layerplan.instances.scheduling.workload import Task, Workload

COLUMNS = ("row", "device", "start", "end", "lap", "task", "job", "release", "first_layer", "last_layer", "waits_for")
NUMBERS = ("start", "end", "lap", "job", "release")


def read_dispatch_table(workload: Workload, path: Path) -> Document:
    tasks, timings = {task.name: task for task in workload.tasks}, workload.timings()
    cycle, tolerance = float(cycle_of(timings)), tolerance_of(workload)
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    positions = {task.name: {layer.name: index for index, layer in enumerate(task.layers)} for task in workload.tasks}
    jobs: dict[str, dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    releases, stretches = {}, []
    for line, row in _rows(path):
        task = tasks[_known(line, "task", row["task"], tasks)]
        device = _known(line, "device", row["device"], dict.fromkeys(workload.device_names()))
        first, last = (positions[task.name][_known(line, "layer", row[x], positions[task.name])] for x in COLUMNS[8:10])
        times = _times(task, first, last, device, overheads.get(device, 0.0))
        # A margin's rows are longer than their layers, which then share the room in proportion.
        stretch = (row["end"] - row["start"]) / sum(times) if sum(times) > tolerance else 1.0
        stretches.append(stretch if abs(stretch - 1) * sum(times) > tolerance else 1.0)
        if stretches[-1] < 1:
            raise InputError(f"line {line}: the row ends before its layers do, which take {sum(times):.10g}")
        start = row["start"] + row["lap"] * cycle
        for layer, time in zip(task.layers[first : last + 1], times, strict=True):
            jobs[task.name][int(row["job"])].append({"name": layer.name, "device": device, "start": start})
            start += stretches[-1] * time
        if row["job"] == 0:
            releases[task.name] = row["release"]
    entries = [
        {"name": name, "release": releases.get(name), "jobs": [{"layers": own[job]} for job in sorted(own)]}
        for name, own in jobs.items()
    ]
    return {"tasks": entries, "objective_name": "margin" if max(stretches, default=1) > 1 else "response"}


def _times(task: Task, first: int, last: int, device: str, overhead: float) -> list[float]:
    layers = task.layers[first : last + 1]
    return [layer.time.get(device, 0.0) + overhead * (index == 0) for index, layer in enumerate(layers)]


def _known(line: int, what: str, cell: str, names: dict[str, Any]) -> str:
    """Without the apostrophe that keeps a name from being a formula."""
    for name in cell[1:] if cell.startswith("'") else None, cell:
        if name in names:
            return name
    raise InputError(f"line {line}: {unknown(what, cell, names)}")


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    (_, header), *lines = read_rows(path)
    header = [cell.casefold() for cell in header]
    for column in set(COLUMNS[1:-1]).difference(header):
        raise InputError(f"has no column {quoted(column)}; a dispatch table comes from `layerplan export`")
    rows: list[tuple[int, dict[str, Any]]] = [
        (line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))) for line, cells in lines
    ]
    mark = decimal_mark((line, row[column]) for line, row in rows for column in NUMBERS)
    for line, row in rows:
        for column in NUMBERS:
            if (value := number(row[column], mark)) is None:
                raise InputError(f"line {line}, column {quoted(column)}: {not_a_number(row[column])}")
            row[column] = value
    return rows
