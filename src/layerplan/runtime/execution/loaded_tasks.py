"""Tasks as a run sees them: with their models loaded, their devices chosen, and their times in seconds.

A level is a workload with one variant chosen for each task, and perhaps a schedule. A chain is a path of tasks from a
sensor to an output, and its age is how old the sensor's data is at that output. A block is a layer that is part of a
model. An `ExecutionStep` is a span of layers, and differs from a task's `steps`, which are its models and functions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from layerplan.core.errors import InputError, quoted
from layerplan.instances.scheduling.checker.chains import trace_chain
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out, resolution_of
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Layer, Task, Workload
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.early_releases import release_leads
from layerplan.runtime.execution.sources import InputSources
from layerplan.runtime.levels import ScheduledWorkload
from layerplan.runtime.models.blocks import BlockedModel, ModelCache
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.pipelines.functions import Functions
from layerplan.runtime.pipelines.program import Operation, Program
from layerplan.runtime.pipelines.stages import Stage

MOST_WAITING = 16
"""The longest queue of a sporadic task's jobs, or of a task's outputs on their way to its callback.

A higher limit absorbs longer bursts, and holds more tensors in memory.
"""
LEAST_HANG_SECONDS = 0.5
"""A function counts as hung after its task's deadline, but no sooner than this.

Until then its device waits for it. With a smaller value, a stall of the whole machine would be taken for a hang.
"""


class LoadedChain(NamedTuple):
    """A chain of the workload. Times are in seconds."""

    name: str
    path: list[str]
    planned_age: float | None
    """The age in the schedule, or None if the run has no schedule."""
    max_age: float | None


@dataclass(frozen=True, eq=False)
class LoadedTask:
    """A task of the workload, with all that is needed to run its jobs. Times are in seconds."""

    spec: Task
    """The task as the workload states it, with times in the workload's unit."""
    variant: str | None
    program: Program
    route: list[RuntimeDevice]
    """The device of each layer. If the schedule gives each job its own devices, these are the first job's."""
    per_second: int
    """How many of the workload's time units make a second."""
    period: float
    deadline: float
    release: float
    lead: float
    """How long before its release a job may start, once the jobs whose outputs it uses have ended."""
    planned_response: float | None
    """The worst response time in the schedule, or None if the run has no schedule."""
    samples: list[Tensors]
    """The inputs that its jobs take in turn, unless the user's program gives them any."""
    chains: list[LoadedChain]
    """The chains whose path it is on."""

    @property
    def name(self) -> str:
        """The task's name in the workload."""
        return self.spec.name

    @property
    def drop_after(self) -> float:
        """The seconds after its release at which a job that has not started is dropped.

        By then it is late, and a newer job is due. A sporadic job is never dropped for that reason.
        """
        return math.inf if self.spec.min_gap else max(self.deadline, self.period)

    def step(
        self, engines: Engines, first: int, last: int, device: RuntimeDevice, batch: BlockedModel | None = None
    ) -> "ExecutionStep":
        """Load the layers `first` to `last` on a device as one step. `batch` is the model resized for a batch."""
        program = Program([Stage(range(len(self.route)), batch)], {}) if batch else self.program
        operations = program.load(engines, first, last, device, max(LEAST_HANG_SECONDS, self.deadline))
        layers = self.spec.layers[first : last + 1]
        planned = sum(layer.time[device.name] for layer in layers) / self.per_second
        label = layers[0].name + (f" … {layers[-1].name}" if last > first else "")
        return ExecutionStep(self, label, device, operations, planned)


@dataclass(frozen=True, eq=False)
class ExecutionStep:
    """Consecutive layers of a task that run without a break. The blocks of one model share a call of ONNX Runtime."""

    task: LoadedTask
    layers: str
    """The label of these layers in the measurements."""
    device: RuntimeDevice
    operations: list[Operation]
    planned: float
    """The seconds that the workload states for these layers together."""


@dataclass(frozen=True, eq=False)
class PrecedenceGroup:
    """Tasks that `after` ties together, whose jobs are released together. Most groups have a single task."""

    tasks: list[LoadedTask]
    """The tasks in topological order: each comes after those that it follows."""
    release: float
    """When the first job of any of its tasks may start, in seconds. A task's `lead` can make it negative."""

    @property
    def period(self) -> float:
        """The seconds between two releases, which all tasks of the group share."""
        return self.tasks[0].period

    @property
    def is_sporadic(self) -> bool:
        """Whether its jobs start on request, and not by the clock."""
        return self.tasks[0].spec.min_gap is not None

    def releases_before(self, seconds: float) -> int:
        """Count the group's periodic releases before this time. None comes before the start of the run."""
        if seconds <= 0:
            return 0
        # The 1e-9 keeps a release at exactly this time from being counted through rounding.
        return max(0, math.ceil((seconds - self.release) / self.period - 1e-9))

    def most_unfinished(self, task: LoadedTask) -> int:
        """Return the limit on a task's unfinished jobs: one more than it ever has if it meets its deadlines."""
        if self.is_sporadic:
            return MOST_WAITING
        return math.ceil((task.release - self.release + task.deadline) / task.period) + 1


