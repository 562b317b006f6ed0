"""Rule 1: a schedule names every task, job and layer once, each layer on a device that can run it."""

import math
from collections import Counter
from collections.abc import Iterator

from layerplan.instances.errors import quoted, unknown
from layerplan.instances.scheduling.checker.jobs import cycle_of, tolerance_of
from layerplan.instances.scheduling.schedule import Slot, TaskSchedule
from layerplan.instances.scheduling.timing import Timing
from layerplan.instances.scheduling.workload import Task, Workload


def assignment_faults(workload: Workload, schedule: list[TaskSchedule]) -> Iterator[str]:
    tasks, timings = {task.name: task for task in workload.tasks}, workload.timings()
    releases, cycle = {entry.name: entry.release for entry in schedule}, cycle_of(timings)
    yield from _name_faults("task", "", list(tasks), [entry.name for entry in schedule])
    for entry in schedule:
        if entry.name not in tasks:
            continue
        timing = timings[entry.name]
        yield from _choice_faults(entry, timing, releases, tolerance_of(workload))
        if entry.jobs and len(entry.jobs) != cycle / timing.period:
            count = f"{cycle / timing.period} jobs in the hyperperiod, not {len(entry.jobs)}"
            yield f"assignment: {quoted(entry.name)} has {count}"
        for slots in [job.layers for job in entry.jobs] if entry.jobs else [entry.layers or []]:
            yield from _layer_faults(tasks[entry.name], slots)


def _choice_faults(
    entry: TaskSchedule, timing: Timing, releases: dict[str, float | None], tolerance: float
) -> Iterator[str]:
    name, period = quoted(entry.name), float(timing.period)
    if entry.period is not None and not math.isclose(entry.period, period, abs_tol=tolerance):
        yield f"period: {name} has the period {period:.10g}, not {entry.period:.10g}"
    release = releases.get(timing.phase_of) if timing.phase_of else float(timing.release)
    if timing.phase_of == entry.name and (release is None or not 0 <= release < period):
        yield f"release: {name} needs a `release` from 0 up to its period, {period:.10g}"
    elif release is not None and entry.release is not None and abs(entry.release - release) > tolerance:
        yield f"release: {name} is released at {release:.10g}, not at {entry.release:.10g}"


def _layer_faults(task: Task, slots: list[Slot]) -> Iterator[str]:
    layers = {layer.name: layer for layer in task.layers}
    yield from _name_faults("layer", f" of {quoted(task.name)}", list(layers), [slot.name for slot in slots])
    for slot in slots:
        if slot.name in layers and slot.device not in layers[slot.name].time:
            yield f"assignment: layer {quoted(slot.name)} of {quoted(task.name)} cannot run on {quoted(slot.device)}"


def _name_faults(what: str, owner: str, expected: list[str], given: list[str]) -> Iterator[str]:
    if given == expected:
        return
    counts = Counter(given)
    for name in expected:
        if counts[name] != 1:
            fault = f"appears {counts[name]} times" if counts[name] else "is missing"
            yield f"assignment: {what} {quoted(name)}{owner} {fault}"
    known = set(expected)
    for index, name in enumerate(name for name in counts if name not in known):
        # Looking for a near name is slow, and one suggestion shows the pattern.
        yield f"assignment: {unknown(f'{what}{owner}', name, [] if index else expected)}"
