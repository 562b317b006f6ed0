"""A sweep's figures: a curve of the margin against one key, or heat maps of it against two."""

import math
from typing import Any

from layerplan.core.fields import ChangeValue, exact
from layerplan.instances.scheduling.change_syntax import as_assignments
from layerplan.instances.scheduling.sweep import Sweep, SweepPoint, combinations
from layerplan.reports.parts import LATE, Figure, colour, plain, shortened
from layerplan.reports.scheduling.sweep_points import answer, fits, limit_text, margin_text, value_text, varied_keys

MOST_MAPS = 12
"""With three or more keys, the most heat maps that are drawn. The table has every point."""
MOST_LABELLED_COLUMNS = 24
"""With more columns, a cell is too narrow for its margin."""
MOST_COLUMNS_WITH_LIMITS = 16
"""With more columns or points on a curve, there is no room to name each limit."""
LONGEST_LIMIT = 10
"""The most characters of a limit's name beside a point. Its tooltip has the whole name."""
MISSES = [[0, "#ee8a62"], [0.4999, "#fde9e0"]]
FITS = [[0.5, "#dcecf7"], [1, "#5aa7d6"]]
"""The two halves of the colour scale, which jumps at a margin of 1. Both are light enough for dark text."""
TIME_KEYS = ("period", "min_gap", "deadline", "release", "segment_overhead", "max_age", "max_reaction")


def sweep_figures(sweep: Sweep, unit: str) -> list[Figure]:
    """The curve of a sweep over one key. Otherwise a heat map of the two longest keys, for each value of the others."""
    if not sweep.points:
        return []
    keys = varied_keys(sweep)
    if len(keys) == 1:
        return [_curve(sweep, keys[0], unit)]
    across, down, *others = sorted(keys, key=lambda key: -len(sweep.values[key]))
    panels = combinations({key: sweep.values[key] for key in others})
    return [_heat_map(sweep, across, down, fixed, unit) for fixed in panels[:MOST_MAPS]]


def _axis_title(target: str, unit: str) -> dict[str, str]:
    key = target.rpartition(".")[2]
    units = dict.fromkeys(TIME_KEYS, unit) | {"rate": "Hz", "power": "W"}
    return {"text": plain(f"{target} ({units[key]})" if key in units else target)}


def _tooltip(point: SweepPoint) -> str:
    lines = [*as_assignments(point.set), f"fits: {answer(point)}", f"margin: {margin_text(point.margin)}"]
    lines += [f"strictly periodic: {margin_text(point.periodic_margin)}", f"limit: {limit_text(point)}"]
    return "<br>".join(map(plain, lines))


def _short_limit(point: SweepPoint) -> str:
    return plain(shortened(point.limit or "", LONGEST_LIMIT))


def _curve(sweep: Sweep, key: str, unit: str) -> Figure:
    """The margin against one key. Values that are not all numbers are spaced evenly."""
    points = sweep.points
    axis: dict[str, Any] = {"title": _axis_title(key, unit)}
    x: list[float] | list[str]
    try:
        points = sorted(points, key=lambda point: exact(point.set[key]))
        x = [float(exact(point.set[key])) for point in points]
        axis |= {"tickvals": x} if len(points) <= MOST_COLUMNS_WITH_LIMITS else {}
    except ValueError:
        x = [plain(value_text(point.set[key])) for point in points]
        axis["type"] = "category"
    shared = {"x": x, "hovertext": [_tooltip(point) for point in points], "hoverinfo": "text", "cliponaxis": False}
    periodic = {
        "name": "strictly periodic",
        "y": [point.periodic_margin for point in points],
        "mode": "lines+markers",
        "line": {"color": colour(1), "dash": "dot", "width": 1.5},
        "marker": {"symbol": "diamond", "size": 7},
    }
    widest = {
        "name": "with --per-job",
        "y": [point.margin for point in points],
        "mode": "lines+markers+text" if len(points) <= MOST_COLUMNS_WITH_LIMITS else "lines+markers",
        "text": [_short_limit(point) for point in points],
        "textposition": "top center",
        "line": {"color": colour(0)},
        "marker": {"size": 9, "color": colour(0)},
    }
    highest = max(1.0, *(point.margin or 0.0 for point in points))
    whole_width = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    layout = {
        "height": 420,
        "xaxis": axis,
        "yaxis": {"title": {"text": "margin"}, "range": [0, 1.12 * highest]},
        "legend": {"orientation": "h", "y": 1.1, "traceorder": "reversed"},
        "shapes": [
            {"type": "rect", "y0": 0, "y1": 1, "fillcolor": LATE, "opacity": 0.07, "line": {"width": 0}} | whole_width,
            {"type": "line", "y0": 1, "y1": 1, "line": {"width": 1, "color": LATE}} | whole_width,
        ],
    }
    caption = (
        "A point fits if it is on or above the red line, and its label names its limit. "
        "The lines only join the points: a value between two that fit may not fit."
    )
    return Figure("Margin", [shared | periodic, shared | widest], layout, caption)


def _heat_map(sweep: Sweep, across: str, down: str, fixed: dict[str, ChangeValue], unit: str) -> Figure:
    """The margin against two keys, at the `fixed` values of any others. Colours follow its logarithm."""
    columns = sweep.values[across]
    rows = sweep.values[down]
    at = {(point.set[across], point.set[down]): point for point in sweep.points if point.set.items() >= fixed.items()}
    grid = [[at.get((column, row)) for column in columns] for row in rows]
    reach = max([math.log(1.1), *(abs(math.log(point.margin)) for point in sweep.points if point.margin)])

    def shade(point: SweepPoint) -> float:
        """The point's place on the colour scale, from -1 to 1. A miss stays clear of the jump at 0."""
        place = math.log(point.margin) / reach if point.margin else -1.0
        return max(0.0, place) if fits(point) else min(-0.001, place)

    def label(point: SweepPoint) -> str:
        margin = f"<b>{margin_text(point.margin, 2)}</b>{'*' if point.per_job else ''}"
        return f"{margin}<br>{_short_limit(point)}" if len(columns) <= MOST_COLUMNS_WITH_LIMITS else margin

    def axis(key: str) -> dict[str, Any]:
        ticks = [plain(value_text(value)) for value in sweep.values[key]]
        step = math.ceil(len(ticks) / MOST_LABELLED_COLUMNS)
        shown = {"tickvals": list(range(0, len(ticks), step)), "ticktext": ticks[::step], "ticks": ""}
        return {"title": _axis_title(key, unit), "showgrid": False, "fixedrange": True} | shown

    cells = {
        "type": "heatmap",
        "z": [[point and shade(point) for point in row] for row in grid],
        "text": [[label(point) if point else "" for point in row] for row in grid],
        "hovertext": [[_tooltip(point) if point else "" for point in row] for row in grid],
        "hoverinfo": "text",
        "texttemplate": "%{text}" if len(columns) <= MOST_LABELLED_COLUMNS else "",
        "textfont": {"color": "#1c2430"},
        "colorscale": MISSES + FITS,
        "zmin": -1,
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    layout = {"height": 90 + min(60 * len(rows), 720), "xaxis": axis(across), "yaxis": axis(down)}
    title = f"Margin at {', '.join(as_assignments(fixed))}" if fixed else "Margin"
    caption = "Blue fits, and red is below 1. A deeper colour is further from 1, and * fits only with --per-job."
    return Figure(title, [cells], layout, caption)
