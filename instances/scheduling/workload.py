"""The networks that share a board. This data validates itself and knows no solver."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny, field_validator, model_validator

from layerplan.instances import limits
from layerplan.instances.errors import quoted, unknown
from layerplan.instances.fields import (
    Data,
    Exact,
    Name,
    PositiveExact,
    Problem,
    clean_name,
    is_blank,
    not_a_number,
    require_distinct,
    spelled,
)

Unit = Literal["s", "ms", "us"]
PER_SECOND: dict[str, int] = {"s": 1, "ms": 1_000, "us": 1_000_000}
HEAVIEST_WEIGHT = 10**12


def _time(value: Any) -> float:
    try:
        time = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        time = math.nan
    if not 0 <= time < math.inf:
        raise ValueError(f"{time:g} is negative; write zero or more" if time < 0 else not_a_number(value))
    return time + 0.0  # without the sign of -0.0


def _by_device(given: object, nested: bool = False) -> dict[str, Any]:
    """Times by device, in one order whatever the file's, and without the devices left blank."""
    if not isinstance(given, dict):
        raise ValueError(f"expected a time per device, such as {{cpu: 4.1}}, not {quoted(given)}")
    times = {}
    for key, value in given.items():
        if type(value) is not float and is_blank(value):
            continue
        device = clean_name(key)
        if device in times:
            raise ValueError(f"duplicate key {quoted(device)}; keep one")
        try:
            times[device] = _by_device(value) if nested and isinstance(value, dict) else _time(value)
        except ValueError as error:
            raise ValueError(f"for {quoted(device)}, {error}") from None
    return dict(sorted(times.items()))


def _transfers(given: object) -> dict[str, Any]:
    return _by_device(given, nested=True)


class Layer(Data):
    """One step of a network, which runs without interruption on one device."""

    name: Name
    time: Annotated[SerializeAsAny[dict[str, float]], PlainValidator(_by_device)]
    """The worst-case time on each device that can run the layer."""
    transfer: Annotated[SerializeAsAny[dict[str, float | dict[str, float]]], PlainValidator(_transfers)] = Field(
        default_factory=dict
    )
    """The delay before a start on a device after a predecessor ran elsewhere: a number, or a table by source."""
    after: Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] | None = None
    """Earlier layers that must end first. None means the layer above."""

    @model_validator(mode="before")
    @classmethod
    def _time_is_given(cls, given: Any) -> Any:
        return {"time": {}} | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _has_a_device(self) -> Self:
        if not self.time:
            raise ValueError("no device can run this layer; give its time on at least one, as in `time: {cpu: 4.1}`")
        return self


class Task(Data):
    """A network that runs periodically and has a deadline."""

    planned_keys = frozenset({"after", "min_gap", "variants"})

    name: Name
    rate: PositiveExact | None = None
    """Jobs per second. Give this or `period`."""
    period: PositiveExact | None = None
    deadline: Exact | None = None
    """Counted from the release. None means the period."""
    release: Exact = Fraction(0)
    weight: Exact = Fraction(1)
    layers: list[Layer] = Field(default_factory=list, fail_fast=True)

    @field_validator("release", mode="before")
    @classmethod
    def _release_is_fixed(cls, release: object) -> object:
        if release == "auto":
            raise ValueError("`release: auto` is not supported yet; give a time")
        return release

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.rate is None) == (self.period is None):
            raise ValueError("give exactly one of `rate` (in Hz) and `period` (in the file's unit)")
        if not self.layers:
            raise ValueError("the task has no layers; list at least one under `layers`, or name a CSV table there")
        if self.weight > HEAVIEST_WEIGHT:
            raise ValueError(f"the weight is over {HEAVIEST_WEIGHT:.0e}, which is the limit; scale all weights down")
        require_distinct((layer.name for layer in self.layers), "layers")
        position = {layer.name: index for index, layer in enumerate(self.layers)}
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


class _Device(Data):
    """The long form of a device."""

    planned_keys = frozenset({"max_segments", "segment_overhead"})
    name: Name


def _device_name(given: object) -> str:
    return _Device.model_validate(given).name if isinstance(given, dict) else clean_name(given)


def _unit(given: object) -> object:
    return given.strip().casefold().replace("μ", "u") if isinstance(given, str) else given


class Hardware(Problem):
    """A workload without its tasks, which is what reading a layer table needs."""

    planned_keys = frozenset({"capacity"})

    unit: Annotated[Unit, BeforeValidator(_unit)] = "ms"
    devices: list[Annotated[str, BeforeValidator(_device_name)]] = Field(fail_fast=True)


class Workload(Hardware):
    """Periodic tasks and the devices that they share."""

    tasks: list[Task] = Field(fail_fast=True)

    def period_of(self, task: Task) -> Fraction:
        return PER_SECOND[self.unit] / task.rate if task.rate else Fraction(task.period or 0)

    def deadline_of(self, task: Task) -> Fraction:
        return self.period_of(task) if task.deadline is None else task.deadline

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.devices or not self.tasks:
            raise ValueError(f"{'tasks' if self.devices else 'devices'}: the list is empty; add at least one")
        limits.require_at_most(len(self.tasks), limits.TASKS, "tasks")
        limits.require_at_most(sum(len(task.layers) for task in self.tasks), limits.LAYERS, "layers")
        require_distinct(self.devices, "devices")
        require_distinct((task.name for task in self.tasks), "tasks")
        devices = dict.fromkeys(self.devices)
        for index, task in enumerate(self.tasks):
            if fault := self._fault_in(task, devices):
                raise ValueError(f"tasks[{index}] {quoted(task.name)}, {fault}")
        return self

    def _fault_in(self, task: Task, devices: dict[str, None]) -> str | None:
        longest = limits.LONGEST_SECONDS * PER_SECOND[self.unit]
        too_long = f"{self.unit} is over 24 hours, which is the limit; check the unit"
        for key, time in ("period", self.period_of(task)), ("deadline", task.deadline), ("release", task.release):
            if time and time > longest:
                return f"{key}: {spelled(time)} {too_long}"
        if self.period_of(task) / PER_SECOND[self.unit] < limits.SHORTEST_PERIOD_SECONDS:
            return f"period: {float(self.period_of(task)):g} {self.unit} is under 0.1 us, the limit; check the unit"
        for layer in task.layers:
            tables: list[tuple[str, dict[str, Any]]] = [("time", layer.time), ("transfer", layer.transfer)]
            for key, table in tables:  # grows by the tables by source
                for device, value in table.items():
                    if device not in devices:
                        return f"layer {quoted(layer.name)}, {key}: {unknown('device', device, devices)}"
                    if type(value) is dict:
                        tables.append((key, value))
                    elif value > longest:
                        return f"layer {quoted(layer.name)}, {key}: {value:g} {too_long}"
        return None
