"""The timeline: a row per device, then a row per task with its releases and deadlines, and then the chains' paths."""

import itertools
import math
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun, ScheduledJob
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.parts import LATE, PALETTE, Figure, colour, plain, shortened, shown
from layerplan.reports.scheduling import chain_rows
from layerplan.reports.scheduling.chain_paths import WorstPath, worst_paths
from layerplan.reports.scheduling.chains import reserved_remark
from layerplan.reports.scheduling.device_rows import DeviceRows, device_rows

MOST_BARS = 10_000
"""About as many bars as a browser can zoom smoothly."""
MOST_TASK_ROWS = 40
"""The largest number of tasks that get a row of their own in the timeline."""
MOST_PATH_ROWS = 20
"""The largest number of chains' paths that are drawn."""
MOST_PERIODS = 50
"""A hyperperiod of more than this many of the longest period is not drawn whole."""
LONGEST_LABEL = 15
"""The most characters of a row's name beside chains, whose figures must fit next to it on a phone."""
BAR_WIDTH = 0.8
"""The share of a device's row that its bars fill."""


class _Window(NamedTuple):
    """The time from 0 that the timeline covers, and what is drawn in it."""

    span: float
    """Until when the schedule is drawn."""
    cycle: float
    """The hyperperiod."""
    runs: list[list[LayerRun]]
    """Each task's runs."""
    paths: list[WorstPath]
    remarks: list[str]


def timeline(workload: Workload, jobs: Jobs, stretch: float = 1.0) -> Figure:
    """A Gantt chart of one hyperperiod, and on to the end of the chains' paths, as far as it has few enough bars.

    The chains are followed with all times multiplied by `stretch`.
    """
    tasks = list(jobs.values())
    paths = list(worst_paths(workload, jobs, stretch))
    drawn_paths = paths if len(paths) <= MOST_PATH_ROWS else sorted(paths, key=lambda path: not path.is_late)
    window = _window(workload, tasks, drawn_paths[:MOST_PATH_ROWS])
    remarks = list(window.remarks)

    devices = device_rows(workload, {run.device for own in window.runs for run in own})
    data = _device_traces(workload, tasks, window, devices)
    remarks += ["Each shaded band is a pool."] if devices.bands else []
    if any("pattern" in trace["marker"] for trace in data):
        remarks.append("A hatched bar shows a device kept busy by one that occupies it.")

    rows = dict(devices.labels)
    for index, task in enumerate(tasks[:MOST_TASK_ROWS]):
        row = devices.bottom + 0.5 + 0.1 + 0.5 * index
        rows[row] = task[0].task.name
        traces = _jobs(task, row, window.span, colour(index), workload.unit)
        data += [trace | {"legendgroup": str(index)} for trace in traces]
    remarks.append("Under the devices, each job runs from its release (▶) to its end, before its deadline (|).")
    if len(tasks) > MOST_TASK_ROWS:
        remarks.append(f"Only the first {MOST_TASK_ROWS} tasks have such a row.")

    shapes = devices.bands + _hyperperiod_ends(window)
    labels = []
    if paths:
        top = max(rows) + 0.45
        shapes.append(_line(xref="paper", x0=0, x1=1, y0=top, y1=top, line={"width": 1}))
        colours = {name: colour(index) for index, name in enumerate(jobs)}
        for index, path in enumerate(window.paths):
            row = top + 0.75 + index
            rows[row] = path.chain
            data += chain_rows.path_traces(path, row, colours, workload.unit)
            labels.append(chain_rows.path_label(path, row, workload.unit))
        remarks += _path_remarks(window.paths, len(paths), stretch)

    rows = {row: _label(name, workload) for row, name in rows.items()}
    layout = _layout(rows, max([window.span, *(path.end for path in window.paths)]), workload.unit)
    layout["showlegend"] = len(tasks) <= MOST_TASK_ROWS
    layout |= {key: value for key, value in (("shapes", shapes), ("annotations", labels)) if value}
    return Figure("Timeline", data, layout, " ".join([*remarks, "Drag to zoom; double-click to go back."]))


