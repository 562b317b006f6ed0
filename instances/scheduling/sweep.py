"""A sweep: the values that it tries for each `NAME.KEY`, and its result.

A sweep solves a workload for each combination of values, such as those of `detector.rate`. For each it reports the
*margin*: the factor by which all times could grow and still have a schedule.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import ChangeValue, Name, Version, exact
from layerplan.core.result import Record, Status
from layerplan.instances.scheduling.change_syntax import read_change, read_value
from layerplan.instances.scheduling.result import LimitKind

MOST_POINTS = 1_000
"""The limit on a sweep's combinations, which then take about eight minutes on two cores."""
Values = Iterable[ChangeValue | Fraction] | ChangeValue | Fraction
"""The values of one key: several, or one, or the text of a list or range such as `20,30` or `20:90:5`."""


class SweepPoint(Record):
    """One combination of values, and the widest margin that was found for it."""

    set: dict[str, ChangeValue]
    """The value of each `NAME.KEY`."""
    status: Status
    """As in a result for the `margin` objective. With `optimal` and `feasible`, the margin is at least 1."""
    margin: float | None
    """The larger of the strictly periodic and the per-job margin. It is None if no schedule was found at any speed."""
    per_job: bool
    """Whether a per-job schedule fits, and no strictly periodic one was found that does."""
    limit: Name | None
    """The device, task, chain or capacity that holds the margin down."""
    limit_kind: LimitKind | None
    periodic_margin: float | None
    """The widest margin found for a strictly periodic schedule. It gets the smaller part of the time."""
    bound: float | None
    """A margin that no schedule exceeds, if one is proven."""
    reason: str | None = None
    """Why there is no margin, or why the per-job search was left out or cut short."""


class Sweep(Record):
    """The result of `sweep`: a margin for each combination of values."""

    version: Version = 1
    kind: Literal["sweep"] = "sweep"
    problem_hash: str
    values: dict[str, list[ChangeValue]]
    """The values of each `NAME.KEY`."""
    points: list[SweepPoint]
    """The combinations, with the last key changing fastest. A sweep that was stopped lacks some."""
    options: dict[str, Any] = Field(default_factory=dict)
    seconds: float

    @property
    def size(self) -> int:
        """How many points the whole sweep has."""
        return math.prod(map(len, self.values.values()))

    def to_json(self) -> str:
        """Return the sweep as the text of a JSON file."""
        return self.model_dump_json(ensure_ascii=True)


def read_values(given: Mapping[str, Values]) -> dict[str, list[ChangeValue]]:
    """List each key's distinct values. Raises `InputError` if there are none, or too many combinations."""
    if not given:
        raise InputError("there is nothing to sweep; give a key and its values, as in --set detector.rate=20:60:10")
    values = {}
    for target, several in given.items():
        try:
            listed = [read_value(value) for value in itertools.islice(_each(several), MOST_POINTS + 1)]
        except ValueError as error:
            raise InputError(f"--set {quoted(target)}: {error}") from None
        if not listed:
            raise InputError(f"--set {quoted(target)}: there are no values; give at least one")
        if len(listed) > MOST_POINTS:
            raise _too_many(f"{quoted(target)} alone has more values")
        values[read_change(target, None).target] = list(dict.fromkeys(listed))
    sizes = [len(listed) for listed in values.values()]
    if math.prod(sizes) > MOST_POINTS:
        raise _too_many(f"this one has {' × '.join(map(str, sizes))} = {math.prod(sizes):,}")
    return values


def combinations(values: dict[str, list[ChangeValue]]) -> list[dict[str, ChangeValue]]:
    """Every choice of one value for each key, with the last key changing fastest."""
    return [dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values())]


def _too_many(finding: str) -> InputError:
    return InputError(f"a sweep may have {MOST_POINTS:,} points, and {finding}; take larger steps, or fewer keys")


def _each(several: Values) -> Iterator[object]:
    """Yield one key's values, with the lists and ranges in a text written out."""
    if not isinstance(several, str):
        yield from several if isinstance(several, Iterable) else [several]
        return
    for part in map(str.strip, several.split(",")):
        if not part:
            raise ValueError(f"{quoted(several)} lacks a value beside a comma; write a list as in 20,25,30")
        yield from _range(part) if ":" in part else [part]


def _range(text: str) -> Iterator[Fraction]:
    """Yield the values of FIRST:LAST:STEP, which include LAST if a step ends there. The default step is 1."""
    numbers = [exact(part) for part in text.split(":")]
    first, last, step, *more = [*numbers, Fraction(1)] if len(numbers) == 2 else numbers
    if more or step <= 0 or last < first:
        raise ValueError(f"{quoted(text)} is not a range; write FIRST:LAST:STEP from low to high, as in 20:90:5")
    for index in range((last - first) // step + 1):
        yield first + index * step
