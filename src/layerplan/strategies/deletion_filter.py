"""The deletion filter: shrink a set that fails a test to a small subset that still fails it."""

from collections.abc import Callable
from typing import TypeVar

from layerplan.core.budget import Budget

Member = TypeVar("Member")


def minimal_failing_subset(
    members: list[Member], still_fail: Callable[[list[Member]], bool], budget: Budget
) -> list[Member]:
    """Return a non-empty subset of `members` for which `still_fail` holds, given that it holds for all of them.

    It tries to delete halves, then quarters, and so on down to single members, which is quick among many. Earlier
    members are deleted first. Unless the budget interrupts it, every member of the result was found to be needed.
    """
    size = len(members)
    while size > 1:
        size = (size + 1) // 2
        start = 0
        while start < len(members) and not budget.interrupted:
            rest = members[:start] + members[start + size :]
            if rest and still_fail(rest):
                members = rest
            else:
                start += size
    return members