def _label(name: str, workload: Workload) -> str:
    """A user's name as it stands beside a row or in the legend."""
    return plain(shortened(name, LONGEST_LABEL) if workload.chains else name)


def _window(workload: Workload, tasks: list[list[ScheduledJob]], paths: list[WorstPath]) -> _Window:
    """Choose how much of the schedule to draw, and in how much detail."""
    cycle = hyperperiod(own[0].timing.period for own in tasks)
    longest = max(own[0].timing.period for own in tasks)
    first_part = float(cycle if cycle <= MOST_PERIODS * longest else 4 * longest)
    span = max([first_part, *(_reach(path) for path in paths if path.origin < first_part)])
    remarks = []
    runs = [[run for job in own for run in job.runs if run.time > 0] for own in tasks]
    bars_per_run = {device: len({device, *occupied}) for device, occupied in workload.occupied().items()}
    if _bars_per_unit(tasks, runs, bars_per_run) * span > MOST_BARS:
        runs = [list(_joined(own)) for own in runs]
        remarks.append("Layers that run back to back are drawn as one.")
        span = min(span, MOST_BARS / _bars_per_unit(tasks, runs, bars_per_run))

    if span == float(cycle):
        extent = f"One hyperperiod: {shown(span)} {workload.unit}."
    elif span > float(cycle):
        extent = f"The schedule repeats every {shown(float(cycle))} {workload.unit}, at each dashed line."
    else:
        extent = f"The start of the hyperperiod: {shown(span)} {workload.unit}."
    is_beyond = [path.origin >= min(span, first_part) for path in paths]
    for path in itertools.compress(paths, is_beyond):
        when = f"{shown(path.origin)} {workload.unit}"
        remarks.append(f"The worst {path.measure} of {path.chain} begins only at {when}, so it is drawn from 0.")
    paths = [path.moved_to_zero() if beyond else path for path, beyond in zip(paths, is_beyond, strict=True)]
    if any(path.end > span for path in paths):
        remarks.append(f"Only the chains are drawn beyond {shown(span)} {workload.unit}.")
    return _Window(span, float(cycle), runs, paths, [extent, *remarks])


def _reach(path: WorstPath) -> float:
    """Until when to draw for a path's sake: its end, or its limit unless that is so far off as to dwarf the path."""
    is_near = path.limit is not None and path.length < path.limit <= 2 * path.length
    return path.origin + path.limit if path.limit and is_near else path.end


def _hyperperiod_ends(window: _Window) -> list[dict[str, Any]]:
    """A dashed line wherever the schedule starts anew."""
    count = min(MOST_PERIODS, math.ceil(window.span / window.cycle))
    ends = [number * window.cycle for number in range(1, count)]
    return [_line(x0=end, x1=end, yref="paper", y0=0, y1=1, line={"width": 1, "dash": "dash"}) for end in ends]


def _line(line: dict[str, Any], **place: Any) -> dict[str, Any]:
    return {"type": "line", "line": {"color": "#5b6675"} | line, **place}


def _path_remarks(drawn: list[WorstPath], count: int, stretch: float) -> list[str]:
    """The caption's sentences on the chains' rows, which show the paths in `drawn` out of `count`."""
    remarks = [chain_rows.CAPTION]
    remarks += [chain_rows.REACTION_CAPTION] if any(path.measure == "reaction" for path in drawn) else []
    remarks += [f"Only {len(drawn)} of the {count} paths have such a row."] if len(drawn) < count else []
    return remarks + ([reserved_remark(stretch)] if stretch != 1 else [])


