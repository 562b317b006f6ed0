"""Changes to the keys of devices, whole pools and single members of pools, and to their speeds.

A *pool* is several equal devices under one name. No device stores a speed: a change of it divides the device's times.
"""

from fractions import Fraction
from typing import Any

from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.scheduling.change_syntax import Change
from layerplan.instances.scheduling.edits import divided, with_edited_layers
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.problem import Layer

NewKeys = dict[str, dict[str, Any]]
"""The keys that change, by the name of a device or of a pool's member."""


def with_device_keys(hardware: Hardware, document: Document, changes: list[tuple[Change, list[str]]]) -> Document:
    """The document of a workload or plan on this `hardware`, with each change made to the devices that it names."""
    pools = hardware.pools()
    keys: NewKeys = {}
    speeds: dict[str, Fraction] = {}
    for change, names in changes:
        for member in (member for name in names for member in pools.get(name, [name])):
            if change.key == "speed":
                speeds[member] = change.as_speed()
            else:
                keys.setdefault(member, {})[change.key] = change.value
    board = _with_keys(hardware, keys)
    if not speeds:
        return document | {"devices": board.devices}
    overheads = {
        device.name: {"segment_overhead": divided(device.segment_overhead, speeds[device.name])}
        for device in board.segmented_devices()
        if device.segment_overhead and device.name in speeds
    }

    def at_new_speeds(layer: Layer) -> Document:
        times = {name: divided(time, speeds[name]) if name in speeds else time for name, time in layer.time.items()}
        return dict(layer) | {"time": times}

    tasks = [with_edited_layers(task, at_new_speeds) for task in document["tasks"]]
    return document | {"devices": _with_keys(board, overheads).devices, "tasks": tasks}


def _with_keys(hardware: Hardware, keys: NewKeys) -> Hardware:
    """The devices with their new keys. A pool whose members come to differ is listed member by member."""
    devices: list[Document] = []
    for device in hardware.listed_devices():
        by_member = {member: keys.get(member, {}) for member in device.member_names()}
        first, *others = by_member.values()
        if all(other == first for other in others):
            devices.append(dict(device) | first)
        else:
            devices += [dict(device) | own | {"name": member, "count": None} for member, own in by_member.items()]
    return validated(Hardware, {"devices": devices})
