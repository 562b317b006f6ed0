"""A workload: the networks that share a board, as the user's file gives them. It validates itself."""

import itertools
from collections.abc import Iterator, Set
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import quoted, unknown
from layerplan.core.fields import (
    LARGEST,
    Amounts,
    Data,
    Exact,
    Name,
    Names,
    PositiveExact,
    not_negative,
    require_distinct,
    spelled,
)
from layerplan.instances.scheduling.by_device import Times, Transfers, Watts
from layerplan.instances.scheduling.chains import Chain, require_valid_chains, require_valid_reads
from layerplan.instances.scheduling.hardware import PER_SECOND, Hardware
from layerplan.instances.scheduling.pools import TABLES, require_few_entries, with_members
from layerplan.instances.scheduling.provenance import Count, Profile
from layerplan.instances.scheduling.steps import NOT_PROFILED, Step
from layerplan.instances.scheduling.timing import Timing, work_out_timings

POWER = "power"
"""The name of the one resource in `capacity` and `uses` to which the devices add while they run."""


class Layer(Data):
    """One step of a network, which runs without interruption on one device."""

    name: Name
    time: Times
    """The worst-case time on each device that can run the layer."""
    transfer: Transfers = Field(default_factory=dict)
    """The delay before a start on a device after a predecessor ran elsewhere: a number, or a table by source."""
    after: Names | None = None
    """Earlier layers that must end first. None means the layer above."""
    cut: list[str] | None = None
    """The tensors of the task's `model` at which the layer ends."""
    power: Watts = Field(default_factory=dict)
    """The watts that the layer draws on a device, where they differ from that device's `power`."""
    step: Count | None = None
    """Which of the task's `steps` the layer belongs to, counted from 0."""

    @model_validator(mode="before")
    @classmethod
    def _time_is_given(cls, given: Any) -> Any:
        """Treat a missing `time` as an empty one, so that `_has_a_device` gives its more helpful message."""
        return given | {"time": {}} if isinstance(given, dict) and "time" not in given else given

    @model_validator(mode="after")
    def _has_a_device(self) -> Self:
        if not self.time:
            raise ValueError("no device can run this layer; give its time on at least one, as in `time: {cpu: 4.1}`")
        return self


def watts_of(layer: Layer, device: str, device_power: dict[str, float]) -> float:
    """The watts that a layer draws while it runs on a device: its own `power` there, or else the device's."""
    return layer.power.get(device, device_power.get(device, 0.0))


def _release(given: object) -> Fraction | str:
    if isinstance(given, str) and given.strip()[:1].isalpha():
        if given.strip().casefold() != "auto":
            raise ValueError(f"{quoted(given)} is not a number; write a time, or auto")
        return "auto"
    return not_negative(given)


def _spelled_release(release: Fraction | str) -> int | float | str:
    return release if isinstance(release, str) else spelled(release)


class Task(Data):
    """A network that runs periodically and has a deadline."""

    name: Name
    rate: PositiveExact | None = None
    """Jobs per second. Give this or `period`."""
    period: PositiveExact | None = None
    min_gap: PositiveExact | None = None
    """The least time between two arrivals, which makes the task sporadic. A period is then optional."""
    deadline: Exact | None = None
    """The longest response, counted from the release. None means the `min_gap`, or else the period."""
    release: (
        Annotated[Fraction | Literal["auto"], PlainValidator(_release), PlainSerializer(_spelled_release)] | None
    ) = None
    """The first arrival, or "auto" for the solver's choice. None means that of the tasks in `after`, or else 0."""
    after: Names = Field(default_factory=list)
    """Tasks of the same period, whose job must end before this task's starts."""
    weight: Exact = Fraction(1)
    model: str | None = None
    """The ONNX file, relative to the workload, that `run` and `split` cut into the layers."""
    profile: Profile | None = None
    inputs: str | None = None
    """A folder of real inputs, relative to the workload, with a .npy or .npz file for each job."""
    steps: list[Step] = Field(default_factory=list, fail_fast=True)
    """The Python functions and models that a job runs in turn. `profile` times them, and writes the `layers`."""
    layers: list[Layer] = Field(default_factory=list, fail_fast=True)
    reads: Names = Field(default_factory=list)
    """Tasks of any rate whose latest output this task uses. Unlike `after`, it makes no job wait."""
    uses: Amounts = Field(default_factory=dict)
    """Constant amounts of the resources in `capacity`, such as memory. Watts go under `power`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.rate and self.period) or not (self.rate or self.period or self.min_gap):
            raise ValueError("give exactly one of `rate` (in Hz) and `period` (in the file's unit), or a `min_gap`")
        if self.min_gap and isinstance(self.release, Fraction):
            raise ValueError("a task with `min_gap` arrives at any time; remove its `release`")
        if self.release == 0 and not self.after:
            self.__dict__["release"] = None  # one spelling of the default, and so one hash
        if self.steps and self.model is not None:
            raise ValueError("give `steps` or `model`, not both; a model can be one of the steps")
        if self.steps and not self.layers:
            raise ValueError(f"the task {NOT_PROFILED}")
        if not self.layers:
            raise ValueError("the task has no layers; list at least one under `layers`, or name a CSV table there")
        limits.require_weight_in_range(self.weight)
        position = {layer.name: index for index, layer in enumerate(self.layers)}
        if len(position) < len(self.layers):
            require_distinct((layer.name for layer in self.layers), "layers")
        for index, layer in enumerate(self.layers):
            for name in layer.after or ():
                if name not in position:
                    raise ValueError(f"layer {quoted(layer.name)}, after: {unknown('layer', name, position)}")
                if position[name] >= index:
                    raise ValueError(
                        f"layer {quoted(layer.name)}, after: {quoted(name)} is not above it; "
                        "list each layer below those it waits for, with no cycle"
                    )
        return self


def _are_plain(layers: list[Layer], devices: Set[str], longest: float) -> bool:
    """Whether all times are numbers within the limit, on known devices.

    This quick test spares most tasks the slower search for a fault, layer by layer.
    """
    tables: list[dict[str, Any]] = [layer.time for layer in layers] + [layer.transfer for layer in layers]
    tables += [layer.power for layer in layers if layer.power]
    try:
        values = itertools.chain.from_iterable(map(dict.values, tables))
        return devices >= set().union(*tables) and max(values) <= longest
    except TypeError:  # a transfer by source
        return False


def _entries(table: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Yield each device in a table with its number. A transfer by source yields its target with 0, then its sources."""
    for device, value in table.items():
        if type(value) is dict:
            yield device, 0.0
            yield from value.items()
        else:
            yield device, value


