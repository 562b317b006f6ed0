"""The table of the devices' loads, in which each pool heads its members.

A pool is several equal devices under one name. A device occupies another if it keeps that hardware busy while it runs.
A segment is consecutive layers that a device launches as one engine, and a device may have a cap on their number.
"""

import statistics
from collections import Counter

from layerplan.instances.scheduling.checker.jobs import Jobs, load_by_device
from layerplan.instances.scheduling.checker.rules import count_segments
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.parts import INDENT, Cell, Table, percent
from layerplan.reports.scheduling.device_tracks import SMALL_POOL

BUSIEST_MEMBERS = 4
"""How many members of a large pool get a row of their own."""


def device_table(workload: Workload, jobs: Jobs) -> Table:
    """Each device's load, layers and segments, and how much of its load comes from devices that occupy it."""
    load = load_by_device(workload, jobs)
    by_others = _load_by_others(workload, load)
    layers = _count_layers(jobs)
    segments = count_segments(workload, jobs)
    caps = {device.name: device.max_segments for device in workload.segmented_devices()}

    def row(label: str, devices: list[str]) -> list[Cell]:
        cells: list[Cell] = [label, percent(statistics.fmean(load[device] for device in devices))]
        if by_others:
            shares = [by_others.get(device, 0.0) for device in devices]
            cells.append(None if by_others.keys().isdisjoint(devices) else percent(statistics.fmean(shares)))
        cells.append(sum(layers[device] for device in devices))
        if caps:
            cells.append(_segments(devices, segments, caps))
        return cells

    rows = []
    pools = workload.pools()
    for name in (device.name for device in workload.listed_devices()):
        if name in pools:
            rows.append(row(f"{name} (pool of {len(pools[name])})", pools[name]))
            rows += [row(INDENT + label, members) for label, members in _member_groups(pools[name], load)]
        else:
            rows.append(row(name, [name]))
    columns = ["device", "load", *(["by others"] if by_others else []), "layers", *(["segments"] if caps else [])]
    remarks = ["A row for several devices gives their mean load."] if pools else []
    remarks += ["A load includes the time that others occupy the device."] if by_others else []
    return Table("Devices", columns, rows, " ".join(remarks))


def _load_by_others(workload: Workload, load: dict[str, float]) -> dict[str, float]:
    """For each device that other devices occupy, the sum of those devices' loads."""
    by_others: dict[str, float] = {}
    for device, occupied in workload.occupied().items():
        for other in occupied:
            if other != device and load[device]:
                by_others[other] = by_others.get(other, 0.0) + load[device]
    return by_others


def _count_layers(jobs: Jobs) -> Counter[str]:
    """How many layers each device runs. Jobs that put a layer on the same device count it once."""
    layers = Counter[str]()
    for own in jobs.values():
        runs = [run for job in own for run in job.runs]
        distinct = runs if len(own) == 1 else {(run.layer, run.device): run for run in runs}.values()
        layers.update([run.device for run in distinct])
    return layers


def _segments(devices: list[str], counts: dict[str, int], caps: dict[str, int | None]) -> str | None:
    """The segments that some equal devices hold together, and the most that they may."""
    if devices[0] not in caps:
        return None
    cap = caps[devices[0]]
    return str(sum(counts[device] for device in devices)) + ("" if cap is None else f" of {cap * len(devices)}")


def _member_groups(members: list[str], load: dict[str, float]) -> list[tuple[str, list[str]]]:
    """The label and the members of each row of a pool. A large pool names only its busiest members."""
    if len(members) <= SMALL_POOL:
        return [(member, [member]) for member in members]
    busy = sorted((member for member in members if load[member]), key=lambda member: -load[member])
    named = busy if len(busy) <= SMALL_POOL else busy[:BUSIEST_MEMBERS]
    rest = {"less busy": busy[len(named) :], "idle": [member for member in members if not load[member]]}
    groups = [(f"{len(group)} {what}", group) for what, group in rest.items() if group]
    return [(member, [member]) for member in named] + groups
