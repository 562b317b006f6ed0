"""A choice with its scores and uses looked up, and the tables that list them.

A choice is one variant for each task.
"""

import math
from typing import NamedTuple

from layerplan.instances.scheduling.checker.capacities import allowed_excess
from layerplan.instances.selection.problem import Selection, SelectionTask, Variant
from layerplan.instances.selection.scoring import scores_of
from layerplan.reports.parts import Cell, Table, percent


class Pick(NamedTuple):
    """One task, the scores of all its variants, and which of them is chosen."""

    task: SelectionTask
    scores: list[float]
    rank: int
    """The chosen variant's place in the task's list."""

    @property
    def variant(self) -> Variant:
        """The variant that is chosen."""
        return self.task.variants[self.rank]

    @property
    def score(self) -> float:
        """The chosen variant's score, before the task's weight."""
        return self.scores[self.rank]


class Usage(NamedTuple):
    """How much of one resource a choice uses, and how much there is."""

    resource: str
    used: float
    capacity: float

    @property
    def share(self) -> float:
        """The use as a fraction of the capacity. Any use of a capacity of zero counts as all of it."""
        return self.used / self.capacity if self.capacity else float(self.used > 0)

    @property
    def is_exceeded(self) -> bool:
        """Whether more is used than there is, beyond rounding."""
        return self.used > self.capacity * (1 + allowed_excess(self.resource))


def picks_of(selection: Selection, choice: dict[str, str]) -> list[Pick]:
    """Look up each task's variant by the name that `choice` gives."""
    return [
        Pick(task, scores_of(task, selection.scoring), [each.name for each in task.variants].index(choice[task.name]))
        for task in selection.tasks
    ]


def usages_of(capacities: dict[str, float], picks: list[Pick]) -> list[Usage]:
    """Sum the chosen variants' uses of each resource."""
    return [
        Usage(resource, math.fsum(pick.variant.uses.get(resource, 0.0) for pick in picks), capacity)
        for resource, capacity in capacities.items()
    ]


def choice_table(picks: list[Pick]) -> Table:
    """List each task's variant and score beside the best score that it could have."""
    rows: list[list[Cell]] = [
        [pick.task.name, pick.variant.name, pick.score, max(pick.scores), pick.task.weight] for pick in picks
    ]
    return Table("Choice", ["task", "variant", "score", "best score", "weight"], rows)


def usage_tables(usages: list[Usage]) -> list[Table]:
    """List each resource's use and capacity. Return that table, or none if there are no resources."""
    rows: list[list[Cell]] = [[usage.resource, usage.used, usage.capacity, percent(usage.share)] for usage in usages]
    exceeded = frozenset(place for place, usage in enumerate(usages) if usage.is_exceeded)
    return [Table("Resources", ["resource", "used", "capacity", "share"], rows, marked=exceeded)] if rows else []
