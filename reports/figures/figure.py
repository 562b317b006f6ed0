"""What every figure has, and the colours and patterns that tell its series apart."""

from dataclasses import dataclass, field
from typing import ClassVar

PALETTE = ("#2b74bd", "#e9a326", "#2aa982", "#d688b4", "#6cc0ec", "#7c5fc7", "#b0b03c", "#99643f", "#8496ab", "#a5dcc0")
"""The series' colours. They show on white and on black, and none is red, which marks what is late."""
PATTERNS = 6
"""How many patterns `drawing.js` has, of which the first is none."""
INK = "var(--ink)"
MUTED = "var(--muted)"
IDLE = "var(--idle)"
BLANK = "var(--card)"
LATE = "var(--late)"
"""The five colours from `INK` on follow the page's theme. `LATE` is for whatever is past its deadline or limit."""


@dataclass(frozen=True)
class LegendKey:
    """A series' name and look. With `dash` it is a line, with `symbol` a marker, and with neither a filled area."""

    name: str
    colour: str
    pattern: int = 0
    dash: str | None = None
    symbol: str | None = None


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A titled picture. Its parts refer to a series by its place in the `legend`."""

    kind: ClassVar[str]
    """The name by which the page's script knows how to draw it."""

    title: str
    caption: str = ""
    legend: list[LegendKey] = field(default_factory=list)
    is_small: bool = False
    """Whether it may share its row of the page."""


def colour(index: int) -> str:
    """The colour of the series with that index. The colours repeat after the last."""
    return PALETTE[index % len(PALETTE)]


def area_key(index: int, name: str) -> LegendKey:
    """The key of a series of filled areas. Once the colours repeat, a pattern tells them apart."""
    return LegendKey(name, colour(index), index // len(PALETTE) % PATTERNS)


def area_keys(names: list[str]) -> list[LegendKey]:
    """A key for each name, in order."""
    return [area_key(index, name) for index, name in enumerate(names)]