def _layout(rows: dict[float, str], end: float, unit: str) -> dict[str, Any]:
    """The axes, for rows with these labels at these heights, and for times from 0 to `end`."""
    return {
        "height": int(120 + 46 * (max(rows) + 1)),
        "barmode": "overlay",
        "hovermode": "closest",
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "tracegroupgap": 0},
        "xaxis": {"title": {"text": unit}, "range": [-0.006 * end, 1.006 * end]},
        "yaxis": {
            "tickvals": list(rows),
            "ticktext": [label + " " for label in rows.values()],
            "range": [max(rows) + 0.4, -0.6],
            "fixedrange": True,
            "showgrid": False,
        },
    }


def _device_traces(
    workload: Workload, tasks: list[list[ScheduledJob]], window: _Window, rows: DeviceRows
) -> list[dict[str, Any]]:
    """Each task's bars on the devices that run its layers, and then hatched ones on the devices that those occupy."""
    occupied = workload.occupied()
    running = []
    hatched = []
    for index, (task, runs) in enumerate(zip(tasks, window.runs, strict=True)):
        trace = _bars(task[0], [(run.device, run) for run in runs], rows, window.span, workload.unit)
        # An outline parts neighbouring layers, but would wash out bars of a pixel or two.
        outline = 0.5 if trace["x"] and statistics.median(trace["x"]) > window.span / 300 else 0
        trace["marker"] = {"color": colour(index), "line": {"color": "#fff", "width": outline}}
        trace["name"] = _label(task[0].task.name, workload)
        trace["legendgroup"] = str(index)
        running.append(trace)

        kept_busy = [(device, run) for run in runs for device in occupied[run.device] if device != run.device]
        pattern = {"shape": "/", "size": 5, "solidity": 0.4, "fgcolor": colour(index), "bgcolor": "#fff"}
        marker = {"color": colour(index), "pattern": pattern, "line": {"color": colour(index), "width": 0.5}}
        style = {"marker": marker, "legendgroup": str(index), "showlegend": False}
        hatched.append(_bars(task[0], kept_busy, rows, window.span, workload.unit) | style)
    if len(tasks) > MOST_TASK_ROWS:
        running = _by_colour(running)
        hatched = _by_colour(hatched)
    return running + [trace for trace in hatched if trace["x"]]


def _bars_per_unit(tasks: list[list[ScheduledJob]], runs: list[list[LayerRun]], bars_per_run: dict[str, int]) -> float:
    """How many bars one unit of time holds, given how many a run on each device takes."""
    return sum(
        sum(bars_per_run[run.device] for run in own) / float(task[0].repeats)
        for task, own in zip(tasks, runs, strict=True)
    )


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


def _bars(
    job: ScheduledJob, runs: list[tuple[str, LayerRun]], rows: DeviceRows, span: float, unit: str
) -> dict[str, Any]:
    """One task's bars, each in the row of the device that is given with its run."""
    period = float(job.repeats)
    name = job.task.name
    drawn = [(start, device, run) for device, run in runs for start in _repeats(run.start, run.time, period, span)]

    def text(start: float, device: str, run: LayerRun) -> str:
        where = "" if device == run.device else f" on {plain(run.device)}, which occupies {plain(device)}"
        return f"{plain(name)}: {plain(run.layer)}{where}<br>{shown(start)} to {shown(start + run.time)} {unit}"

    return {
        "type": "bar",
        "orientation": "h",
        "width": [BAR_WIDTH * rows.height[device] for _, device, _ in drawn] if rows.bands else BAR_WIDTH,
        "hoverinfo": "text",
        "y": [rows.middle[device] for _, device, _ in drawn],
        "base": [start for start, _, _ in drawn],
        "x": [run.time for _, _, run in drawn],
        "hovertext": list(itertools.starmap(text, drawn)),
    }


def _by_colour(traces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The tasks' bars with one trace for each colour, as Plotly is slow with hundreds of them."""
    keys = [key for key, value in traces[0].items() if isinstance(value, list)]
    groups = [traces[index :: len(PALETTE)] for index in range(len(PALETTE))]
    return [group[0] | {key: [x for trace in group for x in trace[key]] for key in keys} for group in groups]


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
