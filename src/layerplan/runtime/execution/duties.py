"""Tasks as a run sees them: with their models, their devices, and times in seconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx

from layerplan.core.errors import InputError, quoted
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.problem import PER_SECOND, Task, Workload
from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engine, Engines
from layerplan.runtime.execution.sources import Sources
from layerplan.runtime.levels import Level
from layerplan.runtime.models.blocks import BlockedModel, ModelShelf
from layerplan.runtime.models.file import Tensors

MOST_WAITING = 16
"""Of a sporadic task's jobs, or of a task's outputs on their way to its callback."""


@dataclass(frozen=True, eq=False)
class Duty:
    task: Task
    variant: str | None
    model: BlockedModel
    route: list[Device]
    """By layer, for the first job."""
    per_second: int
    period: float
    deadline: float
    release: float
    planned_response: float | None
    samples: list[Tensors]
    """What its jobs run on in turn, unless the user's program gives them inputs."""

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def patience(self) -> float:
        """A job that has not started by then is both late and outdated."""
        return math.inf if self.task.min_gap else max(self.deadline, self.period)

    def step(
        self, engines: Engines, first: int, last: int, device: Device, batch: BlockedModel | None = None
    ) -> "Step":
        model, layers = batch or self.model, self.task.layers[first : last + 1]
        planned = sum(layer.time[device.name] for layer in layers) / self.per_second
        label = layers[0].name + (f" … {layers[-1].name}" if last > first else "")
        return Step(self, label, device, engines.load(model.network, model.span(first, last), device), planned)


@dataclass(frozen=True, eq=False)
class Step:
    """Layers of a task that run as one."""

    duty: Duty
    layers: str
    device: Device
    engine: Engine
    planned: float


@dataclass(frozen=True, eq=False)
class Family:
    """Tasks that `after` ties together, leaders first. Their jobs are released together, as most tasks' are alone."""

    duties: list[Duty]
    release: float
    """The earliest of theirs."""

    @property
    def period(self) -> float:
        return self.duties[0].period

    @property
    def is_sporadic(self) -> bool:
        return self.duties[0].task.min_gap is not None

    def releases_before(self, seconds: float) -> int:
        return max(0, math.ceil((seconds - self.release) / self.period - 1e-9))

    def most_unfinished(self, duty: Duty) -> int:
        """One more than a run that meets its deadlines ever has."""
        if self.is_sporadic:
            return MOST_WAITING
        return math.ceil((duty.release - self.release + duty.deadline) / duty.period) + 1


def families_of(level: Level, devices: Mapping[str, Device], shelf: ModelShelf, sources: Sources) -> list[Family]:
    workload, duties = level.workload, dict[str, Duty]()
    jobs = lay_out(workload, level.schedule) if level.schedule else {}
    routes = {name: [run.device for run in own[0].runs] for name, own in jobs.items()} or _spread(workload)
    second, tasks = PER_SECOND[workload.unit], {task.name: task for task in workload.tasks}
    for name, timing in workload.timings().items():
        for layer in tasks[name].layers:
            if not all(layer.time.values()):  # the table gives it no place in a device's order
                raise InputError(f"task {quoted(name)}, layer {quoted(layer.name)}: a block's time cannot be 0")
        model, samples = sources.load(tasks[name], level.choice.get(name), shelf)
        duties[name] = Duty(
            tasks[name],
            level.choice.get(name),
            model,
            [devices[device] for device in routes[name]],
            second,
            float(timing.period / second),
            float(timing.deadline / second),
            (jobs[name][0].release if jobs else float(timing.release)) / second,
            max(job.response for job in jobs[name]) / second if jobs else None,
            samples,
        )
    ties = nx.from_dict_of_lists({name: duty.task.after for name, duty in duties.items()})
    groups = [[duty for name, duty in duties.items() if name in group] for group in nx.connected_components(ties)]
    return [Family(group, min(duty.release for duty in group)) for group in groups]


def _spread(workload: Workload) -> dict[str, list[str]]:
    """Without a schedule: the heaviest task first, each on the device that leaves the busiest one least loaded."""
    load, timings, routes = dict.fromkeys(workload.device_names(), 0.0), workload.timings(), {}

    def with_task(task: Task, home: str) -> tuple[list[float], list[str], dict[str, float]]:
        route = [home if home in x.time else min(x.time, key=x.time.__getitem__) for x in task.layers]
        after = dict(load)
        for layer, device in zip(task.layers, route, strict=True):
            after[device] += layer.time[device] / timings[task.name].period
        return sorted(after.values(), reverse=True), route, after

    def least_load(task: Task) -> float:
        return sum(min(layer.time.values()) for layer in task.layers) / float(timings[task.name].period)

    for task in sorted(workload.tasks, key=least_load, reverse=True):
        _, routes[task.name], load = min((with_task(task, home) for home in load), key=lambda option: option[0])
    return routes
