"""The common form of every profiler's file: rows in the order that they ran, with times in ms.

A build is the network as one runtime's graph optimiser rewrote it. An accelerator's host is the device that runs the
rows which the accelerator cannot.
"""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from layerplan.core.errors import InputError, quoted
from layerplan.runtime.importers.hardware import Hardware
from layerplan.runtime.importers.operators import OperatorKind

Parsed = TypeVar("Parsed")
Duration = Annotated[float, Field(ge=0, le=1e15)]
COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
PEAK_QUANTILE = 0.99
"""The quantile of single runs that a planned time must cover. A larger value plans for rarer slow runs."""
TOTAL_TOLERANCE = 0.02
"""The share by which the rows may miss the file's own total. A larger value lets through files that lost rows."""


@dataclass(frozen=True, slots=True)
class ProfileRow:
    """One timed entry of a profile: a layer, several fused layers, a subgraph or a conversion."""

    label: str
    """Its name, as the profiler wrote it."""
    mean: float
    """Its mean time in one run."""
    names: tuple[str, ...] = ()
    """The model's own layers that the label mentions. A label that the runtime made up mentions none."""
    peak: float = 0.0
    """A high quantile of its time, where the file has single runs."""
    converts: bool = False
    """Whether it only copies or reformats a tensor."""
    offloaded: bool = False
    """Whether it ran on an accelerator. The other rows of such a file fell back to the accelerator's host."""
    subgraph: bool = False
    """Whether it is a whole part of the network, with nothing said of its inside."""
    may_include_earlier: bool = False
    """Whether it may also include unnamed layers that come before those in `names`."""
    may_include_later: bool = False
    """Whether it may also include unnamed layers that come after those in `names`."""
    operator: OperatorKind = OperatorKind.OTHER
    output_shape: tuple[int, ...] = ()
    """The shape of its first output, where the file gives it."""

    @property
    def output_size(self) -> int | None:
        """The number of elements in its first output, if that is known."""
        return math.prod(self.output_shape) if self.output_shape else None

    @property
    def renamed(self) -> bool:
        """Whether another build may give its main layer a name that this row does not mention."""
        return self.may_include_earlier or self.may_include_later or not self.names

    @property
    def is_opaque(self) -> bool:
        """Whether it may hold any number of layers of any kind, as a subgraph or a fused attention does."""
        return self.subgraph or (self.may_include_earlier and not self.names and self.operator is OperatorKind.OTHER)


@dataclass(frozen=True)
class DeviceProfile:
    """One network's times on one device, as a profiler's file gives them."""

    rows: list[ProfileRow]
    stated_total: float | None
    """The time of one run by the file's own account."""
    on_accelerator: bool = False
    """Whether the file was made for an accelerator, even if no row ran there."""
    notes: list[str] = field(default_factory=list)
    hardware: Hardware | None = None
    """What ran its offloaded rows, or all of them if none was offloaded. None if the file does not show it."""
    max_loadables: int | None = None
    """How many subgraphs the device holds at once, if it is a DLA (NVIDIA's Deep Learning Accelerator)."""

    @property
    def total(self) -> float:
        """The sum of the rows' means."""
        return math.fsum(row.mean for row in self.rows)


def peak_of(times: Sequence[float]) -> float:
    """The 99th percentile of some runs' times, which for fewer than 100 is the longest.

    With more, one interruption does not count against every layer.
    """
    return sorted(times)[math.ceil(PEAK_QUANTILE * len(times)) - 1]


def checked_against_total(profile: DeviceProfile, rounding: float, line: int) -> DeviceProfile:
    """Return the profile, or refuse it if its own total shows that it lost rows.

    Each row may be off by `rounding`. `line` is where the table starts in its file.
    """
    stated = profile.stated_total
    if stated is not None and abs(profile.total - stated) > TOTAL_TOLERANCE * stated + rounding * len(profile.rows):
        raise InputError(
            f"line {line}: the rows add up to {profile.total:.4g} ms, but the profile's own total is {stated:.4g} ms; "
            "give the whole profile as the tool wrote it"
        )
    return profile


def pooled(repeats: dict[int, DeviceProfile]) -> DeviceProfile:
    """Average the repeated profiles in one file, and refuse any that differ. The keys are their first line numbers."""
    (first_line, first), *others = repeats.items()
    if not others:
        return first
    for line, other in others:
        if [(row.label, row.offloaded) for row in other.rows] != [(row.label, row.offloaded) for row in first.rows]:
            raise InputError(
                f"the profiles from line {first_line} and from line {line} have different rows or devices; "
                "save each in a file of its own"
            )
    rows = []
    for same in zip(*(profile.rows for profile in repeats.values()), strict=True):
        times = [row.mean for row in same]
        rows.append(replace(same[0], mean=statistics.fmean(times), peak=peak_of(times)))
    totals = [profile.stated_total for profile in repeats.values() if profile.stated_total is not None]
    return replace(first, rows=rows, stated_total=statistics.fmean(totals) if totals else None)


def log_lines(text: str) -> list[str]:
    """Split a log into lines, without the colour codes of a terminal or the no-break spaces of a web page."""
    return re.split(r"\r*\n|\r", COLOUR_CODE.sub("", text).replace("\u00a0", " "))


def parse_json(shape: type[Parsed], text: str, expected: str) -> Parsed:
    """Parse JSON as the type `shape`, or refuse it with the place of the fault and what was `expected`."""
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    if first["type"] == "json_invalid":
        raise InputError(f"is not whole JSON: {first['ctx']['error']}; give {expected}")
    place = ", ".join(f"item {step}" if isinstance(step, int) else quoted(step) for step in first["loc"])
    cause = f"{first['msg'].replace('Input should', 'it should')}, not {quoted(first['input'])}"
    raise InputError(
        f"{place or 'the top level'}: {'missing' if first['type'] == 'missing' else cause}; give {expected}"
    )
