"""A workload's board: its devices, with their pools, segments, shared hardware and power."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, SerializeAsAny, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import quoted, unknown
from layerplan.core.fields import Amount, Data, Name, Names, Problem, Whole, clean_name, require_distinct
from layerplan.instances.scheduling.by_device import read_amount
from layerplan.instances.scheduling.provenance import Machine

Unit = Literal["s", "ms", "us"]
PER_SECOND: dict[str, int] = {"s": 1, "ms": 1_000, "us": 1_000_000}


class Device(Data):
    """A device that has more than a name, or a pool of equal ones.

    With `max_segments` or `segment_overhead` it runs *segments*: consecutive layers are one engine, which passes data
    only at its two ends.
    """

    name: Name
    max_segments: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """The most segments that the device holds, over all tasks."""
    segment_overhead: Annotated[float, BeforeValidator(read_amount)] | None = None
    """The time that is added to each segment's first layer."""
    count: Annotated[Whole, Field(ge=1, le=limits.DEVICES)] | None = None
    """Makes this a pool of so many devices. The members of a pool `cpu` are `cpu0`, `cpu1` and so on."""
    occupies: Names = Field(default_factory=list)
    """The devices that are busy while this one runs a layer."""
    power: Amount = 0.0
    """The watts that the board draws over its `idle_power` while this device runs a layer."""

    @property
    def runs_segments(self) -> bool:
        """Whether the device has either key of segments."""
        return self.max_segments is not None or self.segment_overhead is not None

    def member_names(self) -> list[str]:
        """The names of a pool's members, or else the device's own name."""
        return [f"{self.name}{number}" for number in range(self.count)] if self.count else [self.name]


def _device(given: object) -> str | Device:
    """Read a device. One that has nothing but its name is kept as that name."""
    if not isinstance(given, dict | Device):
        return clean_name(given)
    device = Device.model_validate(given)
    return device if device.runs_segments or device.count or device.occupies or device.power else device.name


def _unit(given: object) -> object:
    """Read a unit in any letter case, and with μ for u."""
    return given.strip().casefold().replace("μ", "u") if isinstance(given, str) else given


