"""A schedule's tolerance in words: the factor by which all times may grow before something is late."""

import math

from layerplan.core.errors import quoted
from layerplan.core.result import ROUNDING
from layerplan.instances.scheduling.result import FirstFailure

DISPATCHER = "a dispatcher that keeps the order and lets starts slip"


def growth(factor: float) -> str:
    """The growth that a factor means, rounded down so that the words promise no more: 1.1849 gives 18.4%."""
    tenths = math.floor(1000 * (factor - 1) + 1000 * ROUNDING)
    return f"{tenths / 10:,.1f}".removesuffix(".0") + "%"


def tolerance_sentence(factor: float | None, fails_first: FirstFailure | None) -> str | None:
    """Say how much slower everything may be, and what fails first after that. None if there is no tolerance."""
    if factor is None or fails_first is None:
        return None
    name = f"{fails_first.kind} {quoted(fails_first.name)}"
    if growth(factor) == "0%":
        return f"There is no time to spare: if all times grow, {name} is late, even under {DISPATCHER}."
    return f"All times may grow by {growth(factor)} before {name} is late, under {DISPATCHER}."
