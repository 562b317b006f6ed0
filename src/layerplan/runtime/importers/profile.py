"""What every profiler's file comes down to: rows in the order that they ran, with times in ms."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from layerplan.core.errors import InputError, quoted
from layerplan.runtime.importers.hardware import Hardware
from layerplan.runtime.importers.operators import Operator

Parsed = TypeVar("Parsed")
Duration = Annotated[float, Field(ge=0, le=1e15)]
COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
PEAK_QUANTILE = 0.99
TOTAL_TOLERANCE = 0.02


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    mean: float
    names: tuple[str, ...] = ()
    """The model's own layers that the label mentions. A label that the runtime made up mentions none."""
    peak: float = 0.0
    """A high quantile, where the file has single runs."""
    converts: bool = False
    """It only copies or reformats a tensor."""
    offloaded: bool = False
    """It ran on an accelerator. The other rows of such a file fell back to the accelerator's host."""
    subgraph: bool = False
    """It is a whole part of the network, with nothing said of its inside."""
    hides_earlier: bool = False
    """It may hold layers that it does not name, before those that it does."""
    hides_later: bool = False
    operator: Operator = Operator.OTHER
    output_shape: tuple[int, ...] = ()
    """That of its first output, where the file gives it."""

    @property
    def output_size(self) -> int | None:
        """The number of elements in its first output, if that is known."""
        return math.prod(self.output_shape) if self.output_shape else None

    @property
    def renamed(self) -> bool:
        """Whether another build may give its main layer a name that this row does not mention."""
        return self.hides_earlier or self.hides_later or not self.names

    @property
    def holds_anything(self) -> bool:
        """Whether it may hold any number of layers of any kind, as a subgraph or a fused attention does."""
        return self.subgraph or (self.hides_earlier and not self.names and self.operator is Operator.OTHER)


@dataclass(frozen=True)
class Profile:
    rows: list[Row]
    stated_total: float | None
    """The time of one run by the file's own account."""
    on_accelerator: bool = False
    """The file was made for an accelerator, whether or not any row ran there."""
    notes: list[str] = field(default_factory=list)
    hardware: Hardware | None = None
    """What ran its offloaded rows, or all of them if none was offloaded. None if the file does not show it."""
    max_loadables: int | None = None
    """How many subgraphs the device holds at once, if it is a DLA."""

    @property
    def total(self) -> float:
        return math.fsum(row.mean for row in self.rows)


def peak_of(times: Sequence[float]) -> float:
    """The longest of fewer than 100 runs. Of more, one interruption should not count against every layer."""
    return sorted(times)[math.ceil(PEAK_QUANTILE * len(times)) - 1]


def adding_up(profile: Profile, rounding: float, line: int) -> Profile:
    """Refuse a table that lost rows, by its own total. Each row may be off by `rounding`."""
    stated = profile.stated_total
    if stated is not None and abs(profile.total - stated) > TOTAL_TOLERANCE * stated + rounding * len(profile.rows):
        raise InputError(
            f"line {line}: the rows add up to {profile.total:.4g} ms, but the profile's own total is {stated:.4g} ms; "
            "give the whole profile as the tool wrote it"
        )
    return profile


def pooled(repeats: dict[int, Profile]) -> Profile:
    """One profile from all that a file holds, which are given by their first lines."""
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
    """As the tool wrote them, before a terminal coloured them or a web page put in no-break spaces."""
    return re.split(r"\r*\n|\r", COLOUR_CODE.sub("", text).replace("\u00a0", " "))


def parse_json(shape: type[Parsed], text: str, expected: str) -> Parsed:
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
