"""What reports are made of, whatever the problem and wherever they are shown."""

import html
from dataclasses import dataclass, field
from typing import Any

Cell = str | int | float | None

# Told apart under the common kinds of colour blindness, at least for the first eight.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1", "#999933"),
    *("#882255", "#44aa99", "#332288", "#aa4499", "#117733", "#ee8866", "#77aadd", "#666666"),
)
LATE = "#d7191c"
"""The colour of whatever is past its deadline or limit."""
INDENT = "\N{NO-BREAK SPACE}" * 2
"""What sets a table's row under the one that sums it up. A page would drop ordinary spaces."""


@dataclass(frozen=True)
class Table:
    """A titled table, which can be shown in a terminal or a page, or saved as CSV, Markdown or LaTeX."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    """The first cell of a row names it."""
    caption: str = ""
    """What a reader needs to know about the figures. A terminal and a page show it under the table."""
    ends_in_text: bool = False
    """Whether the last column holds running text, which a terminal and a page align to the left."""


@dataclass(frozen=True)
class Figure:
    """A Plotly figure as plain data, which spares importing Plotly."""

    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    caption: str = ""


def colour(index: int) -> str:
    """The colour of the series with that index. The colours repeat after the last."""
    return PALETTE[index % len(PALETTE)]


def plain(text: str) -> str:
    """A user's text, escaped so that Plotly reads no tags or links in it."""
    return html.escape(text, quote=False)


def shortened(text: str, most: int) -> str:
    """The text with its middle left out if it has more than `most` characters, since names often differ at an end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def shown(cell: Cell) -> str:
    """A cell as a person reads it: numbers to six digits, and a dash for None."""
    if isinstance(cell, float):
        return f"{cell:.6g}" if abs(cell) < 1e5 else f"{cell:.1f}".removesuffix(".0")
    return "–" if cell is None else str(cell)


def percent(share: float) -> str:
    """A share as a percentage: 0.125 gives 12.5%."""
    return f"{100 * share:.1f}%"


def counted(count: int, noun: str) -> str:
    """A count with its noun: 1 task, or 1,200 tasks."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