class Workload(Hardware):
    """Periodic tasks and the devices that they share. Once loaded, layers name a pool's members, and not the pool."""

    tasks: list[Task] = Field(fail_fast=True)
    """The networks that share the devices."""
    chains: list[Chain] = Field(default_factory=list, fail_fast=True)
    capacity: Amounts = Field(default_factory=dict)
    """The amount that there is of each resource that tasks use. `power` caps the board's mean watts."""

    def timings(self) -> dict[str, Timing]:
        """Each task's period, deadline and release, with all defaults worked out. Leaders come before followers."""
        return work_out_timings(self.tasks, PER_SECOND[self.unit])

    def layers_draw_power(self) -> bool:
        """Whether any device or layer states watts, so that the mean power can depend on the schedule."""
        return bool(self.device_power()) or any(layer.power for task in self.tasks for layer in task.layers)

    def states_power(self) -> bool:
        """Whether the workload gives watts anywhere, so that its mean power is worth reporting."""
        return bool(self.idle_power) or any(task.uses.get(POWER) for task in self.tasks) or self.layers_draw_power()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.tasks:
            raise ValueError("tasks: the list is empty; add at least one")
        limits.require_at_most(len(self.tasks), limits.TASKS, "tasks")
        for key in ("layers", "reads", "after", "steps"):
            count = sum(len(getattr(task, key)) for task in self.tasks)
            limits.require_at_most(count, limits.PROBLEM_LISTS["tasks", key], limits.list_name(("tasks", key)))
        limits.require_at_most(len(self.capacity), limits.RESOURCES, "resources")
        require_distinct((task.name for task in self.tasks), "tasks")
        pools = self.pools()
        devices = dict.fromkeys([*pools, *self.device_names()])
        timings = self.timings()
        for index, task in enumerate(self.tasks):
            if fault := self._fault_in(task, timings[task.name], devices):
                raise ValueError(f"tasks[{index}] {quoted(task.name)}, {fault}")
        if pools:
            require_few_entries((layer for task in self.tasks for layer in task.layers), pools)
            self._write_out_tasks(
                [task.model_copy(update={"layers": with_members(task.layers, pools)}) for task in self.tasks]
            )
        require_valid_reads(self)
        require_valid_chains(self, timings)
        return self

    def _fault_in(self, task: Task, timing: Timing, devices: dict[str, None]) -> str | None:
        """Describe the task's first unknown device or resource, or time out of range, if it has one."""
        longest = limits.LONGEST_SECONDS * PER_SECOND[self.unit]
        too_long = f"{self.unit} is over 24 hours, which is the limit; check the unit"
        for key, time in ("period", timing.period), ("deadline", timing.deadline), ("release", timing.release):
            if time > longest:
                return f"{key}: {spelled(time)} {too_long}"
        if timing.period / PER_SECOND[self.unit] < limits.SHORTEST_PERIOD_SECONDS:
            return f"period: {float(timing.period):g} {self.unit} is under 0.1 us, the limit; check the unit"
        for resource in task.uses:
            if resource != POWER and resource not in self.capacity:
                hint = f" ({unknown('resource', resource, self.capacity)})" if self.capacity else ""
                return f"uses: `capacity` lacks {quoted(resource)}; add it there{hint}"
        if _are_plain(task.layers, devices.keys(), longest):
            return None
        for layer in task.layers:
            for key in TABLES:
                for device, value in _entries(getattr(layer, key)):
                    if device not in devices:
                        return f"layer {quoted(layer.name)}, {key}: {unknown('device', device, devices)}"
                    if key == "power" and value > LARGEST:
                        return f"layer {quoted(layer.name)}, power: {value:g} is over {LARGEST:g}; give it in watts"
                    if key != "power" and value > longest:
                        return f"layer {quoted(layer.name)}, {key}: {value:g} {too_long}"
        return None
