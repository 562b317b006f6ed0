"""The dispatch table for other programs: as CSV, as a C header, and as a trace that Perfetto opens.

A row is consecutive layers of one job on one device. It runs once in each hyperperiod, which is its turn, and serves
the job that was released `lap` hyperperiods earlier. A wait `(row, back)` is for that row's turn `back` hyperperiods
ago. `reads_from` has the waits for other tasks' outputs, and `freed_by` those for hardware that another device holds.
"""

import json
from collections.abc import Callable, Sequence

from layerplan.instances.scheduling.checker.jobs import cycle_of
from layerplan.instances.scheduling.dispatch import COLUMNS, FREED_BY, PLACED_ON, READS_FROM, Dispatch
from layerplan.instances.scheduling.dispatch_rows import DispatchRow, RowWait
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.reports.c_project.literals import c_string
from layerplan.reports.markup import as_csv
from layerplan.reports.parts import Cell, Table


def _tidy(time: float) -> float:
    """The time without the noise in a float's last digits."""
    return float(f"{time:.15g}")


def _csv(table: Dispatch) -> str:
    has_column = {
        READS_FROM: table.has_reads,
        FREED_BY: table.shares_hardware,
        PLACED_ON: not all(row.takes_time for row in table.rows),
    }
    further = [column for column, is_needed in has_column.items() if is_needed]
    return as_csv(Table("Dispatch", [*COLUMNS, *further], [_cells(row, further) for row in table.rows]))


def _cells(row: DispatchRow, further: list[str]) -> list[Cell]:
    """The row's cells in the columns that every table has, and then in the `further` ones."""
    device = row.device if row.takes_time else ""
    waits = " ".join(str(other.number) for other in row.waits_for)
    when: list[Cell] = [_tidy(row.start), _tidy(row.end), row.lap]
    what: list[Cell] = [row.task, row.job, _tidy(row.release), row.first_layer, row.last_layer]
    optional = {
        READS_FROM: _spelled(row.reads_from),
        FREED_BY: _spelled(row.freed_by),
        PLACED_ON: "" if row.takes_time else row.device,
    }
    return [row.number, device, *when, *what, waits, *(optional[column] for column in further)]


def _spelled(waits: Sequence[RowWait]) -> str:
    """The waits as `row:back`, such as `3:0 12:1`."""
    return " ".join(f"{row.number}:{back}" for row, back in waits) if waits else ""


def _c_header(table: Dispatch) -> str:
    """The table as constant C arrays, with times in nanoseconds."""
    from layerplan.reports.templating import render

    workload = table.workload
    nanoseconds = 1e9 / PER_SECOND[workload.unit]
    devices = {name: index for index, name in enumerate(workload.device_names())}
    tasks = {task.name: index for index, task in enumerate(workload.tasks)}
    layers = {(task.name, layer.name): index for task in workload.tasks for index, layer in enumerate(task.layers)}
    rows = []
    # All rows share these two arrays. Each row has the index of its first entry there, and the number of its entries.
    waits: list[int] = []
    turns: list[RowWait] = []
    has_turns = table.has_reads or table.shares_hardware
    timed = [row for row in table.rows if row.takes_time]
    for row in table.rows if table.has_reads else timed:  # only `reads_from` can name a row that takes no time
        times = [round(time * nanoseconds) for time in (row.start, row.end, row.release)]
        span = [layers[row.task, row.first_layer], layers[row.task, row.last_layer]]
        job = [devices[row.device], tasks[row.task], row.job, row.lap]
        fields = [*times, *job, *span, len(waits), len(row.waits_for)]
        waits += [other.number for other in row.waits_for]
        for awaited in (row.reads_from, row.freed_by) if has_turns else ():
            fields += [len(turns), len(awaited)]
            turns += awaited
        rows.append(fields)
    return render(
        "dispatch.h",
        hyperperiod=round(table.hyperperiod * nanoseconds),
        exactly=(cycle_of(workload.timings()) * 10**9 / PER_SECOND[workload.unit]).limit_denominator(10**4),
        devices=list(map(c_string, devices)),
        tasks=list(map(c_string, tasks)),
        layers=[[c_string(layer.name) for layer in task.layers] for task in workload.tasks],
        rows=rows,
        timed_rows=len(timed),
        waits=waits,
        has_turns=has_turns,
        turns=[f"{{{row.number}, {back}}}" for row, back in turns],
    )


def _perfetto(table: Dispatch) -> str:
    """The table in the Trace Event format, in microseconds, with a thread for each device."""
    scale = 1e6 / PER_SECOND[table.workload.unit]
    threads = {device: number for number, device in enumerate(table.workload.device_names(), 1)}
    # An event with "ph" M names a process or a thread, and one with X is a span of time.
    events: list[dict[str, object]] = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "layerplan"}}]
    events += [{"ph": "M", "pid": 1, "tid": n, "name": "thread_name", "args": {"name": x}} for x, n in threads.items()]
    for row in (row for row in table.rows if row.takes_time):
        # Whole nanoseconds, or Perfetto's own rounding could make neighbours overlap.
        start, end = (round(time * scale * 1000) for time in (row.start, row.end))
        details = {"job": row.job, "first layer": row.first_layer, "last layer": row.last_layer, "row": row.number}
        for key, awaited in ("reads from", row.reads_from), ("freed by", row.freed_by):
            if awaited:
                details[key] = _spelled(awaited)
        place = {"pid": 1, "tid": threads[row.device], "ts": start / 1000, "dur": (end - start) / 1000}
        events.append({"ph": "X", "name": row.task, "args": details, **place})
    return json.dumps({"version": 1, "displayTimeUnit": "ms", "traceEvents": events})


FORMATS: dict[str, Callable[[Dispatch], str]] = {".csv": _csv, ".h": _c_header, ".json": _perfetto}
