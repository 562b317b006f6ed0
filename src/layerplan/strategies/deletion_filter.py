"""The few members of a set that are to blame for a failure."""

from collections.abc import Callable
from typing import TypeVar

from layerplan.core.budget import Budget

Member = TypeVar("Member")


def culprits(members: list[Member], still_fail: Callable[[list[Member]], bool], budget: Budget) -> list[Member]:
    """As few as fail by themselves, dropping the first ones first. Leaving out halves is quick among many."""
    size = len(members)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(members) and not budget.interrupted:
            if (rest := members[:start] + members[start + size :]) and still_fail(rest):
                members = rest
            else:
                start += size
    return members
