"""A run as a page: what was measured, laid over what was planned."""

import itertools
import statistics
from pathlib import Path
from typing import Any

from layerplan.api.loading import FilePath
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.reports.page import render
from layerplan.reports.parts import LATE, Figure, colour, plain, shown
from layerplan.reports.runtime import tables
from layerplan.runtime.execution.measurements import BlockRun, Measurements

LEGEND_ABOVE = {"orientation": "h", "y": 1, "yanchor": "bottom", "tracegroupgap": 0}


def report_run(run: Measurements, path: FilePath, title: str = "Run") -> None:
    """Draw a run's measurements as one offline HTML file.

    Args:
        run: What `run` or an `Executor` measured.
        path: The file to write, which must end in `.html`.
        title: The page's heading.
    """
    require_extension(Path(path), HTML)
    require_writable([Path(path)], [])
    word, sentence = tables.verdict(run)
    figures = [_timeline(run), _history(run)] if run.recent else []
    extra = [tables.switch_table(run)] if run.switches else []
    page = render(
        "run.html",
        title=title,
        plotly_url=None,
        word=word,
        sentence=sentence,
        failures=tables.failures(run),
        notes=run.notes,
        responses=tables.task_table(run),
        ages=tables.chain_table(run) if run.chains else None,
        figures=figures + ([_levels(run)] if run.switches else []),
        tables=[*extra, tables.block_table(run)],
    )
    write_text(Path(path), page)


def _timeline(run: Measurements) -> Figure:
    """Draw the last blocks that ran as a Gantt chart over their plan, zoomed to about two of the longest period."""

    def row_of(bar: BlockRun) -> str:
        return bar.task if run.policy == "threads" else bar.device  # there, the kernel chooses the cores

    rows = {name: row for row, name in enumerate(sorted(set(map(row_of, run.recent))))}
    data = list[dict[str, Any]]()
    spans = list[float]()
    for index, task in enumerate(run.tasks):
        own = [bar for bar in run.recent if bar.task == task.name]
        common = {"type": "bar", "orientation": "h", "hoverinfo": "text", "legendgroup": str(index)}
        planned = [bar for bar in own if bar.planned_start is not None]
        intervals = [(bar, bar.planned_start or 0.0, bar.planned_time) for bar in planned]
        marker = {"color": colour(index), "opacity": 0.25, "line": {"color": "#fff", "width": 1}}
        data.append(
            common | _bars(intervals, "planned", run.unit) | {"width": 0.8, "marker": marker, "showlegend": False}
        )
        data[-1]["y"] = [rows[row_of(bar)] for bar in planned]
        outlines = [2 if bar.end - bar.start > bar.planned_time else 0 for bar in own]
        marker = {"color": colour(index), "line": {"color": LATE, "width": outlines}}
        data.append(common | _bars([(bar, bar.start, bar.end - bar.start) for bar in own], "measured", run.unit))
        data[-1] |= {"y": [rows[row_of(bar)] for bar in own], "width": 0.35, "marker": marker, "name": plain(task.name)}
        starts = sorted({bar.job: bar.start for bar in reversed(own)}.values())
        if len(starts) > 1:
            spans.append(statistics.median(later - earlier for earlier, later in itertools.pairwise(starts)))
    first = run.recent[0].start
    last = max(max(bar.end, (bar.planned_start or 0.0) + bar.planned_time) for bar in run.recent)
    span = min(last - first, 2.1 * max(spans, default=last))
    layout = {
        "height": 130 + 60 * len(rows),
        "barmode": "overlay",
        "hovermode": "closest",
        "showlegend": True,
        "legend": LEGEND_ABOVE,
        "xaxis": {"title": {"text": f"{run.unit} into the run"}, "range": [last - span, last], "tickformat": "~f"},
        "yaxis": {
            "tickvals": list(rows.values()),
            "ticktext": [plain(name) + " " for name in rows],
            "range": [len(rows) - 0.4, -0.6],
            "fixedrange": True,
            "showgrid": False,
        },
    }
    plan = "Pale bars are the plan, and solid ones what ran. " if run.policy == "plan" else ""
    caption = f"{plan}A red edge marks an overrun. Double-click for the last {len(run.recent):,} blocks; drag to zoom."
    return Figure(
        "Measured against planned" if plan else "Timeline", [trace for trace in data if trace["x"]], layout, caption
    )


def _bars(intervals: list[tuple[BlockRun, float, float]], what: str, unit: str) -> dict[str, Any]:
    """Return the positions and hover texts of bars, each given as a block, a start and a duration."""
    return {
        "base": [round(start, 6) for _, start, _ in intervals],
        "x": [round(time, 6) for _, _, time in intervals],
        "hovertext": [
            f"{plain(bar.task)}, job {bar.job}: {plain(bar.layers)}<br>{what} {shown(round(time, 6))} {unit}"
            for bar, _, time in intervals
        ],
    }


def _history(run: Measurements) -> Figure:
    """Draw each task's worst response over the whole run, with its deadline."""
    data: list[dict[str, Any]] = []
    for index, task in enumerate(run.tasks):
        points = run.history[task.name]
        common = {"mode": "lines", "legendgroup": str(index)}
        line = {"color": colour(index), "width": 1.5}
        data.append(common | {"name": plain(task.name), "x": [x for x, _ in points], "y": [y for _, y in points]})
        data[-1] |= {"line": line, "mode": "lines" if points[1:] else "markers"}
        limit = {"x": [0, run.seconds], "y": [task.deadline] * 2, "line": line | {"dash": "dash", "width": 1}}
        data.append(common | limit | {"showlegend": False, "hoverinfo": "skip"})
    axes = {
        "xaxis": {"title": {"text": "seconds"}},
        "yaxis": {"title": {"text": run.unit}, "type": "log", "dtick": "D2", "minorloglabels": "complete"},
    }
    layout = {"height": 340, "showlegend": True, "legend": LEGEND_ABOVE, **axes}
    return Figure("Worst response over time", data, layout, "Dashed lines are the deadlines.")


def _levels(run: Measurements) -> Figure:
    """Draw the level of the ladder over time."""
    levels = [0, *(switch.level for switch in run.switches)]
    line = {"x": [0, *(switch.seconds for switch in run.switches), run.seconds], "y": [*levels, levels[-1]]}
    axes = {"xaxis": {"title": {"text": "seconds"}}, "yaxis": {"title": {"text": "level"}, "dtick": 1}}
    return Figure(
        "Level", [line | {"mode": "lines", "line": {"shape": "hv", "color": colour(0)}}], {"height": 220, **axes}
    )
