"""Lines and points against two axes, which Plotly draws."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from layerplan.reports.figures.figure import PALETTE, Figure, LegendKey, colour

Trace = dict[str, Any]
"""A Plotly trace. Its `meta` is the place of its series in the legend."""
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "x-thin")
NESTED_SERIES = 5
"""The most series that are drawn ever thinner, so that equal ones all show."""
LOG = {"type": "log", "minorloglabels": "complete", "exponentformat": "none"}
"""The settings of a logarithmic axis."""
LOG_TIME = LOG | {"dtick": "D2"}
"""The settings of a logarithmic axis that spans several powers of ten, with a tick at each 1, 2 and 5."""
PERCENT = {"tickformat": ".4~%"}
"""The settings of an axis that shows fractions as percentages."""


@dataclass(frozen=True, kw_only=True)
class Plot(Figure):
    """A Plotly figure as plain data, which spares importing Plotly."""

    kind = "plot"

    traces: list[Trace]
    x_title: str
    y_title: str
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 280


def plain(text: str) -> str:
    """A user's text, escaped so that Plotly reads no tags or links in it."""
    return html.escape(text, quote=False)


def line_keys(names: Iterable[str], *, with_markers: bool = False) -> list[LegendKey]:
    """A key for each line, which differ in their dashes and any markers as well as in colour."""
    return [
        LegendKey(
            name,
            colour(index),
            dash=DASHES[(index + index // len(PALETTE)) % len(DASHES)],  # a repeated colour gets another dash
            symbol=f"{SYMBOLS[index % len(SYMBOLS)]}-open" if with_markers else None,
        )
        for index, name in enumerate(names)
    ]


def curve(legend: list[LegendKey], series: int, x: Iterable[Any], y: Iterable[Any], *, steps: bool = False) -> Trace:
    """The trace of one series, in the look of its key. A None among the values leaves a gap.

    A later series is thinner than an earlier one, and has smaller markers, so it does not hide one that it equals.
    """
    key = legend[series]
    above = len(legend) - 1 - series if len(legend) <= NESTED_SERIES else 0  # how many series are drawn over this one
    modes = [mode for mode, is_drawn in (("lines", key.dash), ("markers", key.symbol)) if is_drawn]
    return {
        "name": plain(key.name),
        "meta": series,
        "x": list(x),
        "y": list(y),
        "mode": "+".join(modes),
        "line": {
            "color": key.colour,
            "dash": key.dash,
            "width": 1.6 + 0.5 * above,
            "shape": "hv" if steps else "linear",
        },
        "marker": {"color": key.colour, "symbol": key.symbol, "size": 7 + 2 * above, "line": {"width": 1.5}},
        "cliponaxis": False,
    }


def level_line(y: float, line_colour: str, dash: str = "solid") -> dict[str, Any]:
    """A Plotly shape that marks one value of the y axis across the whole plot."""
    line = {"color": line_colour, "width": 1.2, "dash": dash}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": line}
