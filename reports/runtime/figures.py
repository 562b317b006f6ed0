"""The figures of a whole run: responses and misses over time, each task's jobs and responses, and the level.

A run may switch between levels, each of which is one variant for each task. A task's plan is the response that the
schedule gives it.
"""

from collections import defaultdict

from layerplan.reports.figures.bars import BarRow, Bars, stacked
from layerplan.reports.figures.figure import IDLE, INK, LATE, LegendKey, area_key
from layerplan.reports.figures.plot import PERCENT, Plot, Trace, curve, level_line, line_keys, plain
from layerplan.reports.figures.spreads import SPREAD_CAPTION, spread_row
from layerplan.reports.parts import counted
from layerplan.reports.runtime.tables import outcomes_of
from layerplan.runtime.execution.measurements import Measurements, TaskMeasurements

MOST_ROWS = 60
"""The most bars in a figure."""
OUTCOMES = [
    LegendKey("late", LATE),
    LegendKey("dropped", LATE, pattern=1),
    LegendKey("failed", LATE, pattern=5),
    LegendKey("on time", IDLE),
]
FARTHEST_DEADLINE = 6
"""A deadline beyond this many times the highest line is left out, since it would flatten the lines."""
LOST_SYMBOL = "x-thin-open"
MISS_BAND = 1.18
"""Where jobs without a response are marked, as a multiple of the highest line."""


def history(run: Measurements) -> Plot:
    """Each task's worst response over time as a share of its deadline, its plan, and the jobs that never finished."""
    legend = line_keys(task.name for task in run.tasks)
    traces: list[Trace] = []
    for series, task in enumerate(run.tasks):
        points = run.history.get(task.name, [])
        shares = [worst / (task.deadline or 1.0) for _, worst in points]
        line = curve(legend, series, (seconds for seconds, _ in points), shares)
        line["line"]["width"] = 1.5
        traces.append(line | ({} if points[1:] else {"mode": "markers"}))
        if plan := _planned_shares(run, task):
            look = {"line": {"color": legend[series].colour, "width": 6, "shape": "hv"}, "opacity": 0.25}
            name = {"name": plain(f"{task.name}, planned")}
            traces.insert(0, curve(legend, series, *zip(*plan, strict=True)) | look | name)
    highest = max((share for trace in traces for share in trace["y"] if share), default=1.0)
    is_near = highest * FARTHEST_DEADLINE >= 1  # the deadline is at 1
    highest = max(highest, 1.0) if is_near else highest
    caption = "The red line is the deadline." if is_near else "The deadline, at 100%, lies far above."
    if len(traces) > len(run.tasks):  # some task has a second trace, for its plan
        caption += f" A pale band is a task's planned response{' at the level that ran' if run.switches else ''}."
    if lost := _lost_jobs(run):
        legend.append(LegendKey("dropped or failed", LATE, symbol=LOST_SYMBOL))
        highest *= MISS_BAND
        marks = curve(legend, len(legend) - 1, lost, [highest] * len(lost))
        traces.append(marks | {"hovertext": list(lost.values()), "hoverinfo": "text"})
        caption += " The crosses at the top mark jobs that never finished, and so have no response."
    return Plot(
        title="Worst response over time",
        caption=caption,
        legend=legend,
        traces=traces,
        x_title="time into the run (s)",
        y_title="worst response, as a share of the deadline",
        layout={"yaxis": PERCENT | {"range": [0, 1.06 * highest]}, "shapes": [level_line(1, LATE)]},
    )


def _level_steps(run: Measurements) -> list[tuple[float, int]]:
    """Pairs of a time and the level from then on, with the last one repeated at the run's end."""
    steps = [(0.0, run.switches[0].previous_level), *((switch.seconds, switch.level) for switch in run.switches)]
    return [*steps, (run.seconds, steps[-1][1])]


def _planned_shares(run: Measurements, task: TaskMeasurements) -> list[tuple[float, float | None]]:
    """Pairs of a time and the task's planned response from then on, as a share of its deadline."""
    planned = [(0.0, task.planned), (run.seconds, task.planned)]
    if run.switches:
        by_level = {each.level: each.planned for each in run.levels if each.task == task.name}
        planned = [(seconds, by_level.get(level)) for seconds, level in _level_steps(run)]
    if all(response is None for _, response in planned):
        return []
    return [(seconds, response and response / (task.deadline or 1.0)) for seconds, response in planned]


def _lost_jobs(run: Measurements) -> dict[float, str]:
    """The times at which jobs were dropped or failed, each with its tooltip."""
    lines = defaultdict(list)
    for each in run.misses:
        if each.how != "late":
            lines[each.seconds].append(plain(f"{each.task}: {counted(each.jobs, 'job')} {each.how}"))
    return {seconds: "<br>".join(lines[seconds]) for seconds in sorted(lines)}


def outcomes(run: Measurements) -> list[Bars]:
    """Draw how each task's jobs ended, with the most misses first. Return one figure, or none if no job missed."""
    rows = []
    for task in sorted(run.tasks, key=lambda task: -task.misses / max(1, task.jobs))[:MOST_ROWS]:
        counts = outcomes_of(task)
        shares = [
            (series, 100 * counts[key.name] / max(1, task.jobs), f"{counts[key.name]:,} {key.name}")
            for series, key in enumerate(OUTCOMES)
        ]
        rows.append(
            BarRow(task.name, f"{task.misses:,} of {task.jobs:,} missed", stacked(shares), is_late=task.misses > 0)
        )
    figure = Bars(
        title="How the jobs ended",
        legend=OUTCOMES,
        rows=rows,
        axis_title="share of the jobs",
        suffix="%",
        is_small=True,
    )
    return [figure] if any(task.misses for task in run.tasks) else []


def responses(run: Measurements) -> Bars:
    """Draw each task's responses against its plan and its deadline, apart for each level if the level changed."""
    tasks = {task.name: (series, task) for series, task in enumerate(run.tasks)}
    rows = []
    for place, own in enumerate(run.levels):
        series, task = tasks[own.task]
        is_first = not place or run.levels[place - 1].level != own.level
        heading = f"level {own.level}" if is_first else ""
        rows.append(spread_row(own, area_key(series, own.task), task.deadline, run.unit, heading, own.planned))
    if not run.levels:
        for series, task in tasks.values():
            planned = None if run.switches else task.planned
            rows.append(spread_row(task, area_key(series, task.name), task.deadline, run.unit, planned=planned))
    caption = f"{SPREAD_CAPTION} A line marks the deadline, unless that lies far beyond."
    caption += " The diamond is the plan." if any(row.mark is not None for row in rows) else ""
    caption += f" These are the first {MOST_ROWS}." if len(rows) > MOST_ROWS else ""
    axis_title = f"response of the jobs that finished ({run.unit})"
    return Bars(
        title="Responses against the plan", caption=caption, rows=rows[:MOST_ROWS], axis_title=axis_title, is_small=True
    )


def levels(run: Measurements) -> Plot:
    """Draw the level of the ladder over time."""
    line = curve([LegendKey("level", INK, dash="solid")], 0, *zip(*_level_steps(run), strict=True), steps=True)
    layout = {"yaxis": {"dtick": 1}}
    return Plot(
        title="Level",
        traces=[line],
        x_title="time into the run (s)",
        y_title="level",
        layout=layout,
        height=180,
        is_small=True,
    )
