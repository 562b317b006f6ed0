"""A timeline of tracks. It lists a periodic slice once, and the browser draws the repeats that are in view.

A track is one row, and may have several lanes above each other. A `series` is an index into the figure's legend.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from layerplan.reports.figures.figure import Figure

LayerStyle = Literal["run", "overrun"]
MarkStyle = Literal["release", "deadline", "output"]
OtherStyle = Literal["planned", "occupied", "step", "stale", "work", "response", "slack", "wait", "late", "excess"]
SliceStyle = LayerStyle | MarkStyle | OtherStyle
"""How slices look, which `tracks.js` defines. A search finds only those of a `LayerStyle`."""


class Slice(NamedTuple):
    """A stretch of time, or with a length of 0 a moment."""

    start: float
    length: float = 0.0
    name: str = ""
    """The name of the layer that runs in it."""
    remark: str = ""
    """What its tooltip says after its times."""


@dataclass(frozen=True)
class SliceGroup:
    """The slices of one style and series in one lane of a track, in order of their starts, as a list for each field."""

    style: SliceStyle
    series: int | None
    about: str
    """What the tooltip says after the series' and the slice's names."""
    repeats: float | None
    """After how long they all recur, or None if they do not."""
    lane: int
    start: list[float]
    length: list[float]
    name: list[str] | None
    remark: list[str] | None


@dataclass
class Track:
    """One named row of a timeline. Later groups are drawn over earlier ones."""

    name: str
    heading: str
    """The title of the rows that it belongs to."""
    lane_height: int
    lanes: int = 1
    series: int | None = None
    """The series that the whole row is about. The row is hidden while another is shown alone."""
    note: str = ""
    """Words that stand above the row."""
    is_shaded: bool = False
    is_late: bool = False
    groups: list[SliceGroup] = field(default_factory=list)

    def add(
        self,
        style: SliceStyle,
        series: int | None,
        about: str,
        slices: Iterable[Slice],
        *,
        repeats: float | None = None,
        lane: int = 0,
    ) -> None:
        """Add a group of slices, unless there are none."""
        ordered = sorted(slices, key=lambda each: each.start)
        if ordered:
            start, length, name, remark = map(list, zip(*ordered, strict=True))
            texts = (name if any(name) else None), (remark if any(remark) else None)
            self.groups.append(SliceGroup(style, series, about, repeats, lane, start, length, *texts))


@dataclass(frozen=True, kw_only=True)
class Timeline(Figure):
    """Tracks over a common axis of time, which the reader can search, zoom and move."""

    kind = "timeline"

    unit: str
    tracks: list[Track]
    extent: tuple[float, float]
    """The times that the reader can reach."""
    opening: tuple[float, float]
    """The times that are in view at first."""
    widest: float
    """The longest time that may be in view at once."""
    cycle: float | None = None
    """The time between two dashed lines."""