def load_groups(
    level: ScheduledWorkload,
    devices: Mapping[str, RuntimeDevice],
    cache: ModelCache,
    functions: Functions,
    sources: InputSources,
    follows_table: bool,
    clock: str | None,
) -> list[PrecedenceGroup]:
    """Load the steps and the inputs of each task of a level, and return the tasks in their precedence groups.

    Only a policy that `follows_table` waits for the jobs whose outputs a job reads, and so may start that job early. It
    never does so in the group of the task `clock`, whose jobs are released by a camera's frames.
    """
    workload = level.workload
    tasks = dict[str, LoadedTask]()
    jobs = lay_out(workload, level.schedule) if level.schedule else {}
    routes = {name: [run.device for run in own[0].runs] for name, own in jobs.items()} or _balanced_routes(workload)
    per_second = PER_SECOND[workload.unit]
    specs = {task.name: task for task in workload.tasks}
    chains = _chains(level, jobs)
    precedence = nx.from_dict_of_lists({name: specs[name].after for name in workload.timings()})
    with_the_clock = nx.node_connected_component(precedence, clock) if clock else set()
    leads = release_leads(level, jobs, with_the_clock) if follows_table else {}
    for name, timing in workload.timings().items():
        for layer in specs[name].layers:
            if not all(layer.time.values()):  # the table gives it no place in a device's order
                raise InputError(f"task {quoted(name)}, layer {quoted(layer.name)}: a block's time cannot be 0")
        program, samples = sources.load(specs[name], level.choice.get(name), cache, functions)
        tasks[name] = LoadedTask(
            spec=specs[name],
            variant=level.choice.get(name),
            program=program,
            route=[devices[device] for device in routes[name]],
            per_second=per_second,
            period=float(timing.period / per_second),
            deadline=float(timing.deadline / per_second),
            release=(jobs[name][0].release if jobs else float(timing.release)) / per_second,
            lead=leads.get(name, 0.0) / per_second,
            planned_response=max(job.response for job in jobs[name]) / per_second if jobs else None,
            samples=samples,
            chains=[chain for chain in chains if name in chain.path],
        )
    components = [
        [task for name, task in tasks.items() if name in component] for component in nx.connected_components(precedence)
    ]
    return [PrecedenceGroup(own, min(task.release - task.lead for task in own)) for own in components]


def _chains(level: ScheduledWorkload, jobs: Jobs) -> list[LoadedChain]:
    """Return the level's chains, with the ages that its schedule gives them."""
    per_second = PER_SECOND[level.workload.unit]
    resolution = resolution_of(level.workload)
    return [
        LoadedChain(
            name=chain.name,
            path=chain.path,
            planned_age=trace_chain(chain, jobs, resolution, level.stretch).age / per_second if jobs else None,
            max_age=None if chain.max_age is None else float(chain.max_age / per_second),
        )
        for chain in level.workload.chains
    ]


def _balanced_routes(workload: Workload) -> dict[str, list[str]]:
    """Choose devices without a schedule, by greedy load balancing, and return each task's device by layer.

    The heaviest task goes first, and each goes to the device that leaves the busiest one least loaded.
    """
    occupied = workload.occupied()  # the devices that each device keeps busy, which is usually just itself
    load = dict.fromkeys(occupied, 0.0)
    timings = workload.timings()
    routes: dict[str, list[str]] = {}

    def nearest(layer: Layer, home: str) -> str:
        """Return `home`, the device that is tried for the whole task, if it can run the layer.

        Otherwise return the fastest device that keeps `home` busy, or failing that the fastest of all.
        """
        return min(layer.time, key=lambda name: (name != home, home not in occupied[name], layer.time[name]))

    def with_task(task: Task, home: str) -> tuple[list[float], list[str], dict[str, float]]:
        """Try the task on `home`. Return the loads from the highest down, its route, and the loads by device."""
        route = [nearest(layer, home) for layer in task.layers]
        new_load = dict(load)
        for layer, device in zip(task.layers, route, strict=True):
            for hardware in occupied[device]:
                new_load[hardware] += layer.time[device] / timings[task.name].period
        return sorted(new_load.values(), reverse=True), route, new_load

    def least_load(task: Task) -> float:
        return sum(min(layer.time.values()) for layer in task.layers) / float(timings[task.name].period)

    for task in sorted(workload.tasks, key=least_load, reverse=True):
        _, routes[task.name], load = min((with_task(task, home) for home in load), key=lambda option: option[0])
    return routes
