"""A study's figures. Each is drawn from aggregates, so that its size does not grow with the number of runs.

A study runs each solver on each instance with each seed. A run's quality is 1 for the best answer of any run, and 0 for
none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.reports.parts import Figure, colour, plain
from layerplan.reports.study.analysis import (
    TIE,
    ScoredRun,
    Study,
    grouped,
    mean_gap,
    mean_proven_gap,
    mean_quality,
    median_time_to_target,
    success,
)
from layerplan.reports.study.tables import by_value

POINTS = 240
"""How many points make up a curve. Larger values are smoother, and make the page larger."""
DASHES = ("solid", "dash", "dot", "dashdot")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
Measure = Callable[[list[ScoredRun]], float | None]
SHARE = {"tickformat": ".0%", "range": [-0.03, 1.03]}
"""The settings of an axis from 0 to 100%."""
GAP = {"tickformat": ".2~%", "rangemode": "tozero"}
"""The settings of an axis of gaps, in percent."""
LOG = {"type": "log", "dtick": "D2", "minorloglabels": "complete", "exponentformat": "none"}
"""The settings of a logarithmic axis."""


def _layout(x: str, x_axis: dict[str, Any], y: str, y_axis: dict[str, Any]) -> dict[str, Any]:
    return {
        "height": 340,
        "xaxis": {"title": {"text": plain(x)}, **x_axis},
        "yaxis": {"title": {"text": y}, **y_axis},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }


def _line(study: Study, solver: str, x: Any, y: Any, shape: str = "hv") -> dict[str, Any]:
    """A solver's curve. Its dashes keep it apart from an equal curve, and tell it apart in print."""
    index = study.solvers.index(solver)
    line = {"color": colour(index), "dash": DASHES[index % len(DASHES)], "shape": shape}
    return {"name": plain(solver), "x": list(x), "y": list(y), "mode": "lines", "line": line, "legendgroup": str(index)}


def _over_seeds(groups: list[list[ScoredRun]], measure: Measure) -> tuple[list[float | None], dict[str, Any]]:
    """The measure of each group, and error bars from its worst seed to its best."""
    values = [measure(runs) for runs in groups]
    below = []
    above = []
    for runs, value in zip(groups, values, strict=True):
        by_seed = [x for x in map(measure, grouped(runs, lambda run: run.seed).values()) if x is not None]
        below.append(value - min(by_seed) if value is not None and by_seed else 0)
        above.append(max(by_seed) - value if value is not None and by_seed else 0)
    return values, {
        "array": above,
        "arrayminus": below,
        "symmetric": False,
        "thickness": 1,
        "visible": any(above + below),
    }


def _per_solver(study: Study, title: str, data: list[dict[str, Any]], axis: dict[str, Any], caption: str) -> Figure:
    """A figure with one row for each solver."""
    rows = {"tickvals": list(range(len(study.solvers))), "ticktext": [plain(solver) + " " for solver in study.solvers]}
    layout = _layout("", axis, "", {**rows, "range": [len(study.solvers) - 0.5, -0.5], "showgrid": False})
    return Figure(title, data, layout | {"showlegend": False, "height": 90 + 36 * len(study.solvers)}, caption)


def _success(study: Study) -> Figure:
    values, errors = _over_seeds([study.by_solver[solver] for solver in study.solvers], success)
    rows = list(range(len(values)))
    bars = {"type": "bar", "orientation": "h", "x": values, "y": rows, "error_x": errors, "hoverinfo": "x"}
    bars["marker"] = {"color": [colour(row) for row in rows]}
    caption = "Runs that ended with a valid answer, or with a proof that there is none."
    return _per_solver(study, "Success rate", [bars], SHARE | {"range": [0, 1.03]}, caption)


def _gaps(study: Study) -> Figure:
    boxes = []
    for row, solver in enumerate(study.solvers):
        if gaps := [run.proven_gap for run in study.by_solver[solver] if run.proven_gap is not None]:
            quantiles = np.quantile(gaps, [0, 0.25, 0.5, 0.75, 1])[:, None].tolist()
            box = dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), quantiles, strict=True))
            boxes.append(
                box | {"type": "box", "orientation": "h", "y": [row], "marker": {"color": colour(row)}, "name": ""}
            )
    caption = "Quartiles and range over the runs with an answer. Without a proven optimum, part of it is the bound's."
    return _per_solver(study, "Gap to the optimum or best bound", boxes, GAP, caption)


def _times(study: Study) -> Floats:
    """Seconds on a logarithmic scale, from before the first answer to after the last run."""
    earliest = min((run.qualities[0][0] for run in study.runs if run.qualities), default=1e-3)
    latest = max(run.seconds for run in study.runs if run.decided) if any(x.decided for x in study.runs) else 1.0
    return np.geomspace(max(earliest, 1e-6) / 1.5, max(latest, earliest, 1e-6) * 1.1, POINTS)


