"""A schedule as results hold it, with times in the workload's unit."""

from typing import Literal

from layerplan.instances.fields import Name
from layerplan.instances.result import Record, Result
from layerplan.instances.solver import Goal


class ScheduleGoal(Goal):
    objective: Literal["response"] = "response"


class Slot(Record):
    """Where and when a layer runs in its task's first job."""

    name: Name
    device: Name
    start: float


class TaskSchedule(Record):
    name: Name
    response: float | None = None
    layers: list[Slot]


class ScheduleResult(Result):
    solution_key = "tasks"

    kind: Literal["workload"] = "workload"
    objective_name: Literal["response"] = "response"
    sense: Literal["min"] = "min"
    tasks: list[TaskSchedule] | None = None
