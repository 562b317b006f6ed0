"""The levels and the costs that a governor is given, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from layerplan.core.errors import InputError, quoted

RESOURCES = ("compute", "memory", "power")
Footprint = tuple[float, float, float]

LARGEST_SHARE = 2.0
"""Beyond this, a share is surely a percentage or in some unit."""
MOST_LEVELS = 1000
UNSCORED_SPAN = 0.3
OVERLOAD_SPANS, SWITCH_SPANS = 10.0, 10 / 3
"""The default costs, in units of the span from the worst score to the best."""


@dataclass(frozen=True, slots=True)
class Ladder:
    footprints: tuple[Footprint, ...]
    scores: tuple[float, ...]
    overload_cost: float
    switch_cost: float

    @classmethod
    def of(
        cls,
        footprints: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        overload_cost: float | None = None,
        switch_cost: float | None = None,
    ) -> Self:
        shares = _footprints(footprints)
        if scores is None:
            qualities = tuple(1 - UNSCORED_SPAN * below / max(1, len(shares) - 1) for below in range(len(shares)))[::-1]
        else:
            qualities = tuple(_number(x, f"scores[{index}]") for index, x in enumerate(_items(scores, "scores")))
        if len(qualities) != len(shares):
            raise InputError(f"there are {len(shares)} footprints but {len(qualities)} scores; give one for each level")
        span = _span(qualities)
        return cls(
            shares,
            qualities,
            OVERLOAD_SPANS * span if overload_cost is None else _not_negative(overload_cost, "overload_cost"),
            SWITCH_SPANS * span if switch_cost is None else _not_negative(switch_cost, "switch_cost"),
        )

    @property
    def span(self) -> float:
        return _span(self.scores)


def _span(scores: tuple[float, ...]) -> float:
    return max(scores) - min(scores) or UNSCORED_SPAN


def _footprints(given: Iterable[Iterable[float]]) -> tuple[Footprint, ...]:
    rows = _items(given, "footprints")
    if not 1 <= len(rows) <= MOST_LEVELS:
        raise InputError(f"there are {len(rows):,} levels; give from 1 to {MOST_LEVELS:,}")
    footprints = tuple(_footprint(row, f"footprints[{index}]") for index, row in enumerate(rows))
    first, last = footprints[0], footprints[-1]
    if first != last and all(early >= late for early, late in zip(first, last, strict=True)):
        raise InputError("the first level is heavier than the last; list the levels lightest first")
    return footprints


def _footprint(row: object, place: str) -> Footprint:
    shares = [_not_negative(share, place) for share in _items(row, place)]
    if len(shares) != len(RESOURCES):
        raise InputError(f"{place}: has {len(shares)} shares; give three: compute, memory and power")
    if max(shares) > LARGEST_SHARE:
        raise InputError(f"{place}: {max(shares):g} is not a share of the board; write 0.4 for 40%")
    return shares[0], shares[1], shares[2]


def _items(value: object, place: str) -> list[Any]:
    if isinstance(value, str | dict) or not isinstance(value, Iterable):
        raise InputError(f"{place}: expected a list, not {quoted(value)}")
    return list(value)


def _number(value: Any, place: str) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except TypeError:
        pass
    raise InputError(f"{place}: {quoted(value)} is not a finite number")


def _not_negative(value: object, place: str) -> float:
    if (number := _number(value, place)) < 0:
        raise InputError(f"{place}: {number:g} is negative; write zero or more")
    return number