def _share_within(values: list[float | None], limits: Floats) -> list[float]:
    """For each limit, the fraction of the values that are at most that. None counts as beyond every limit."""
    reached = np.sort([value for value in values if value is not None])
    return list((np.searchsorted(reached, limits, side="right") / len(values)).tolist())


def _time_to_target(study: Study, times: Floats) -> Figure:
    lines = [
        _line(study, solver, times.tolist(), _share_within([run.seconds_to_target for run in runs], times))
        for solver, runs in study.by_solver.items()
    ]
    caption = f"The target is to be within {100 * study.target:g}% of the best answer that any run found."
    return Figure("Time to target", lines, _layout("seconds", LOG, "runs at the target", SHARE), caption)


def _quality_at(runs: list[ScoredRun], times: Floats) -> Floats:
    """The runs' mean quality at each of the times."""
    gains = np.zeros(len(times) + 1)
    for run in runs:
        if run.qualities:
            at, quality = np.array(run.qualities).T
            np.add.at(gains, np.searchsorted(times, at), np.diff(quality, prepend=0))
    return np.cumsum(gains[:-1]) / len(runs)


def _quality(study: Study, times: Floats) -> Figure:
    data = []
    for solver, runs in study.by_solver.items():
        by_seed = np.array([_quality_at(own, times) for own in grouped(runs, lambda run: run.seed).values()])
        line = _line(study, solver, times.tolist(), by_seed.mean(axis=0).tolist(), "linear")
        if len(by_seed) > 1:
            outline = {"x": [*line["x"], *line["x"][::-1]], "y": [*by_seed.max(axis=0), *by_seed.min(axis=0)[::-1]]}
            shade = {"fill": "toself", "fillcolor": line["line"]["color"], "opacity": 0.2, "line": {"width": 0}}
            data.append(line | outline | shade | {"showlegend": False, "hoverinfo": "skip"})
        data.append(line)
    caption = "Mean quality: 100% for the best answer, 50% for one twice as bad, and 0 for none."
    return Figure("Quality against time", data, _layout("seconds", LOG, "quality", SHARE), caption)


def _profile(study: Study) -> Figure:
    """The performance profile of Dolan and Moré, on the objective."""
    ratios = {solver: [1 / x.quality if x.quality else None for x in runs] for solver, runs in study.by_solver.items()}
    worst = max((ratio for own in ratios.values() for ratio in own if ratio), default=1.0)
    factors = np.geomspace(1, 1.01 + 1.05 * (min(worst, 100) - 1), POINTS)
    lines = [
        _line(study, solver, factors.tolist(), _share_within(own, factors + TIE)) for solver, own in ratios.items()
    ]
    layout = _layout("factor on the objective", {"type": "log"} if worst > 4 else {}, "runs within it", SHARE)
    return Figure("Performance profile", lines, layout, "The share of runs within a factor of the best answer.")


def overview(study: Study) -> list[Figure]:
    """The figures that every study has."""
    times = _times(study)
    return [_success(study), _gaps(study), _time_to_target(study, times), _quality(study, times), _profile(study)]


SWEPT_MEASURES: list[tuple[str, str, Measure, dict[str, Any]]] = [
    ("Success rate", "runs decided", success, SHARE),
    ("Gap to the best answer", "mean over runs with an answer", mean_gap, GAP),
    ("Gap to the optimum or best bound", "mean over runs with an answer", mean_proven_gap, GAP),
    ("Time to target", "median seconds", median_time_to_target, LOG),
    ("Final quality", "mean, with no answer as 0", mean_quality, SHARE),
]
"""The title, the axis label, the measure and the axis settings of each figure against a generator's parameter."""


def against(study: Study, option: str) -> list[Figure]:
    """Each measure plotted against one of the generator's parameters."""
    groups = {value: grouped(runs, lambda run: run.solver) for value, runs in by_value(study, option).items()}
    numbers = [value for value in groups if not isinstance(value, str)]
    values: list[Any] = [plain(value) if isinstance(value, str) else value for value in groups]
    x_axis: dict[str, Any] = {"tickvals": values} if numbers else {"type": "category"}
    if numbers and numbers[0] > 0 and numbers[-1] >= 8 * numbers[0]:
        x_axis["type"] = "log"
    figures = []
    for title, label, measure, y_axis in SWEPT_MEASURES:
        lines = []
        for index, solver in enumerate(study.solvers):
            measures, errors = _over_seeds([by_solver[solver] for by_solver in groups.values()], measure)
            marker = {"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8}
            style = {"mode": "lines+markers", "marker": marker, "error_y": errors}
            lines.append(_line(study, solver, values, measures, "linear") | style)
        if any(value is not None for line in lines for value in line["y"]):
            figures.append(Figure(f"{title} against {option}", lines, _layout(option, x_axis, label, y_axis)))
    return figures
