"""A bar for the spread of measured or simulated times: their median, 99th percentile and worst."""

from typing import Protocol

from layerplan.reports.figures.bars import BarPiece, BarRow
from layerplan.reports.figures.figure import LegendKey
from layerplan.reports.parts import rounded, shown

SPREAD_CAPTION = "A bar is the median, its pale part reaches the 99th percentile, and the whisker the worst."


class Quantiles(Protocol):
    """The median, 99th percentile and worst of some times. All are None if no time was recorded."""

    @property
    def median(self) -> float | None: ...
    @property
    def p99(self) -> float | None: ...
    @property
    def worst(self) -> float | None: ...


def spread_row(
    times: Quantiles, key: LegendKey, limit: float | None, unit: str, heading: str = "", planned: float | None = None
) -> BarRow:
    """The bar of `times`, with a line at `limit` and a diamond at `planned`. `key` gives its name and look."""
    if times.median is None or times.p99 is None or times.worst is None:
        return BarRow(key.name, "none finished", [], limit=limit, is_late=True, heading=heading)
    median, p99, worst = (shown(rounded(time)) for time in (times.median, times.p99, times.worst))
    tip = f"{key.name}: median {median}, 99th percentile {p99}, worst {worst} {unit}"
    pieces = [
        BarPiece(0, times.median, key=key, tip=tip),
        BarPiece(times.median, times.p99, key=key, is_pale=True, tip=tip),
    ]
    is_late = limit is not None and times.worst > limit
    text = f"worst {worst}" if limit is None else f"worst {worst} {'>' if is_late else 'of'} {shown(rounded(limit))}"
    return BarRow(
        key.name, text, pieces, limit, planned, whisker=(times.p99, times.worst), is_late=is_late, heading=heading
    )
