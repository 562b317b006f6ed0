"""The timeline: a row per device, and under them a row per task with its releases and deadlines."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.workload import Workload
from layerplan.reports.parts import PALETTE, Figure, colour, plain, shown
from layerplan.reports.scheduling.runs import Run, TaskRuns

MOST_BARS = 10_000
"""What a browser zooms smoothly."""
MOST_TASK_ROWS = 40
MOST_PERIODS = 50


def timeline(workload: Workload, tasks: list[TaskRuns]) -> Figure:
    cycle = hyperperiod(task.period for task in tasks)
    longest = max(task.period for task in tasks)
    span = float(cycle if cycle <= MOST_PERIODS * longest else 4 * longest)
    remarks = []
    runs = [[run for run in task.runs if run.time > 0] for task in tasks]
    if _bars_per_unit(tasks, runs) * span > MOST_BARS:
        runs = [list(_joined(own)) for own in runs]
        remarks.append("Layers that run back to back are drawn as one.")
        span = min(span, MOST_BARS / _bars_per_unit(tasks, runs))
    whole = cycle <= MOST_PERIODS * longest and span == float(cycle)
    remarks.insert(
        0, f"{'One hyperperiod' if whole else 'The start of the hyperperiod'}: {shown(span)} {workload.unit}."
    )

    row_of = {device: row for row, device in enumerate(workload.devices)}
    data = [_bars(task, own, row_of, span, workload.unit) for task, own in zip(tasks, runs, strict=True)]
    for index, trace in enumerate(data):
        # An outline parts neighbouring layers, but would wash out bars of a pixel or two.
        outline = 0.5 if trace["x"] and statistics.median(trace["x"]) > span / 300 else 0
        trace["marker"] = {"color": colour(index), "line": {"color": "#fff", "width": outline}}
        trace["legendgroup"] = str(index)
    if len(tasks) > MOST_TASK_ROWS:
        data = [_merged(data[index :: len(PALETTE)]) for index in range(len(PALETTE))]
    rows = {float(row): device for device, row in row_of.items()}
    for index, task in enumerate(tasks[:MOST_TASK_ROWS]):
        row = len(row_of) + 0.1 + 0.5 * index
        rows[row] = task.name
        data += [trace | {"legendgroup": str(index)} for trace in _jobs(task, row, span, colour(index), workload.unit)]
    remarks.append("Under the devices, each job runs from its release (▶) to its end, before its deadline (|).")
    if len(tasks) > MOST_TASK_ROWS:
        remarks.append(f"Only the first {MOST_TASK_ROWS} tasks have such a row.")
    layout = {
        "height": int(120 + 46 * (max(rows) + 1)),
        "barmode": "overlay",
        "hovermode": "closest",
        "showlegend": len(tasks) <= MOST_TASK_ROWS,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "tracegroupgap": 0},
        "xaxis": {"title": {"text": workload.unit}, "range": [-0.006 * span, 1.006 * span]},
        "yaxis": {
            "tickvals": list(rows),
            "ticktext": [plain(name) + " " for name in rows.values()],
            "range": [max(rows) + 0.4, -0.6],
            "fixedrange": True,
            "showgrid": False,
        },
    }
    return Figure("Timeline", data, layout, " ".join([*remarks, "Drag to zoom; double-click to go back."]))


def _bars_per_unit(tasks: list[TaskRuns], runs: list[list[Run]]) -> float:
    return sum(len(own) / float(task.period) for task, own in zip(tasks, runs, strict=True))


def _joined(runs: list[Run]) -> Iterator[Run]:
    ordered, first = sorted(runs, key=lambda run: (run.device, run.start)), 0
    for index, run in enumerate(ordered):
        following = ordered[index + 1] if index + 1 < len(ordered) else None
        if following and following.device == run.device and math.isclose(following.start, run.start + run.time):
            continue
        opener, first = ordered[first], index + 1
        name = run.layer if opener is run else f"{opener.layer} … {run.layer}"
        yield Run(name, run.device, opener.start, run.start + run.time - opener.start)


def _repeats(start: float, length: float, period: float, span: float) -> list[float]:
    """The starts of all jobs that show between 0 and `span`, including one that wraps round from before."""
    jobs = range(math.floor(-(start + length) / period + 1e-9) + 1, math.ceil((span - start) / period - 1e-9))
    return [start + job * period for job in jobs[:MOST_BARS]]


def _bars(task: TaskRuns, runs: list[Run], row_of: dict[str, int], span: float, unit: str) -> dict[str, Any]:
    period = float(task.period)
    drawn = [(start, run) for run in runs for start in _repeats(run.start, run.time, period, span)]
    return {
        "type": "bar",
        "orientation": "h",
        "name": plain(task.name),
        "width": 0.8,
        "hoverinfo": "text",
        "y": [row_of[run.device] for _, run in drawn],
        "base": [start for start, _ in drawn],
        "x": [run.time for _, run in drawn],
        "hovertext": [
            f"{plain(task.name)}: {plain(run.layer)}<br>{shown(start)} to {shown(start + run.time)} {unit}"
            for start, run in drawn
        ],
    }


def _merged(traces: list[dict[str, Any]]) -> dict[str, Any]:
    """Bars of one colour as one trace, as Plotly is slow with hundreds of them."""
    return traces[0] | {key: [x for trace in traces for x in trace[key]] for key in ("y", "base", "x", "hovertext")}


def _jobs(task: TaskRuns, row: float, span: float, hue: str, unit: str) -> list[dict[str, Any]]:
    period = float(task.period)
    releases = _repeats(task.release, max(task.response, 1e-6 * period), period, span)
    deadlines = _repeats(task.release + task.deadline - period, period, period, span - period * (1 - 1e-6))
    marks = [("release", "triangle-right", releases), ("deadline", "line-ns-open", [x + period for x in deadlines])]
    job: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "width": 0.14,
        "base": releases,
        "x": [task.response] * len(releases),
        "y": [row] * len(releases),
        "marker": {"color": hue, "opacity": 0.6},
        "hovertext": f"{plain(task.name)}: response {shown(task.response)} {unit}",
    }
    markers: list[dict[str, Any]] = [
        {
            "mode": "markers",
            "x": times,
            "y": [row] * len(times),
            "marker": {
                "symbol": symbol,
                "size": 9 if what == "release" else 13,
                "color": hue,
                "line": {"width": 2 * (what != "release")},
            },
            "hovertext": [f"{plain(task.name)}: {what} at {shown(time)} {unit}" for time in times],
        }
        for what, symbol, times in marks
    ]
    return [trace | {"showlegend": False, "hoverinfo": "text"} for trace in (job, *markers)]
