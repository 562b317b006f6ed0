"""A schedule as results hold it, with times in the workload's unit."""

from typing import Annotated, Any, Literal

from pydantic import Field

from layerplan.core.fields import Name
from layerplan.core.result import Record, Result, Sense
from layerplan.core.solver import Goal

Objective = Literal["response", "makespan", "margin"]
LARGEST_MARGIN = 1e6
"""Reported for a workload that takes no time, whose margin has no end."""
Omitted: Any = Field(exclude_if=lambda value: value is None)
"""Marks a key that a file holds only where it applies."""


class ScheduleGoal(Goal):
    objective: Objective = "response"
    per_job: bool = False
    """Give each job in the hyperperiod its own devices and starts."""

    @property
    def sense(self) -> Sense:
        return "max" if self.objective == "margin" else "min"


class Slot(Record):
    """Where and when a layer runs."""

    name: Name
    device: Name
    start: float


class JobSchedule(Record):
    layers: list[Slot]


class TaskSchedule(Record):
    """It has `layers`, for the first job of a strictly periodic schedule, or else `jobs`."""

    name: Name
    response: float | None = None
    """The mean over its jobs."""
    release: Annotated[float | None, Omitted] = None
    """Where the solver chose it."""
    period: Annotated[float | None, Omitted] = None
    """That of a sporadic task's slot."""
    layers: Annotated[list[Slot] | None, Omitted] = None
    jobs: Annotated[list[JobSchedule] | None, Omitted] = None


class Edit(Record):
    """A new value for one key of one task, as a workload file would hold it."""

    task: Name
    key: Literal["deadline", "period", "rate"]
    value: int | float | str


class Fix(Record):
    """A change that makes a workload fit, with the schedule that shows it."""

    change: Literal["deadline", "period", "speed_up", "per_job"]
    text: str
    edits: list[Edit] = Field(default_factory=list)
    speed_up: float = Field(default=1.0, gt=0)
    """Every time, transfer and overhead is divided by this."""
    per_job: bool = False
    tasks: list[TaskSchedule] = Field(default_factory=list)


class Conflict(Record):
    """Tasks that have no schedule even without the others."""

    tasks: list[Name]
    proven: bool
    """Otherwise no schedule was found, and `tasks` holds them all, as none is known to be the cause."""


class ScheduleResult(Result):
    solution_key = "tasks"
    also_checked = ("objective_name",)

    kind: Literal["workload"] = "workload"
    objective_name: Objective = "response"
    sense: Sense = "min"
    tasks: list[TaskSchedule] | None = None
    conflict: Annotated[Conflict | None, Omitted] = None
    fixes: Annotated[list[Fix] | None, Omitted] = None
