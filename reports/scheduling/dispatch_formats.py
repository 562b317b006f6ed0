"""The dispatch table for other programs: as CSV, as a C header, and as a trace that Perfetto opens."""

import json
from collections.abc import Callable

from layerplan.instances.scheduling.checker.jobs import cycle_of
from layerplan.instances.scheduling.dispatch import COLUMNS, PLACED_ON, Dispatch, Row
from layerplan.instances.scheduling.problem import PER_SECOND
from layerplan.reports.markup import as_csv
from layerplan.reports.parts import Cell, Table


def _tidy(time: float) -> float:
    return float(f"{time:.15g}")


def _csv(table: Dispatch) -> str:
    columns = list(COLUMNS) if all(row.takes_time for row in table.rows) else [*COLUMNS, PLACED_ON]
    return as_csv(Table("Dispatch", columns, [_cells(row)[: len(columns)] for row in table.rows]))


def _cells(row: Row) -> list[Cell]:
    device, placed_on = (row.device, "") if row.takes_time else ("", row.device)
    waits = " ".join(str(other.number) for other in row.waits_for)
    when: list[Cell] = [_tidy(row.start), _tidy(row.end), row.lap]
    what: list[Cell] = [row.task, row.job, _tidy(row.release), row.first_layer, row.last_layer]
    return [row.number, device, *when, *what, waits, placed_on]


def _c_string(text: str) -> str:
    """UTF-8 in octal escapes, which no compiler reads as a quote, a trigraph or the start of a longer escape."""
    return (
        '"' + "".join(chr(x) if 32 <= x < 127 and chr(x) not in '"\\?' else f"\\{x:03o}" for x in text.encode()) + '"'
    )


def _c_header(table: Dispatch) -> str:
    from layerplan.reports.page import render

    workload, nanoseconds = table.workload, 1e9 / PER_SECOND[table.workload.unit]
    devices = {name: index for index, name in enumerate(workload.device_names())}
    tasks = {task.name: index for index, task in enumerate(workload.tasks)}
    layers = {(task.name, layer.name): index for task in workload.tasks for index, layer in enumerate(task.layers)}
    rows, waits = [], list[int]()
    for x in (row for row in table.rows if row.takes_time):
        times = (round(time * nanoseconds) for time in (x.start, x.end, x.release))
        span = layers[x.task, x.first_layer], layers[x.task, x.last_layer]
        rows.append([*times, devices[x.device], tasks[x.task], x.job, x.lap, *span, len(waits), len(x.waits_for)])
        waits += [other.number for other in x.waits_for]
    return render(
        "dispatch.h",
        hyperperiod=round(table.hyperperiod * nanoseconds),
        exactly=(cycle_of(workload.timings()) * 10**9 / PER_SECOND[workload.unit]).limit_denominator(10**4),
        devices=list(map(_c_string, devices)),
        tasks=list(map(_c_string, tasks)),
        layers=[[_c_string(layer.name) for layer in task.layers] for task in workload.tasks],
        rows=rows,
        waits=waits,
    )


def _perfetto(table: Dispatch) -> str:
    """The Trace Event format, in microseconds, with a thread for each device."""
    scale, threads = (
        1e6 / PER_SECOND[table.workload.unit],
        {x: n for n, x in enumerate(table.workload.device_names(), 1)},
    )
    events: list[dict[str, object]] = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "layerplan"}}]
    events += [{"ph": "M", "pid": 1, "tid": n, "name": "thread_name", "args": {"name": x}} for x, n in threads.items()]
    for row in (row for row in table.rows if row.takes_time):
        # Whole nanoseconds, or Perfetto's own rounding could make neighbours overlap.
        start, end = (round(time * scale * 1000) for time in (row.start, row.end))
        details = {"job": row.job, "first layer": row.first_layer, "last layer": row.last_layer, "row": row.number}
        place = {"pid": 1, "tid": threads[row.device], "ts": start / 1000, "dur": (end - start) / 1000}
        events.append({"ph": "X", "name": row.task, "args": details, **place})
    return json.dumps({"version": 1, "displayTimeUnit": "ms", "traceEvents": events})


FORMATS: dict[str, Callable[[Dispatch], str]] = {".csv": _csv, ".h": _c_header, ".json": _perfetto}
