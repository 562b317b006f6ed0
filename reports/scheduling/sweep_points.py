"""The words for a sweep's points, which its table and its figures share.

A point is one combination of values of the swept keys. Its margin is the factor by which all times may grow.
"""

from decimal import ROUND_DOWN, Decimal

from layerplan.core.fields import ChangeValue
from layerplan.instances.scheduling.sweep import Sweep, SweepPoint

SMALLEST_FIXED = 0.01
"""A margin below this is shown in significant digits, since decimals would make it 0."""


def varied_keys(sweep: Sweep) -> list[str]:
    """The keys that have several values, or the first key if none has."""
    return [key for key, values in sweep.values.items() if len(values) > 1] or list(sweep.values)[:1]


def fits(point: SweepPoint) -> bool:
    """Whether the point has a schedule at the stated times."""
    return point.status in ("optimal", "feasible")


def answer(point: SweepPoint) -> str:
    """Whether the point fits, in a word or two. Only a proof gives "no"."""
    if fits(point):
        return "per job" if point.per_job else "yes"
    return "no" if point.status == "infeasible" else "none found"


def margin_text(margin: float | None, decimals: int = 3) -> str:
    """A margin rounded down, so that one just under 1 does not look as if it fits."""
    if margin is None:
        return "–"
    if margin < SMALLEST_FIXED:
        return f"{margin:.2g}"
    return str(Decimal(repr(margin)).quantize(Decimal(10) ** -decimals, ROUND_DOWN))


def value_text(value: ChangeValue) -> str:
    """A key's value as it is typed."""
    return "null" if value is None else str(value)


def limit_text(point: SweepPoint) -> str:
    """What holds the point's margin down, such as "device gpu"."""
    return f"{point.limit_kind} {point.limit}" if point.limit else "–"
