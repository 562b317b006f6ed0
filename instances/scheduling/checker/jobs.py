"""A schedule joined with its workload, for the checker: each job, and when each of its layers runs.

A strictly periodic schedule lists one job for each task, and a per-job schedule lists all jobs of the hyperperiod. A
*segment* is consecutive layers that a device launches as one engine.
"""

import itertools
import math
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.instances.scheduling.result import Slot, TaskSchedule, slots_by_job
from layerplan.instances.scheduling.timing import Timing

RESOLUTION_SECONDS = 1e-9
"""The difference below which two times count as equal. Starts are printed as decimals, while periods are fractions."""
FLOAT_DIGITS = 15
"""The significant decimal digits that a 64-bit float holds reliably."""
_new = tuple.__new__  # three times as quick as calling a NamedTuple


class LayerRun(NamedTuple):
    """The time for which one layer, or one whole segment, holds a device."""

    start: float
    time: float
    """How long it lasts, with the device's overhead if the layer opens a segment."""
    device: str
    task: str
    layer: str
    job: int | None
    """The job's number in the hyperperiod, or None in a strictly periodic schedule."""
    last: "LayerRun | None" = None
    """For a segment of several layers, the run of the last one. `layer` then names the first."""

    @property
    def end(self) -> float:
        """When the device is free again."""
        return self.start + self.time

    @property
    def label(self) -> str:
        """The run's name in a message."""
        first = quoted(self.layer)
        what = f"the segment from {first} to {quoted(self.last.layer)}" if self.last else f"layer {first}"
        return f"{what} of {quoted(self.task)}" + ("" if self.job is None else f" (job {self.job})")


@dataclass(frozen=True)
class ScheduledJob:
    """One arrival of a task, with the runs that the schedule gives it."""

    task: Task
    timing: Timing
    release: float
    repeats: Fraction
    """After how long this very job recurs: the period, or in a per-job schedule the hyperperiod."""
    runs: list[LayerRun]
    """The run of each layer, in file order."""
    launches: list[LayerRun]
    """What each layer's device starts in order to run it: the layer's whole segment, or else its own run.

    If no device has segments, this may be the very same list as `runs`, which some methods test for as a short cut.
    """
    end: float
    stretch: float
    """The factor by which the workload's times and transfers are multiplied in this job."""

    @property
    def response(self) -> float:
        """The time from the arrival to the last end. `timing.wait` is a sporadic task's wait before its release.

        It is rounded to the decimals that `end` holds reliably, since subtracting a late release leaves false digits.
        """
        known_decimals = FLOAT_DIGITS - math.ceil(math.log10(abs(self.end) or 1.0))
        return float(self.timing.wait) + round(self.end - self.release, known_decimals)

    @property
    def due(self) -> float:
        """The time by which the job must end."""
        return self.release + float(self.timing.deadline - self.timing.wait)

    def inputs(self) -> Iterator[tuple[int, float, int]]:
        """Each predecessor, the transfer from it, and the layer that waits for it. Layers are given by position."""
        runs = self.runs
        position: dict[str, int] = {}
        for index, layer in enumerate(self.task.layers):
            if layer.after is None:
                predecessors = [index - 1] if index else []
            else:
                position = position or {run.layer: number for number, run in enumerate(runs)}
                predecessors = [position[name] for name in layer.after]
            device = runs[index].device
            for predecessor in predecessors:
                origin = runs[predecessor].device
                if origin == device:
                    yield predecessor, 0.0, index
                    continue
                transfer = layer.transfer.get(device, 0.0)
                delay = transfer.get(origin, 0.0) if isinstance(transfer, dict) else transfer
                yield predecessor, self.stretch * delay, index

    def within_segments(self) -> Iterator[tuple[LayerRun, LayerRun]]:
        """Each pair of neighbouring layers in one segment."""
        for index in range(1, len(self.runs) if self.launches is not self.runs else 0):
            if self.launches[index] is self.launches[index - 1]:
                yield self.runs[index - 1], self.runs[index]

    def distinct_launches(self) -> list[LayerRun]:
        """The launches in file order, each segment once."""
        return self.runs if self.launches is self.runs else list(dict.fromkeys(self.launches))


Jobs = dict[str, list[ScheduledJob]]
"""The jobs of each task, by the task's name."""


def resolution_of(workload: Workload) -> float:
    """The difference below which two times count as equal, in the workload's unit."""
    return RESOLUTION_SECONDS * PER_SECOND[workload.unit]


def least_common_multiple(periods: Iterable[Fraction]) -> Fraction:
    """The shortest time that is a whole number of each period."""
    periods = list(periods)
    return Fraction(
        math.lcm(*(period.numerator for period in periods)), math.gcd(*(period.denominator for period in periods))
    )


