"""Tables and the wording of numbers, whatever the problem and wherever they are shown."""

from dataclasses import dataclass
from typing import ClassVar

Cell = str | int | float | None

INDENT = "\N{NO-BREAK SPACE}" * 2
"""The indent of a row that is a part of the total above it. A page would drop ordinary spaces."""


@dataclass(frozen=True)
class Table:
    """A titled table, which can be shown in a terminal or a page, or saved as CSV, Markdown or LaTeX."""

    kind: ClassVar[str] = "table"

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    """The first cell of a row names it."""
    caption: str = ""
    """What a reader needs to know about the figures. It stands under the table, except in CSV."""
    ends_in_text: bool = False
    """Whether the last column holds running text, which a terminal and a page align to the left."""
    marked: frozenset[int] = frozenset()
    """The indices of the rows that a page flags, since they are late or have failed."""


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


def rounded(value: float | None, digits: int = 4) -> float | None:
    """A number to so many significant digits."""
    return None if value is None else float(f"{value:.{digits}g}")


def counted(count: int, noun: str) -> str:
    """A count with its noun: 1 task, or 1,200 tasks."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: list[str]) -> str:
    """One or more words as a sentence lists them: a, b and c."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
