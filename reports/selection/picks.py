"""A choice with its scores and uses looked up."""

import math
from typing import NamedTuple

from layerplan.instances.selection.problem import Selection, SelectionTask, Variant
from layerplan.instances.selection.scoring import scores_of
from layerplan.reports.parts import Cell, Table, percent


class Pick(NamedTuple):
    task: SelectionTask
    scores: list[float]
    rank: int
    """The chosen variant's place in the task's list."""

    @property
    def variant(self) -> Variant:
        return self.task.variants[self.rank]

    @property
    def score(self) -> float:
        return self.scores[self.rank]


class Usage(NamedTuple):
    resource: str
    used: float
    capacity: float

    @property
    def share(self) -> float:
        return self.used / self.capacity if self.capacity else float(self.used > 0)


def picks_of(selection: Selection, choice: dict[str, str]) -> list[Pick]:
    return [
        Pick(task, scores_of(task, selection.scoring), [x.name for x in task.variants].index(choice[task.name]))
        for task in selection.tasks
    ]


def usages_of(capacities: dict[str, float], picks: list[Pick]) -> list[Usage]:
    return [
        Usage(resource, math.fsum(pick.variant.uses.get(resource, 0.0) for pick in picks), capacity)
        for resource, capacity in capacities.items()
    ]


def choice_table(picks: list[Pick]) -> Table:
    rows: list[list[Cell]] = [[x.task.name, x.variant.name, x.score, max(x.scores), x.task.weight] for x in picks]
    return Table("Choice", ["task", "variant", "score", "best score", "weight"], rows)


def usage_tables(usages: list[Usage]) -> list[Table]:
    rows: list[list[Cell]] = [[x.resource, x.used, x.capacity, percent(x.share)] for x in usages]
    return [Table("Resources", ["resource", "used", "capacity", "share"], rows)] if rows else []
