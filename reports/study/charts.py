"""A study's figures. Each is drawn from aggregates, so that its size does not grow with the number of runs.

A study runs each solver on each instance with each seed. A run's quality is 1 for the best answer of any run, and 0 for
none. A run has decided its instance if it found a valid answer or proved that there is none.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.reports.figures.bars import BarPiece, BarRow, Bars
from layerplan.reports.figures.figure import Figure, area_key
from layerplan.reports.figures.plot import LOG, LOG_TIME, PERCENT, Plot, Trace, curve, line_keys, plain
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
from layerplan.reports.study.tables import by_value, share_text

POINTS = 240
"""How many points make up a curve. Larger values are smoother, and make the page larger."""
Measure = Callable[[list[ScoredRun]], float | None]
SHARE = PERCENT | {"range": [-0.03, 1.03]}
"""The settings of an axis from 0 to 100%."""
GAP = PERCENT | {"rangemode": "tozero"}
"""The settings of an axis of gaps, in percent."""
DECIDED = "A run decides its instance with a valid answer in time, or with a proof that there is none."
QUALITY = "Quality is 100% for the best answer of any run, 50% for one twice as bad, and 0 for none."
WITH_ANSWER = "Only the runs that have an answer count."
AT_TARGET = "The target is within {target:g}% of the best answer. A point is missing unless most of its runs got there."


class Axis(NamedTuple):
    """An axis of a plot: the measure that it shows, and its settings for Plotly."""

    title: str
    settings: dict[str, Any]


TIME = Axis("time since the solver's start (s)", LOG_TIME)


def _plot(
    study: Study, title: str, traces: list[Trace], x: Axis, y: Axis, caption: str, *, with_markers: bool = False
) -> Plot:
    """A plot with a line for each solver."""
    return Plot(
        title=title,
        caption=caption,
        legend=line_keys(study.solvers, with_markers=with_markers),
        traces=traces,
        x_title=x.title,
        y_title=y.title,
        layout={"xaxis": x.settings, "yaxis": y.settings},
        is_small=True,
    )


def _seed_range(runs: list[ScoredRun], measure: Measure) -> tuple[float, float] | None:
    """The least and the largest of the measure's values for single seeds, or None if they do not differ."""
    by_seed = {x for x in map(measure, grouped(runs, lambda run: run.seed).values()) if x is not None}
    return (min(by_seed), max(by_seed)) if len(by_seed) > 1 else None


def _over_seeds(study: Study, what: str) -> str:
    return f" {what} from the worst seed to the best." if len(study.seeds) > 1 else ""


def _success(study: Study) -> Bars:
    rows = []
    for series, (solver, runs) in enumerate(study.by_solver.items()):
        spread = _seed_range(runs, success)
        text = f"{share_text(success(runs))}% ({sum(run.decided for run in runs):,} of {len(runs):,})"
        bar = BarPiece(0, 100 * success(runs), key=area_key(series, solver))
        rows.append(BarRow(solver, text, [bar], whisker=spread and (100 * spread[0], 100 * spread[1])))
    return Bars(
        title="Success rate",
        caption=DECIDED + _over_seeds(study, "A whisker runs"),
        rows=rows,
        axis_title="runs that decided their instance",
        suffix="%",
        least_end=100,
        is_small=True,
    )


def _gaps(study: Study) -> Bars:
    rows = []
    for series, (solver, runs) in enumerate(study.by_solver.items()):
        gaps = [100 * run.proven_gap for run in runs if run.proven_gap is not None]
        if not gaps:
            rows.append(BarRow(solver, "no answer with a bound", []))
            continue
        least, lower, median, upper, most = np.quantile(gaps, [0, 0.25, 0.5, 0.75, 1]).tolist()
        box = BarPiece(lower, upper, key=area_key(series, solver), tip=f"quartiles {lower:.2f}% and {upper:.2f}%")
        rows.append(BarRow(solver, f"median {median:.2f}%", [box], mark=median, whisker=(least, most)))
    caption = (
        "The median (◆), quartiles and range over the runs with an answer. "
        "Where no optimum is proven, part of the gap is the bound's."
    )
    axis_title = "gap to the optimum or best bound"
    return Bars(
        title=axis_title.capitalize(), caption=caption, rows=rows, axis_title=axis_title, suffix="%", is_small=True
    )


def _times(study: Study) -> Floats:
    """Seconds on a logarithmic scale, from before the first answer to after the last run."""
    earliest = min((run.qualities[0][0] for run in study.runs if run.qualities), default=1e-3)
    latest = max(run.seconds for run in study.runs if run.decided) if any(x.decided for x in study.runs) else 1.0
    return np.geomspace(max(earliest, 1e-6) / 1.5, max(latest, earliest, 1e-6) * 1.1, POINTS)


def _share_within(values: list[float | None], limits: Floats) -> list[float]:
    """For each limit, the fraction of the values that are at most that. None counts as beyond every limit."""
    reached = np.sort([value for value in values if value is not None])
    return list((np.searchsorted(reached, limits, side="right") / len(values)).tolist())


def _time_to_target(study: Study, times: Floats) -> Plot:
    legend = line_keys(study.solvers)
    lines = [
        curve(legend, series, times.tolist(), _share_within([run.seconds_to_target for run in runs], times), steps=True)
        for series, runs in enumerate(study.by_solver.values())
    ]
    caption = f"The target is to be within {100 * study.target:g}% of the best answer that any run found."
    return _plot(study, "Time to target", lines, TIME, Axis("runs that have reached the target", SHARE), caption)


