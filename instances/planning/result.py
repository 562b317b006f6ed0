"""A choice of variants with its schedule, as results hold them."""

from typing import Annotated, Literal

from pydantic import Field

from layerplan.core.fields import Name
from layerplan.core.result import Record, Result, Sense
from layerplan.instances.scheduling.result import Conflict, Fix, Omitted, ScheduleGoal, TaskSchedule


class PlanGoal(ScheduleGoal):
    """Whatever else a schedule's goal asks for, a plan's schedules get too."""

    objective: Literal["score"] = "score"  # type: ignore[assignment]
    ladder: bool = False
    levels: int = Field(default=8, ge=2, le=100)
    """The most that the ladder has."""

    @property
    def sense(self) -> Sense:
        return "max"

    def for_schedules(self) -> ScheduleGoal:
        return ScheduleGoal(**self.model_dump(include=ScheduleGoal.model_fields.keys() - {"objective"}))


class Level(Record):
    choice: dict[Name, Name]
    tasks: list[TaskSchedule]
    score: float
    footprint: tuple[float, float, float]
    """Shares of compute (the busiest device's load), memory and power."""


class Undecided(Record):
    """A better choice, for which no schedule was found and none was ruled out."""

    choice: dict[Name, Name]
    score: float


class PlanResult(Result):
    solution_key = "tasks"
    also_checked = ("choice", "levels")

    kind: Literal["plan"] = "plan"
    objective_name: Literal["score"] = "score"
    sense: Literal["max"] = "max"
    choice: dict[Name, Name] | None = None
    tasks: list[TaskSchedule] | None = None
    undecided: list[Undecided] = Field(default_factory=list)
    levels: list[Level] | None = None
    conflict: Annotated[Conflict | None, Omitted] = None
    fixes: Annotated[list[Fix] | None, Omitted] = None
    """Without an answer: changes that give the lightest variants a schedule."""
