"""The timeline: a row per device, and under them a row per task with its releases and deadlines."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun, ScheduledJob
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.parts import PALETTE, Figure, colour, plain, shown

MOST_BARS = 10_000
"""About as many bars as a browser can zoom smoothly."""
MOST_TASK_ROWS = 40
"""The largest number of tasks that get a row of their own in the timeline."""
MOST_PERIODS = 50
"""A hyperperiod of more than this many of the longest period is not drawn whole."""
LATE = "#d7191c"


def timeline(workload: Workload, jobs: Jobs) -> Figure:
    """A Gantt chart of one hyperperiod, or of its start if the whole would have too many bars."""
    tasks = list(jobs.values())
    cycle = hyperperiod(own[0].timing.period for own in tasks)
    longest = max(own[0].timing.period for own in tasks)
    span = float(cycle if cycle <= MOST_PERIODS * longest else 4 * longest)
    remarks = []
    runs = [[run for job in own for run in job.runs if run.time > 0] for own in tasks]
    if _bars_per_unit(tasks, runs) * span > MOST_BARS:
        runs = [list(_joined(own)) for own in runs]
        remarks.append("Layers that run back to back are drawn as one.")
        span = min(span, MOST_BARS / _bars_per_unit(tasks, runs))
    whole = cycle <= MOST_PERIODS * longest and span == float(cycle)
    remarks.insert(
        0, f"{'One hyperperiod' if whole else 'The start of the hyperperiod'}: {shown(span)} {workload.unit}."
    )

    row_of = {device: row for row, device in enumerate(workload.device_names())}
    data = [_bars(task[0], own, row_of, span, workload.unit) for task, own in zip(tasks, runs, strict=True)]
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
        rows[row] = task[0].task.name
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


def _bars_per_unit(tasks: list[list[ScheduledJob]], runs: list[list[LayerRun]]) -> float:
    """How many bars one unit of time holds."""
    return sum(len(own) / float(task[0].repeats) for task, own in zip(tasks, runs, strict=True))


def _joined(runs: list[LayerRun]) -> Iterator[LayerRun]:
    """The runs, with those that follow each other on one device merged into one."""
    ordered = sorted(runs, key=lambda run: (run.device, run.start))
    first = 0
    for index, run in enumerate(ordered):
        following = ordered[index + 1] if index + 1 < len(ordered) else None
        if following and following.device == run.device and math.isclose(following.start, run.start + run.time):
            continue
        opener = ordered[first]
        first = index + 1
        name = run.layer if opener is run else f"{opener.layer} … {run.layer}"
        yield opener._replace(layer=name, time=run.end - opener.start)


def _repeats(start: float, length: float, period: float, span: float) -> list[float]:
    """The starts of all jobs that show between 0 and `span`, including one that wraps round from before."""
    jobs = range(math.floor(-(start + length) / period + 1e-9) + 1, math.ceil((span - start) / period - 1e-9))
    return [start + job * period for job in jobs[:MOST_BARS]]


def _bars(job: ScheduledJob, runs: list[LayerRun], row_of: dict[str, int], span: float, unit: str) -> dict[str, Any]:
    """One task's bars in the devices' rows."""
    period = float(job.repeats)
    task = job.task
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


def _jobs(jobs: list[ScheduledJob], row: float, span: float, hue: str, unit: str) -> list[dict[str, Any]]:
    """One task's own row: each job's response, its lateness, and marks for its release and deadline."""
    name = plain(jobs[0].task.name)
    repeats = float(jobs[0].repeats)
    drawn = [
        (at, job)
        for job in jobs
        for at in _repeats(job.release, max(job.end - job.release, 1e-6 * repeats), repeats, span)
    ]
    late = [(at + job.due - job.release, job.end - job.due) for at, job in drawn if job.end > job.due * (1 + 1e-12)]
    deadlines = [
        x + repeats for job in jobs for x in _repeats(job.due - repeats, repeats, repeats, span - repeats * (1 - 1e-6))
    ]

    def bars(
        stretches: list[tuple[float, float]], width: float, marker: dict[str, Any], text: list[str]
    ) -> dict[str, Any]:
        place = {"base": [at for at, _ in stretches], "x": [time for _, time in stretches], "y": [row] * len(stretches)}
        return {"type": "bar", "orientation": "h", "width": width, "marker": marker, "hovertext": text, **place}

    def marks(what: str, times: list[float], marker: dict[str, Any]) -> dict[str, Any]:
        text = [f"{name}: {what} at {shown(time)} {unit}" for time in times]
        return {
            "mode": "markers",
            "x": times,
            "y": [row] * len(times),
            "marker": marker | {"color": hue},
            "hovertext": text,
        }

    responses = [f"{name}: response {shown(job.response)} {unit}" for _, job in drawn]
    traces = [
        bars([(at, job.end - job.release) for at, job in drawn], 0.14, {"color": hue, "opacity": 0.6}, responses),
        bars(late, 0.3, {"color": LATE}, [f"{name}: late by {shown(time)} {unit}" for _, time in late]),
        marks("release", [at for at, _ in drawn], {"symbol": "triangle-right", "size": 9}),
        marks("deadline", deadlines, {"symbol": "line-ns-open", "size": 13, "line": {"width": 2}}),
    ]
    return [trace | {"showlegend": False, "hoverinfo": "text"} for trace in traces if trace["x"]]