def _quality_at(runs: list[ScoredRun], times: Floats) -> Floats:
    """The runs' mean quality at each of the times."""
    # gains[i] is the quality that the runs gained after times[i - 1], up to times[i]. The last entry takes the rest.
    gains = np.zeros(len(times) + 1)
    for run in runs:
        if run.qualities:
            at, quality = np.array(run.qualities).T
            np.add.at(gains, np.searchsorted(times, at), np.diff(quality, prepend=0))
    return np.cumsum(gains[:-1]) / len(runs)


def _quality(study: Study, times: Floats) -> Plot:
    legend = line_keys(study.solvers)
    bands = []
    lines = []
    for series, runs in enumerate(study.by_solver.values()):
        by_seed = np.array([_quality_at(own, times) for own in grouped(runs, lambda run: run.seed).values()])
        lines.append(curve(legend, series, times.tolist(), by_seed.mean(axis=0).tolist()))
        if len(by_seed) > 1:
            outline = curve(legend, series, [*times, *times[::-1]], [*by_seed.max(axis=0), *by_seed.min(axis=0)[::-1]])
            shade = {"fill": "toself", "fillcolor": legend[series].colour, "opacity": 0.14, "line": {"width": 0}}
            bands.append(outline | shade | {"hoverinfo": "skip"})
    caption = QUALITY + _over_seeds(study, "A band runs")
    y = Axis("mean quality of the answer so far", SHARE)
    return _plot(study, "Quality against time", bands + lines, TIME, y, caption)


def _profile(study: Study) -> Plot:
    """The performance profile of Dolan and Moré, on the objective."""
    ratios = [[1 / run.quality if run.quality else None for run in runs] for runs in study.by_solver.values()]
    worst = max((ratio for own in ratios for ratio in own if ratio), default=1.0)
    # The axis ends a little beyond the worst ratio, or beyond 100 if that is less.
    factors = np.geomspace(1, 1.01 + 1.05 * (min(worst, 100) - 1), POINTS)
    legend = line_keys(study.solvers)
    lines = [
        curve(legend, series, factors.tolist(), _share_within(own, factors + TIE), steps=True)
        for series, own in enumerate(ratios)
    ]
    x = Axis("factor between a run's objective and the best", LOG if worst > 4 else {})
    caption = "The share of runs within a factor of the best answer of any run."
    return _plot(study, "Performance profile", lines, x, Axis("runs within that factor", SHARE), caption)


def overview(study: Study) -> list[Figure]:
    """The figures that every study has. Where no run decided anything, that is only the success rate."""
    if not any(run.decided for run in study.runs):
        return [_success(study)]
    times = _times(study)
    return [_quality(study, times), _time_to_target(study, times), _success(study), _gaps(study), _profile(study)]


SWEPT_MEASURES: list[tuple[str, Measure, Axis, str]] = [
    ("Success rate", success, Axis("runs that decided their instance", SHARE), DECIDED),
    ("Gap to the best answer", mean_gap, Axis("mean gap to the best answer of any run", GAP), WITH_ANSWER),
    (
        "Gap to the optimum or best bound",
        mean_proven_gap,
        Axis("mean gap to the optimum or best bound", GAP),
        WITH_ANSWER,
    ),
    ("Time to target", median_time_to_target, Axis("median time to the target (s)", LOG), AT_TARGET),
    ("Final quality", mean_quality, Axis("mean final quality", SHARE), QUALITY),
]
"""The title, the measure, the axis and the caption of each figure against a generator's parameter."""


def against(study: Study, option: str) -> list[Plot]:
    """Each measure plotted against one of the generator's parameters."""
    groups = {value: grouped(runs, lambda run: run.solver) for value, runs in by_value(study, option).items()}
    numbers = [value for value in groups if not isinstance(value, str)]
    values: list[Any] = [plain(value) if isinstance(value, str) else value for value in groups]
    x = Axis(f"{option}, as given to the generator", {"tickvals": values} if numbers else {"type": "category"})
    if numbers and numbers[0] > 0 and numbers[-1] >= 8 * numbers[0]:
        x.settings["type"] = "log"
    legend = line_keys(study.solvers, with_markers=True)
    figures = []
    for title, measure, y, caption in SWEPT_MEASURES:
        lines = []
        for series, solver in enumerate(study.solvers):
            own = [by_solver[solver] for by_solver in groups.values()]
            lines.append(curve(legend, series, values, map(measure, own)) | {"error_y": _error_bars(own, measure)})
        if any(value is not None for line in lines for value in line["y"]):
            caption = caption.format(target=100 * study.target) + _over_seeds(study, "An error bar runs")
            figures.append(_plot(study, f"{title} against {option}", lines, x, y, caption, with_markers=True))
    return figures


def _error_bars(groups: list[list[ScoredRun]], measure: Measure) -> dict[str, Any]:
    """Plotly's error bars from each group's worst seed to its best."""
    below = []
    above = []
    for runs in groups:
        value = measure(runs)
        spread = _seed_range(runs, measure)
        below.append(value - spread[0] if value is not None and spread else 0)
        above.append(spread[1] - value if value is not None and spread else 0)
    return {"array": above, "arrayminus": below, "symmetric": False, "thickness": 1, "visible": any(above + below)}