class Hardware(Problem):
    """A workload without its tasks, which is what reading a layer table needs."""

    unit: Annotated[Unit, BeforeValidator(_unit)] = "ms"
    devices: list[Annotated[SerializeAsAny[str | Device], PlainValidator(_device)]] = Field(fail_fast=True)
    """Each device runs one layer at a time. An entry is a name, or the keys of a device or of a whole pool."""
    machine: Machine | None = None
    idle_power: Amount = 0.0
    """The watts that the board draws with nothing running."""
    _stated_and_written_out: tuple[list[Any], list[Any]] = PrivateAttr(default=([], []))
    """If there are pools: the tasks as they were given, and the same with each pool replaced by its members."""

    def tasks_as_stated(self) -> list[Any]:
        """A workload's or plan's tasks as they were given, when layers still named pools in place of their members."""
        stated, written_out = self._stated_and_written_out
        tasks: list[Any] = self.__dict__["tasks"]  # a field that only the subclasses have
        return stated if tasks is written_out else tasks  # a copy may have been given other tasks

    def _write_out_tasks(self, tasks: list[Any]) -> None:
        """Replace a workload's or plan's tasks by these, whose layers name the members of pools."""
        self._stated_and_written_out = (self.__dict__["tasks"], tasks)
        self.__dict__["tasks"] = tasks  # the model is frozen, so plain assignment would be refused

    def device_names(self) -> list[str]:
        """The names of all devices in file order, with each pool's members in its place."""
        return [
            name for device in self.devices for name in ([device] if isinstance(device, str) else device.member_names())
        ]

    def listed_devices(self) -> list[Device]:
        """Each entry of `devices` as a `Device`, even if it is only a name. A pool is one entry."""
        return [Device(name=entry) if isinstance(entry, str) else entry for entry in self.devices]

    def pools(self) -> dict[str, list[str]]:
        """The members of each pool, by the pool's name."""
        return {device.name: device.member_names() for device in self._with_keys() if device.count}

    def occupied(self) -> dict[str, list[str]]:
        """The hardware that each device keeps busy: the devices that it `occupies`, or else itself.

        Two devices conflict, and so cannot run at the same time, if their lists have a name in common.
        """
        shared = {device.name: device.occupies for device in self._members_with_keys() if device.occupies}
        return {name: shared.get(name, [name]) for name in self.device_names()}

    def device_power(self) -> dict[str, float]:
        """The watts of each device that draws any."""
        return {device.name: device.power for device in self._members_with_keys() if device.power}

    def segmented_devices(self) -> list[Device]:
        """The devices that run segments, by their own keys or because they occupy one that does.

        One that states no `segment_overhead` has the largest among those that it occupies. Its `max_segments` is
        only its own, though its segments also count against the caps of what it occupies.
        """
        devices = self._members_with_keys()
        overheads = {device.name: device.segment_overhead or 0.0 for device in devices if device.runs_segments}
        segmented = []
        for device in devices:
            inherited = [overheads[name] for name in device.occupies if name in overheads]
            if inherited and device.segment_overhead is None:
                segmented.append(device.model_copy(update={"segment_overhead": max(inherited)}))
            elif device.runs_segments:
                segmented.append(device)
        return segmented

    def _with_keys(self) -> list[Device]:
        """The entries of `devices` that have more than a name."""
        return [device for device in self.devices if isinstance(device, Device)]

    def _members_with_keys(self) -> list[Device]:
        """The devices that have more than a name, with each pool replaced by its members."""
        return [
            device.model_copy(update={"name": name, "count": None}) if device.count else device
            for device in self._with_keys()
            for name in device.member_names()
        ]

    @model_validator(mode="after")
    def _devices_are_whole(self) -> Self:
        """Check the number of devices, their names, and what each `occupies`."""
        if not self.devices:
            raise ValueError("devices: the list is empty; add at least one")
        sizes = (1 if isinstance(device, str) else device.count or 1 for device in self.devices)
        limits.require_at_most(sum(sizes), limits.DEVICES, "devices")
        listed_names = [device if isinstance(device, str) else device.name for device in self.devices]
        require_distinct(listed_names, "devices")
        self._require_no_clash(set(listed_names))
        occupiers = [device for device in self._with_keys() if device.occupies]
        if occupiers:
            known = self.occupied()
            pools = self.pools()
            with_occupies = {name for device in occupiers for name in device.member_names()}
            for device in occupiers:
                if fault := _occupancy_fault(device, known, pools, with_occupies):
                    raise ValueError(f"devices[{listed_names.index(device.name)}] {quoted(device.name)}, {fault}")
        return self

    def _require_no_clash(self, taken: set[str]) -> None:
        """Refuse a pool that has a member whose name is in `taken`, or is that of another pool's member."""
        for pool, members in self.pools().items():
            for member in members:
                if member in taken:
                    raise ValueError(
                        f"devices: the pool {quoted(pool)} has the member {quoted(member)}, and another device has "
                        "that name too; rename one, or list the pool's members one by one"
                    )
            taken.update(members)


def _occupancy_fault(
    device: Device, known: dict[str, list[str]], pools: dict[str, list[str]], with_occupies: set[str]
) -> str | None:
    """Describe the first name in the device's `occupies` that may not stand there, if there is one.

    The keys of `known` are all devices' names. `with_occupies` names the devices that have an `occupies` themselves.
    """
    seen = set()
    for name in device.occupies:
        if name in pools:
            return f"occupies: {quoted(name)} is a pool; list the members that it needs, such as {quoted(f'{name}0')}"
        if name not in known:
            return f"occupies: {unknown('device', name, known)}"
        if name in with_occupies:
            if name in device.member_names():
                return "occupies: a device cannot list itself; remove it from the list"
            return f"occupies: {quoted(name)} has an `occupies` too; list the devices that it occupies in its place"
        if name in seen:
            return f"occupies: {quoted(name)} is listed twice; keep one"
        seen.add(name)
    return None
