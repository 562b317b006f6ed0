"""Changing how many members a pool has. A single device may become a pool, and a count of 0 removes either.

A *pool* is several equal devices under one name: the members of `cpu` are `cpu0`, `cpu1` and so on. A device *occupies*
the devices that are busy while it runs.
"""

from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, Any

from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.edits import with_edited_layers
from layerplan.instances.scheduling.pools import TABLES, Pools
from layerplan.instances.scheduling.problem import Layer, Workload

if TYPE_CHECKING:
    from layerplan.instances.planning.problem import Plan


def with_counts(workload: "Workload | Plan", counts: dict[str, int]) -> Document:
    """The document of the workload or plan in which each device or pool in `counts` has that many members.

    New members get the entries that layers give for the pool. A removed member takes along its own entries, and the
    devices that occupy it.
    """
    pools = workload.pools()
    removed = {name for name, count in counts.items() if not count}
    removed |= {member for name, count in counts.items() for member in pools.get(name, [])[count:]}
    devices = []
    for device in workload.listed_devices():
        if device.name in removed or not removed.isdisjoint(device.occupies):
            removed |= {device.name, *device.member_names()}
            continue
        # What occupied a single device that is now a pool occupies its first member.
        occupies = [f"{name}0" if name in counts else name for name in device.occupies]
        devices.append(dict(device) | {"count": counts.get(device.name, device.count), "occupies": occupies})
    tasks = workload.tasks_as_stated()
    named = {name for task in tasks for layer in _layers_of(task) for name in layer.time}
    written_out = {name: members for name, members in pools.items() if name in counts and name not in named}

    def resized(layer: Layer) -> Document:
        return dict(layer) | {key: _resized(getattr(layer, key), written_out, removed) for key in TABLES}

    return dict(workload) | {"devices": devices, "tasks": [with_edited_layers(dict(task), resized) for task in tasks]}


def _layers_of(task: Any) -> Iterator[Layer]:
    """A task's layers, and those of its variants."""
    for owner in [task, *(getattr(task, "variants", None) or ())]:
        yield from owner.layers


def _resized(table: dict[str, Any], written_out: Pools, removed: Set[str]) -> dict[str, Any]:
    """A table by device without the `removed` ones.

    For the pools in `written_out`, layers name only the members, as in a file that layerplan wrote. New members would
    then get no entry. So if all present members have one, the last member's is copied under the pool's name.
    """
    entries = {
        name: _resized(value, written_out, removed) if isinstance(value, dict) else value
        for name, value in table.items()
    }
    for pool, members in written_out.items():
        if all(member in entries for member in members):
            entries.setdefault(pool, entries[members[-1]])
    return {name: value for name, value in entries.items() if name not in removed}
