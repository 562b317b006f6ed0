"""Horizontal bars, each with a name and its value in words."""

from dataclasses import dataclass

from layerplan.reports.figures.figure import Figure, LegendKey


@dataclass(frozen=True)
class BarPiece:
    """A piece of a bar. It takes its look from the legend's key at the index `series`, or else from its own `key`."""

    start: float
    end: float
    series: int | None = None
    key: LegendKey | None = None
    is_pale: bool = False
    tip: str = ""


@dataclass(frozen=True)
class BarRow:
    """One bar, with the marks that lie on it."""

    name: str
    text: str
    pieces: list[BarPiece]
    limit: float | None = None
    """Where a line crosses the bar."""
    mark: float | None = None
    """Where a diamond lies on the bar."""
    whisker: tuple[float, float] | None = None
    is_late: bool = False
    """Whether its text, and what lies beyond its limit, are red."""
    heading: str = ""
    """The title of the group of rows that begins with this one."""


@dataclass(frozen=True, kw_only=True)
class Bars(Figure):
    """Rows of bars over one axis, which starts at 0."""

    kind = "bars"

    rows: list[BarRow]
    axis_title: str
    suffix: str = ""
    """What follows each number on the axis, such as %."""
    least_end: float = 0.0
    """A value that the axis reaches even if no bar does."""


def stacked(amounts: list[tuple[int, float, str]]) -> list[BarPiece]:
    """Pieces that lie end to end, from each one's series, length and tooltip."""
    pieces = []
    start = 0.0
    for series, length, tip in amounts:
        if length > 0:
            pieces.append(BarPiece(start, start + length, series, tip=tip))
            start += length
    return pieces
