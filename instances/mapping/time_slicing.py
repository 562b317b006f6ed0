"""Let long loops over a large problem stop when the time limit is reached."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError

Item = TypeVar("Item")

NO_LIMIT = Budget()
"""An unlimited budget, for preparing ahead of a solve. Nothing is recorded in it."""
OUT_OF_TIME = "The time ran out while preparing the accelerator. Try a longer --time-limit, or a lower max_hops."


def interruptible(items: Iterable[Item], budget: Budget, batch: int = 500) -> Iterator[Item]:
    """Yield the items, and raise `OutOfTimeError` between two batches once the budget is interrupted.

    The first batch always runs, so small problems are never cut short.
    """
    for count, item in enumerate(items):
        if count and not count % batch and budget.interrupted:
            raise OutOfTimeError(OUT_OF_TIME)
        yield item
