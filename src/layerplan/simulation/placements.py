"""The ways to put a whole network on one device, from which a run-time policy's assignment is chosen.

A network's *home* runs each layer that it can. Any other layer goes to that layer's own fastest device. A *step* is
what a device runs without interruption: one layer, or on a device with segments one whole segment.

A segment is consecutive layers that a device launches as one engine. A device that `occupies` others keeps them busy
while it runs.
"""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core import limits
from layerplan.core.vectors import Floats
from layerplan.instances.scheduling.checker.jobs import unplanned_job
from layerplan.instances.scheduling.dispatch_pieces import Piece, pieces_of
from layerplan.instances.scheduling.problem import Task, Workload, watts_of
from layerplan.instances.scheduling.timing import Timing
from layerplan.simulation.caps import Caps

MOST_SPARES = 4
"""How many equally fast devices, such as a pool's members, are tried for the layers that the home cannot run."""


class Placement(NamedTuple):
    """One task with a device for each layer, and what that choice costs."""

    has_home: bool
    """False if each layer is simply on its own fastest device."""
    devices: tuple[str, ...]
    layer_times: list[float]
    steps: list[Piece]
    load: Floats
    """By device: the share of its time that the task takes, also through a device that `occupies` it."""
    uses: Floats
    """What it uses of the `Caps`: its mean watts, and then its segments on each device that caps them."""
    alone: float
    """A lower bound on its response, which it has on an idle board unless branches share a device."""


def gap_of(task: Task, timing: Timing) -> Fraction:
    """The time between a task's arrivals under a run-time policy. A sporadic task comes as often as it may."""
    return task.min_gap or timing.period


def placements_of(workload: Workload) -> list[list[Placement]]:
    """List each task's distinct placements. Raises `InputError` if there are too many."""
    devices = workload.device_names()
    homes = [set().union(*(layer.time for layer in task.layers)) for task in workload.tasks]
    size = sum(len(own) * len(task.layers) for own, task in zip(homes, workload.tasks, strict=True))
    limits.require_at_most(size, limits.PLACED_LAYERS, "pairs of a layer and a device that its network could run on")
    spares = min(MOST_SPARES, limits.PLACED_LAYERS // size)
    board = _Board(workload)
    timings = workload.timings()
    placements = []
    for number, (task, own) in enumerate(zip(workload.tasks, homes, strict=True)):
        fastest = [_fastest_devices(layer.time) for layer in task.layers]
        choices: dict[tuple[str, ...], bool] = {}  # from each layer's device to `has_home`
        for home in [*(device for device in devices if device in own), None]:
            # `spare` picks among a layer's equally fast devices. It starts at the task's number, to spread the tasks.
            for spare in range(number, number + min(spares, max(map(len, fastest)))):
                chosen = tuple(
                    home if home and home in layer.time else equals[spare % len(equals)]
                    for layer, equals in zip(task.layers, fastest, strict=True)
                )
                choices.setdefault(chosen, home is not None)
        placements.append([board.placement(task, timings[task.name], *choice) for choice in choices.items()])
    return placements


def _fastest_devices(times: dict[str, float]) -> list[str]:
    least = min(times.values())
    return [device for device, time in times.items() if time == least]


class _Board:
    """The facts about the devices that each placement needs, worked out once."""

    def __init__(self, workload: Workload) -> None:
        number = {name: index for index, name in enumerate(workload.device_names())}
        self.hardware = {name: [number[each] for each in own] for name, own in workload.occupied().items()}
        self.watts = workload.device_power()
        self.segmented = {device.name: device for device in workload.segmented_devices()}
        self.overheads = {name: device.segment_overhead or 0.0 for name, device in self.segmented.items()}
        self.caps = Caps(workload)

    def placement(self, task: Task, timing: Timing, devices: tuple[str, ...], has_home: bool) -> Placement:
        """Work out the steps and the costs of a task whose layers are on these devices."""
        job = unplanned_job(task, timing, devices, self.overheads)
        times = [run.time for run in job.runs]
        steps = pieces_of(job, None)
        busy = dict.fromkeys(devices, 0.0)
        segments = Counter[str]()
        ends: list[float] = []
        for first, last, inputs in steps:
            device = devices[first]
            time = sum(times[first : last + 1])
            busy[device] += time
            ends.append(time + max((ends[source] + delay for source, delay in inputs.items()), default=0.0))
            if device in self.segmented:
                segments.update([device, *self.segmented[device].occupies])
        work = np.zeros(len(self.hardware))
        for device, time in busy.items():
            work[self.hardware[device]] += time
        energy = sum(
            watts_of(layer, device, self.watts) * time
            for layer, device, time in zip(task.layers, devices, times, strict=True)
        )
        gap = float(gap_of(task, timing))
        uses = np.array([energy / gap, *(segments[name] for name in self.caps.segments)])
        return Placement(has_home, devices, times, steps, work / gap, uses, max(*ends, float(work.max())))
