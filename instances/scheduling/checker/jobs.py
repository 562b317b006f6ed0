"""A schedule laid beside its workload: each job, and when each of its layers runs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from layerplan.instances.errors import quoted
from layerplan.instances.scheduling.schedule import Slot, TaskSchedule
from layerplan.instances.scheduling.timing import Timing
from layerplan.instances.scheduling.workload import PER_SECOND, Task, Workload

# Starts are printed as decimals while periods are fractions, so times are compared to a nanosecond.
TOLERANCE_SECONDS = 1e-9
_new = tuple.__new__  # three times as quick as calling a NamedTuple


class Run(NamedTuple):
    start: float
    time: float
    """With the device's overhead, if the layer opens a segment."""
    device: str
    task: str
    layer: str
    job: int | None
    """None in a strictly periodic schedule."""

    @property
    def end(self) -> float:
        return self.start + self.time

    @property
    def label(self) -> str:
        return f"layer {quoted(self.layer)} of {quoted(self.task)}" + ("" if self.job is None else f" (job {self.job})")


@dataclass(frozen=True)
class Job:
    task: Task
    timing: Timing
    release: float
    repeats: Fraction
    """After how long this very job recurs: the period, or in a per-job schedule the hyperperiod."""
    runs: list[Run]
    """In file order."""
    end: float
    stretch: float

    @property
    def response(self) -> float:
        return float(self.timing.wait) + self.end - self.release

    @property
    def due(self) -> float:
        return self.release + float(self.timing.deadline - self.timing.wait)

    def inputs(self) -> Iterator[tuple[Run, float, Run]]:
        """Each predecessor, the transfer from it, and the run that waits for it."""
        by_name = {run.layer: run for run in self.runs}
        above: Iterable[Run] = ()
        for layer, run in zip(self.task.layers, self.runs, strict=True):
            for source in above if layer.after is None else map(by_name.__getitem__, layer.after):
                if source.device == run.device:
                    yield source, 0.0, run
                    continue
                delay = layer.transfer.get(run.device, 0.0)
                yield source, self.stretch * (delay.get(source.device, 0.0) if isinstance(delay, dict) else delay), run
            above = (run,)


Jobs = dict[str, list[Job]]


def tolerance_of(workload: Workload) -> float:
    return TOLERANCE_SECONDS * PER_SECOND[workload.unit]


def cycle_of(timings: dict[str, Timing]) -> Fraction:
    periods = [timing.period for timing in timings.values()]
    return Fraction(math.lcm(*(x.numerator for x in periods)), math.gcd(*(x.denominator for x in periods)))


def lay_out(workload: Workload, schedule: list[TaskSchedule], stretch: float = 1.0) -> Jobs:
    """By task, in file order, with all times multiplied by `stretch`. The schedule must have no assignment fault."""
    timings, entries = workload.timings(), {entry.name: entry for entry in schedule}
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    jobs: Jobs = {}
    for task in workload.tasks:
        timing, entry = timings[task.name], entries[task.name]
        release = (entries[timing.phase_of].release or 0.0) if timing.phase_of else float(timing.release)
        slots = [job.layers for job in entry.jobs] if entry.jobs else [entry.layers or []]
        jobs[task.name] = []
        for number, own in enumerate(slots):
            runs = _runs(task, own, overheads, stretch, number if entry.jobs else None)
            arrival, end = release + float(number * timing.period), max([run.start + run.time for run in runs])
            jobs[task.name].append(Job(task, timing, arrival, len(slots) * timing.period, runs, end, stretch))
    return jobs


def _runs(task: Task, slots: list[Slot], overheads: dict[str, float], stretch: float, job: int | None) -> list[Run]:
    by_name, task_name, above, runs = {slot.name: slot for slot in slots}, task.name, None, []
    for layer in task.layers:
        slot = by_name[name := layer.name]
        time = layer.time[device := slot.device]
        if device != above:
            time, above = time + overheads.get(device, 0.0), device
        runs.append(_new(Run, (slot.start, stretch * time, device, task_name, name, job)))
    return runs


def between_jobs(jobs: Jobs) -> Iterator[tuple[str, Run, float, Run]]:
    """The rule, a run, a shift of that run in time, and a run of another job that must wait for it."""
    for own in jobs.values():
        period = own[0].timing.period
        for leader in (jobs[name] for name in own[0].task.after):
            # A strictly periodic schedule lists one job, which stands for all.
            for number in range(max(len(own), len(leader))):
                first, second = number % len(leader), number % len(own)
                shift, opener = float((second - first) * period), min(own[second].runs)
                yield from (("after", run, shift, opener) for run in leader[first].runs)
        for number, job in enumerate(own if len(own) > 1 else []):
            shift = 0.0 if number else -float(job.repeats)
            for earlier, run in zip(own[number - 1].runs, job.runs, strict=True):
                yield "job order", earlier, shift, run
