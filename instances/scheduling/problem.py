"""A workload: the networks that share a board, as the user's file gives them. It validates itself."""

import functools
import math
from collections.abc import Set
from fractions import Fraction
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    model_validator,
)

from layerplan.core import limits
from layerplan.core.errors import quoted, unknown
from layerplan.core.fields import (
    Data,
    Exact,
    Name,
    PositiveExact,
    Problem,
    clean_name,
    is_blank,
    not_a_number,
    not_negative,
    require_distinct,
    spelled,
)
from layerplan.instances.scheduling.provenance import Machine, Profile
from layerplan.instances.scheduling.timing import Timing, work_out_timings

Unit = Literal["s", "ms", "us"]
PER_SECOND: dict[str, int] = {"s": 1, "ms": 1_000, "us": 1_000_000}
HEAVIEST_WEIGHT = 10**12
"""The largest weight that a task may have in the objective."""
Names = Annotated[list[Name], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


def _time(value: Any) -> float:
    """Read a time, which must be a finite number of zero or more."""
    try:
        time = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        time = math.nan
    if not 0 <= time < math.inf:
        raise ValueError(f"{time:g} is negative; write zero or more" if time < 0 else not_a_number(value))
    return time + 0.0  # without the sign of -0.0


@functools.lru_cache(maxsize=256)
def _in_order(keys: tuple[object, ...]) -> list[str] | None:
    """The keys in sorted order, or None if any is not a plain name and so needs cleaning."""
    names = [key for key in keys if type(key) is str and key.isascii() and key.isidentifier()]
    return sorted(names) if len(names) == len(keys) else None


def _by_device(given: object, nested: bool = False) -> dict[str, Any]:
    """Times by device, in one order whatever the file's, and without the devices left blank."""
    times: dict[str, Any] = {}
    # Nearly all are plain positive numbers for the same few devices, which would be half of loading a large workload.
    if type(given) is dict and (order := _in_order(tuple(given))):
        for device in order:
            time = given[device]
            if type(time) is not float or not 0 < time < math.inf:
                break
            times[device] = time
        else:
            return times
        times.clear()
    if not isinstance(given, dict):
        raise ValueError(f"expected a time per device, such as {{cpu: 4.1}}, not {quoted(given)}")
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
    after: Names | None = None
    """Earlier layers that must end first. None means the layer above."""
    cut: list[str] | None = None
    """The tensors of the task's `model` at which the layer ends."""

    @model_validator(mode="before")
    @classmethod
    def _time_is_given(cls, given: Any) -> Any:
        return given | {"time": {}} if isinstance(given, dict) and "time" not in given else given

    @model_validator(mode="after")
    def _has_a_device(self) -> Self:
        if not self.time:
            raise ValueError("no device can run this layer; give its time on at least one, as in `time: {cpu: 4.1}`")
        return self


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
    layers: list[Layer] = Field(default_factory=list, fail_fast=True)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.rate and self.period) or not (self.rate or self.period or self.min_gap):
            raise ValueError("give exactly one of `rate` (in Hz) and `period` (in the file's unit), or a `min_gap`")
        if self.min_gap and isinstance(self.release, Fraction):
            raise ValueError("a task with `min_gap` arrives at any time; remove its `release`")
        if self.release == 0 and not self.after:
            self.__dict__["release"] = None  # one spelling of the default, and so one hash
        if not self.layers:
            raise ValueError("the task has no layers; list at least one under `layers`, or name a CSV table there")
        if self.weight > HEAVIEST_WEIGHT:
            raise ValueError(f"the weight is over {HEAVIEST_WEIGHT:.0e}, which is the limit; scale all weights down")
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


class Device(Data):
    """A device that runs *segments*: consecutive layers are one engine, which passes data only at its two ends."""

    name: Name
    max_segments: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """The most segments that the device holds, over all tasks."""
    segment_overhead: Annotated[float, BeforeValidator(_time)] | None = None
    """The time that is added to each segment's first layer."""


def _device(given: object) -> str | Device:
    """Read a device. One without either key of segments is kept as its bare name."""
    if not isinstance(given, dict | Device):
        return clean_name(given)
    device = Device.model_validate(given)
    return device.name if device.max_segments is None and device.segment_overhead is None else device


def _unit(given: object) -> object:
    return given.strip().casefold().replace("μ", "u") if isinstance(given, str) else given


def _are_plain(layers: list[Layer], devices: Set[str], longest: float) -> bool:
    """Whether all times are numbers within the limit, on known devices.

    This spares most tasks the search for a fault.
    """
    tables: list[dict[str, Any]] = [layer.time for layer in layers] + [layer.transfer for layer in layers]
    try:
        return devices >= set().union(*tables) and max(chain.from_iterable(map(dict.values, tables))) <= longest
    except TypeError:  # a transfer by source
        return False


class Hardware(Problem):
    """A workload without its tasks, which is what reading a layer table needs."""

    unit: Annotated[Unit, BeforeValidator(_unit)] = "ms"
    devices: list[Annotated[SerializeAsAny[str | Device], PlainValidator(_device)]] = Field(fail_fast=True)
    machine: Machine | None = None

    def device_names(self) -> list[str]:
        """The names of all devices, in file order."""
        return [device if isinstance(device, str) else device.name for device in self.devices]

    def segmented_devices(self) -> list[Device]:
        """The devices that have `max_segments` or `segment_overhead`, and so run segments."""
        return [device for device in self.devices if isinstance(device, Device)]


class Workload(Hardware):
    """Periodic tasks and the devices that they share."""

    tasks: list[Task] = Field(fail_fast=True)

    def timings(self) -> dict[str, Timing]:
        """Each task's period, deadline and release, with all defaults worked out. Leaders come before followers."""
        return work_out_timings(self.tasks, PER_SECOND[self.unit])

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.devices or not self.tasks:
            raise ValueError(f"{'tasks' if self.devices else 'devices'}: the list is empty; add at least one")
        limits.require_at_most(len(self.tasks), limits.TASKS, "tasks")
        limits.require_at_most(len(self.devices), limits.DEVICES, "devices")
        limits.require_at_most(sum(len(task.layers) for task in self.tasks), limits.LAYERS, "layers")
        require_distinct(self.device_names(), "devices")
        require_distinct((task.name for task in self.tasks), "tasks")
        devices = dict.fromkeys(self.device_names())
        timings = self.timings()
        for index, task in enumerate(self.tasks):
            if fault := self._fault_in(task, timings[task.name], devices):
                raise ValueError(f"tasks[{index}] {quoted(task.name)}, {fault}")
        return self

    def _fault_in(self, task: Task, timing: Timing, devices: dict[str, None]) -> str | None:
        """Describe the task's first unknown device or time out of range, if it has one."""
        longest = limits.LONGEST_SECONDS * PER_SECOND[self.unit]
        too_long = f"{self.unit} is over 24 hours, which is the limit; check the unit"
        for key, time in ("period", timing.period), ("deadline", timing.deadline), ("release", timing.release):
            if time > longest:
                return f"{key}: {spelled(time)} {too_long}"
        if timing.period / PER_SECOND[self.unit] < limits.SHORTEST_PERIOD_SECONDS:
            return f"period: {float(timing.period):g} {self.unit} is under 0.1 us, the limit; check the unit"
        if _are_plain(task.layers, devices.keys(), longest):
            return None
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
