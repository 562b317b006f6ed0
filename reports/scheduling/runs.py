"""A schedule laid beside its workload: when each layer of each task's first job runs."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from layerplan.instances.scheduling.schedule import ScheduleResult
from layerplan.instances.scheduling.workload import Workload


class Run(NamedTuple):
    layer: str
    device: str
    start: float
    time: float


@dataclass(frozen=True)
class TaskRuns:
    name: str
    period: Fraction
    release: float
    deadline: float
    response: float
    runs: list[Run]

    @property
    def slack(self) -> float:
        slack = self.deadline - self.response
        return 0.0 if abs(slack) < 1e-12 * (self.release + self.deadline) else slack


def task_runs(workload: Workload, result: ScheduleResult) -> list[TaskRuns]:
    planned = {entry.name: {slot.name: slot for slot in entry.layers} for entry in result.tasks or []}
    tasks = []
    for task in workload.tasks:
        slots = [planned[task.name][layer.name] for layer in task.layers]
        runs = [
            Run(x.name, x.device, x.start, layer.time[x.device]) for layer, x in zip(task.layers, slots, strict=True)
        ]
        release, deadline = float(task.release), float(workload.deadline_of(task))
        response = max(run.start + run.time for run in runs) - release
        tasks.append(TaskRuns(task.name, workload.period_of(task), release, deadline, response, runs))
    return tasks
