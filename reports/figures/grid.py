"""A heat map with words in its cells."""

from dataclasses import dataclass, field

from layerplan.reports.figures.figure import Figure


@dataclass(frozen=True)
class GridCell:
    """One cell, with its lines of text and its tooltip."""

    shade: float
    """How deep its colour is: blue from 0 to 1, and red from just below 0 to -1."""
    lines: list[str]
    tip: str = ""
    is_chosen: bool = False
    """Whether it is outlined."""


@dataclass(frozen=True)
class GridRow:
    """A named row. A cell of None is left empty."""

    name: str
    cells: list[GridCell | None]


@dataclass(frozen=True, kw_only=True)
class Grid(Figure):
    """Rows of shaded cells, under the columns' `headings` if it has any."""

    kind = "grid"

    rows: list[GridRow]
    headings: list[str] = field(default_factory=list)
    x_title: str = ""
    y_title: str = ""
