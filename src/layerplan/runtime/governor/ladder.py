"""The levels and the costs that a governor is given, and the checks on them.

A level is one variant for each task. Its footprint is the fraction of the board's compute, memory and power that it
takes.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from layerplan.core.errors import InputError, quoted

RESOURCES = ("compute", "memory", "power")
Footprint = tuple[float, float, float]
"""A level's fraction of each resource."""

LARGEST_SHARE = 2.0
"""A fraction beyond this is surely a percentage or in some unit, and is refused."""
MOST_LEVELS = 1000
"""The most levels that a ladder may have."""
UNSCORED_SPAN = 0.3
"""The range of the scores that levels get if they have none. They are spread evenly up to 1."""
OVERLOAD_SPANS = 10.0
"""The default cost of a second of overload, as a multiple of the scores' range. A larger value is more cautious."""
SWITCH_SPANS = 10 / 3
"""The default cost of a switch, in multiples of the range of the scores. A larger value switches less often."""


@dataclass(frozen=True, slots=True)
class GovernorLadder:
    """The levels that a governor chooses among, lightest first, and the costs of overload and of a switch."""

    footprints: tuple[Footprint, ...]
    scores: tuple[float, ...]
    """What a second at each level is worth."""
    overload_cost: float
    """The cost of a second in which some resource is overdrawn, in the scores' unit."""
    switch_cost: float
    """The cost of one switch between levels, in the scores' unit."""
    names: tuple[str, ...] = field(default=(), compare=False)
    """What a report calls each level, or nothing if the levels have no names."""

    @classmethod
    def of(
        cls,
        footprints: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        overload_cost: float | None = None,
        switch_cost: float | None = None,
    ) -> "GovernorLadder":
        """Check a caller's levels, and fill in the default scores and costs."""
        shares = _footprints(footprints)
        if scores is None:
            steps_below_top = reversed(range(len(shares)))
            qualities = tuple(1 - UNSCORED_SPAN * steps / max(1, len(shares) - 1) for steps in steps_below_top)
        else:
            qualities = tuple(
                _number(score, f"scores[{index}]") for index, score in enumerate(_items(scores, "scores"))
            )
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
        """The distance from the worst score to the best, or a default if all are equal."""
        return _span(self.scores)


def _span(scores: tuple[float, ...]) -> float:
    return max(scores) - min(scores) or UNSCORED_SPAN


def _footprints(given: Iterable[Iterable[float]]) -> tuple[Footprint, ...]:
    rows = _items(given, "footprints")
    if not 1 <= len(rows) <= MOST_LEVELS:
        raise InputError(f"there are {len(rows):,} levels; give from 1 to {MOST_LEVELS:,}")
    footprints = tuple(_footprint(row, f"footprints[{index}]") for index, row in enumerate(rows))
    first = footprints[0]
    last = footprints[-1]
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
    number = _number(value, place)
    if number < 0:
        raise InputError(f"{place}: {number:g} is negative; write zero or more")
    return number