def cycle_of(timings: dict[str, Timing]) -> Fraction:
    """The hyperperiod: the least common multiple of the periods."""
    return least_common_multiple(timing.period for timing in timings.values())


def lay_out(workload: Workload, schedule: list[TaskSchedule], stretch: float = 1.0) -> Jobs:
    """Work out every job's runs, with all times multiplied by `stretch`. The schedule must have no assignment fault."""
    timings = workload.timings()
    entries = {entry.name: entry for entry in schedule}
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    jobs: Jobs = {}
    for task in workload.tasks:
        timing = timings[task.name]
        entry = entries[task.name]
        release = (entries[timing.phase_of].release or 0.0) if timing.phase_of else float(timing.release)
        slots = slots_by_job(entry)
        jobs[task.name] = []
        for number, job_slots in enumerate(slots):
            runs = _runs(task, job_slots, overheads, stretch, number if entry.jobs else None)
            launches = _launches(runs, overheads.keys()) if overheads else runs
            arrival = release + float(number * timing.period)
            end = max([run.start + run.time for run in runs])
            jobs[task.name].append(
                ScheduledJob(task, timing, arrival, len(slots) * timing.period, runs, launches, end, stretch)
            )
    return jobs


def unplanned_job(task: Task, timing: Timing, devices: Iterable[str], overheads: dict[str, float]) -> ScheduledJob:
    """A job whose layers have devices, but no starts. `overheads` names each device that runs segments."""
    slots = [Slot(name=layer.name, device=device, start=0) for layer, device in zip(task.layers, devices, strict=True)]
    runs = _runs(task, slots, overheads, 1.0, None)
    return ScheduledJob(task, timing, 0.0, timing.period, runs, _launches(runs, overheads.keys()), 0.0, 1.0)


def _runs(
    task: Task, slots: list[Slot], overheads: dict[str, float], stretch: float, job: int | None
) -> list[LayerRun]:
    """The run of each layer of one job, in file order."""
    by_name = {slot.name: slot for slot in slots}
    task_name = task.name
    device_above = None
    runs = []
    for layer in task.layers:
        name = layer.name
        slot = by_name[name]
        device = slot.device
        time = layer.time[device]
        if device != device_above:  # the layer opens a segment, if its device has segments
            time = time + overheads.get(device, 0.0)
            device_above = device
        runs.append(_new(LayerRun, (slot.start, stretch * time, device, task_name, name, job, None)))
    return runs


def _launches(runs: list[LayerRun], segmented: Container[str]) -> list[LayerRun]:
    """For each layer, the run of its whole segment, or its own run if its device is not among the `segmented`.

    A segment holds its device from its first start to its last end, whatever gaps lie between.
    """
    launches = []
    for device, group in itertools.groupby(runs, lambda run: run.device):
        members = list(group)
        if device in segmented and len(members) > 1:
            first = members[0]
            last = members[-1]
            members = [first._replace(time=max(0.0, last.end - first.start), last=last)] * len(members)
        launches += members
    return launches


def load_by_device(workload: Workload, jobs: Jobs) -> dict[str, float]:
    """The fraction of its time that each device is busy, itself or for a device that lists it in `occupies`."""
    own = dict.fromkeys(workload.device_names(), 0.0)
    for job in itertools.chain(*jobs.values()):
        repeats = float(job.repeats)
        for run in job.runs:
            own[run.device] += run.time / repeats
    load = dict(own)
    for device, occupied in workload.occupied().items():
        for other in occupied:
            if other != device:
                load[other] += own[device]
    return load


def between_jobs(jobs: Jobs) -> Iterator[tuple[str, LayerRun, float, LayerRun]]:
    """List the precedences between different jobs: from a task's `after`, and from one job of a task to its next.

    Each is the rule's name, the earlier run, a shift to add to its times, and the run that must wait for it.
    """
    for task_jobs in jobs.values():
        period = task_jobs[0].timing.period
        for leader in (jobs[name] for name in task_jobs[0].task.after):
            # A strictly periodic schedule lists one job, which stands for all.
            for number in range(max(len(task_jobs), len(leader))):
                leader_job = number % len(leader)
                own_job = number % len(task_jobs)
                shift = float((own_job - leader_job) * period)
                first_run = min(task_jobs[own_job].runs, key=lambda run: run.start)
                yield from (("after", run, shift, first_run) for run in leader[leader_job].runs)
        for number, job in enumerate(task_jobs if len(task_jobs) > 1 else []):
            shift = 0.0 if number else -float(job.repeats)  # job 0 follows the last job of the hyperperiod before
            for earlier, run in dict.fromkeys(zip(task_jobs[number - 1].launches, job.launches, strict=True)):
                yield "job order", earlier, shift, run
