"""A sweep's figures: a curve of the margin against one key, or heat maps of it against two.

A sweep solves a workload for each combination of values of some keys, such as `detector.rate`. A point is one
combination, and `point.set` has its values. Its margin is the factor by which all times may grow, and its limit names
what holds the margin down, such as a device.
"""

import math
from typing import Any

from layerplan.core.fields import ChangeValue, exact
from layerplan.instances.scheduling.change_syntax import as_assignments
from layerplan.instances.scheduling.sweep import Sweep, SweepPoint, combinations
from layerplan.reports.figures.figure import LATE, Figure
from layerplan.reports.figures.grid import Grid, GridCell, GridRow
from layerplan.reports.figures.plot import Plot, curve, level_line, line_keys, plain
from layerplan.reports.parts import shortened
from layerplan.reports.scheduling.sweep_points import answer, fits, limit_text, margin_text, value_text, varied_keys

MOST_MAPS = 12
"""With three or more keys, the most heat maps that are drawn. The table has every point."""
MOST_WITH_LIMITS = 16
"""With more columns, or more points on a curve, there is no room to name each limit."""
LONGEST_LIMIT = 12
"""The most characters of a limit's name beside a point. Its tooltip and the table have the whole name."""
TIME_KEYS = ("period", "min_gap", "deadline", "release", "segment_overhead", "max_age", "max_reaction")
"""The keys whose values are in the workload's unit of time."""


def sweep_figures(sweep: Sweep, unit: str) -> list[Figure]:
    """A curve for one key. Otherwise heat maps of the two keys with most values, one for each setting of the rest."""
    if not sweep.points:
        return []
    keys = varied_keys(sweep)
    if len(keys) == 1:
        return [_curve(sweep, keys[0], unit)]
    across, down, *others = sorted(keys, key=lambda key: -len(sweep.values[key]))
    panels = combinations({key: sweep.values[key] for key in others})
    return [_heat_map(sweep, across, down, fixed, unit) for fixed in panels[:MOST_MAPS]]


def _axis_title(target: str, unit: str) -> str:
    key = target.rpartition(".")[2]
    units = dict.fromkeys(TIME_KEYS, unit) | {"rate": "Hz", "power": "W"}
    return f"{target} ({units[key]})" if key in units else target


def _tooltip(point: SweepPoint) -> list[str]:
    lines = [*as_assignments(point.set), f"fits: {answer(point)}", f"margin: {margin_text(point.margin)}"]
    return [*lines, f"strictly periodic: {margin_text(point.periodic_margin)}", f"limit: {limit_text(point)}"]


def _short_limit(point: SweepPoint) -> str:
    return shortened(point.limit or "", LONGEST_LIMIT)


def _curve(sweep: Sweep, key: str, unit: str) -> Plot:
    """The margin against one key. Values that are not all numbers are spaced evenly."""
    points = sweep.points
    is_few = len(points) <= MOST_WITH_LIMITS
    x: list[float] | list[str]
    axis: dict[str, Any]
    try:
        points = sorted(points, key=lambda point: exact(point.set[key]))
        x = [float(exact(point.set[key])) for point in points]
        axis = {"tickvals": x} if is_few else {}
    except ValueError:
        x = [plain(value_text(point.set[key])) for point in points]
        axis = {"type": "category"}
    legend = line_keys(["with --per-job", "strictly periodic"], with_markers=True)
    tips = {"hovertext": ["<br>".join(map(plain, _tooltip(point))) for point in points], "hoverinfo": "text"}
    widest = curve(legend, 0, x, [point.margin for point in points]) | tips
    if is_few:
        limits = [plain(_short_limit(point)) for point in points]
        widest |= {"mode": "lines+markers+text", "text": limits, "textposition": "top center"}
    highest = max(1.0, *(point.margin or 0.0 for point in points))
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 1, "layer": "below"}
    band |= {"fillcolor": LATE, "opacity": 0.1, "line": {"width": 0}}
    caption = (
        "A point in the shaded band, under a margin of 1, does not fit. Its label names what limits it. "
        "The lines only join the points: a value between two that fit may not fit."
    )
    return Plot(
        title="Margin",
        caption=caption,
        legend=legend,
        traces=[widest, curve(legend, 1, x, [point.periodic_margin for point in points]) | tips],
        x_title=_axis_title(key, unit),
        y_title="margin: the factor by which all times can grow",
        layout={"xaxis": axis, "yaxis": {"range": [0, 1.12 * highest]}, "shapes": [band, level_line(1, LATE)]},
        height=360,
    )


def _heat_map(sweep: Sweep, across: str, down: str, fixed: dict[str, ChangeValue], unit: str) -> Grid:
    """The margin against two keys, at the `fixed` values of any others. Colours follow its logarithm."""
    columns = sweep.values[across]
    at = {(point.set[across], point.set[down]): point for point in sweep.points if point.set.items() >= fixed.items()}
    # The deepest colour is for the margin that is furthest from 1, but at least a factor of 1.1 away.
    reach = max([math.log(1.1), *(abs(math.log(point.margin)) for point in sweep.points if point.margin)])

    def cell(point: SweepPoint | None) -> GridCell | None:
        if point is None:
            return None
        shade = math.log(point.margin) / reach if point.margin else -1.0  # blue from 0 to 1, and red below 0
        lines = [f"{'' if fits(point) else '✕ '}{margin_text(point.margin, 2)}{'*' if point.per_job else ''}"]
        lines += [_short_limit(point)] if point.limit and len(columns) <= MOST_WITH_LIMITS else []
        return GridCell(max(0.0, shade) if fits(point) else min(-0.001, shade), lines, "\n".join(_tooltip(point)))

    caption = (
        "Each cell has the factor by which all times can grow, and what limits it. Blue fits, and red (✕) is below 1. "
        "A deeper colour is further from 1, and * fits only with --per-job."
    )
    return Grid(
        title=f"Margin at {', '.join(as_assignments(fixed))}" if fixed else "Margin",
        caption=caption,
        rows=[GridRow(value_text(y), [cell(at.get((x, y))) for x in columns]) for y in sweep.values[down]],
        headings=list(map(value_text, columns)),
        x_title=_axis_title(across, unit),
        y_title=_axis_title(down, unit),
    )
