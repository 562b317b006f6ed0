"""The `devices` of a profiled workload, with `occupies` for those that share cores or the interpreter lock.

A device's `occupies` lists the devices that it keeps busy while it runs. A user's Python functions run on devices such
as `a+python`, which occupies both the CPU device `a`, its *host*, and the device `python`, which stands for the lock.
A *spelling* says what hardware a device is, such as `cpu:0-3`. A *pool* is several equal devices under one name.
"""

from collections.abc import Mapping
from typing import NamedTuple

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.runtime.devices import RuntimeDevice, detect_devices, parse_device, parse_devices
from layerplan.runtime.engines import require_working
from layerplan.runtime.execution.device_binding import shared_out
from layerplan.runtime.interpreter import INTERPRETER, with_interpreter

Entries = dict[str, Document]
"""The keys of each device or pool in a workload's `devices`, by its name."""


class Board(NamedTuple):
    """The devices that a workload is profiled on."""

    hardware: list[RuntimeDevice]
    """The devices on which models are timed."""
    hosts: list[RuntimeDevice]
    """Those of them on whose cores functions are timed. It is empty if no task has a function."""
    entries: list[Document]
    """The workload's `devices`."""

    @property
    def spellings(self) -> dict[str, str]:
        """The spelling of each device, for the workload's `machine.devices`.

        A device such as `a+python` is listed only if its host has `occupies`. Otherwise a run gives it the host's.
        """
        explicit = {with_interpreter(host.name): host.spelling for host in self.hosts if host.occupies}
        return {device.name: device.spelling for device in self.hardware} | explicit


def make_board(given: Mapping[str, str], stated: Hardware | None = None, has_functions: bool = False) -> Board:
    """Return the board with the `given` devices, or else those that a file has `stated`, or else the detected ones.

    The stated devices keep their keys. Those that an earlier profile added, and that are no longer needed, are removed.
    """
    recorded = stated.machine.devices if stated and stated.machine else {}
    spellings = _spellings(given, recorded, stated.pools() if stated else {})
    earlier = _entries_of(stated) if stated else {}
    entries = _kept_entries(earlier, recorded, spellings)
    pool_members = set(stated.device_names() if stated else ()) - earlier.keys()
    entries |= {name: {"name": name} for name in spellings if name not in entries and name not in pool_members}
    _share_cores(entries, [parse_device(name, spelling) for name, spelling in spellings.items()])

    declared = validated(Hardware, {"devices": list(entries.values())})
    occupies = {name: others for name, others in declared.occupied().items() if others != [name]}
    hardware = require_working(parse_devices(spellings, occupies))
    hosts = _hosts(hardware) if has_functions else []
    if hosts:
        entries[INTERPRETER] = {"name": INTERPRETER}
    for host in hosts:
        name = with_interpreter(host.name)
        keys = {"name": name, "power": declared.device_power().get(host.name, 0)} | earlier.get(name, {})
        entries[name] = keys | {"occupies": [*declared.occupied()[host.name], INTERPRETER]}
    return Board(hardware, hosts, list(entries.values()))


def _entries_of(stated: Hardware) -> Entries:
    """Return the keys that a file states for each of its devices and pools."""
    devices = stated.model_dump(mode="json", exclude_defaults=True)["devices"]
    entries = [{"name": each} if isinstance(each, str) else each for each in devices]
    return {entry["name"]: entry for entry in entries}


def _kept_entries(earlier: Entries, recorded: Mapping[str, str], spellings: Mapping[str, str]) -> Entries:
    """Return copies of a file's entries, without those that only an earlier profile needed.

    `recorded` has the devices that were timed then, and `spellings` those that are timed now. A device that is no
    longer timed stays if the user gave it keys. The devices for functions always go, and are made anew where needed.
    """
    for_functions = {INTERPRETER, *map(with_interpreter, [*recorded, *spellings])} - spellings.keys()
    no_longer_timed = recorded.keys() - spellings.keys()
    gone = {name for name in no_longer_timed if earlier.get(name, {}).keys() <= {"name", "occupies"}}
    entries = {name: dict(entry) for name, entry in earlier.items() if name not in gone | for_functions}
    for entry in entries.values():
        entry["occupies"] = [name for name in entry.get("occupies", ()) if name not in gone]
    return entries


def _spellings(given: Mapping[str, str], recorded: Mapping[str, str], pools: dict[str, list[str]]) -> dict[str, str]:
    """Return what each device to be timed is. A pool's cores are shared out among its members."""
    if not given:
        for_functions = set(map(with_interpreter, recorded))
        given = {name: spelling for name, spelling in recorded.items() if name not in for_functions}
    if not given:
        given = {device.name: device.spelling for device in detect_devices()}
    spellings: dict[str, str] = {}
    for name, spelling in given.items():
        if name in pools:
            spellings = shared_out(name, pools[name], spelling) | spellings
        else:
            spellings[parse_device(name, spelling).name] = spelling
    return spellings


def _share_cores(entries: Entries, devices: list[RuntimeDevice]) -> None:
    """Add to `entries` the `occupies` that keeps devices with a core in common from running at once.

    Cores that the same devices hold form a group. A device that is exactly such a group stands for it. For any other
    shared group, a device such as `core1` is added, which runs nothing.

    With a=cpu:0-1 and b=cpu:0, `a` occupies `b`. With a=cpu:0-1 and b=cpu:1-2, both occupy a new device `core1`.
    """
    cpus = [device for device in devices if device.is_cpu]
    groups: dict[tuple[RuntimeDevice, ...], list[int]] = {}
    for core in sorted({core for device in cpus for core in device.cores}):
        groups.setdefault(tuple(device for device in cpus if core in device.cores), []).append(core)
    for holders, cores in groups.items():
        larger = [device for device in holders if len(device.cores) > len(cores) and device.name in entries]
        if len(holders) == 1 or not larger:
            continue
        name = next((device.name for device in holders if len(device.cores) == len(cores)), None)
        if name is None:
            name = f"core{cores[0]}"
            entries.setdefault(name, {"name": name})
        parts = entries.get(name, {}).get("occupies") or [name]
        for device in larger:
            entry = entries[device.name]
            entry["occupies"] = list(dict.fromkeys([*entry.get("occupies", ()), *parts]))


def _hosts(hardware: list[RuntimeDevice]) -> list[RuntimeDevice]:
    """Return the CPU devices that contain no smaller one, since a function seldom gains from more cores."""
    cpus = [device for device in hardware if device.is_cpu]
    if not cpus:
        raise InputError("a step's function needs a CPU device; add one, as in --device cpu=cpu:0")
    names = {device.name for device in hardware}
    reserved = names & {INTERPRETER, *map(with_interpreter, names)}
    if reserved:
        raise InputError(
            f"the name {quoted(min(reserved))} is needed for the interpreter lock; give that device another"
        )
    return [device for device in cpus if not any(set(other.cores) < set(device.cores) for other in cpus)]
