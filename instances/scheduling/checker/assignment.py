"""The assignment rule: a schedule names every task, job and layer once, each layer on a device that can run it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

from layerplan.core.errors import quoted, unknown
from layerplan.instances.scheduling.checker.jobs import cycle_of, resolution_of
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.instances.scheduling.result import Slot, TaskSchedule, slots_by_job
from layerplan.instances.scheduling.timing import Timing

MOST_HINTS = 10
"""How many unknown names get a suggestion. Looking for a near name is slow, and a few show the pattern."""


def assignment_faults(workload: Workload, schedule: list[TaskSchedule]) -> Iterator[str]:
    """Describe each missing, repeated or unknown name, each wrong device, and each wrong period or release."""
    tasks = {task.name: task for task in workload.tasks}
    timings = workload.timings()
    releases = {entry.name: entry.release for entry in schedule}
    cycle = cycle_of(timings)
    hints = itertools.count()  # counts the unknown names so far, against MOST_HINTS
    yield from _name_faults("task", "", list(tasks), [entry.name for entry in schedule], hints)
    for entry in schedule:
        if entry.name not in tasks:
            continue
        timing = timings[entry.name]
        yield from _choice_faults(entry, timing, releases, resolution_of(workload))
        if entry.jobs and len(entry.jobs) != cycle / timing.period:
            jobs = f"{int(cycle / timing.period):,}" if cycle / timing.period < 10**12 else "over 10^12"
            count = f"{jobs} jobs in the hyperperiod, not {len(entry.jobs)}"
            yield f"assignment: {quoted(entry.name)} has {count}"
        for slots in slots_by_job(entry):
            yield from _layer_faults(tasks[entry.name], slots, hints)


def _choice_faults(
    entry: TaskSchedule, timing: Timing, releases: dict[str, float | None], resolution: float
) -> Iterator[str]:
    """Describe a period or a release in the result that the workload does not allow."""
    name = quoted(entry.name)
    period = float(timing.period)
    if entry.period is not None and not math.isclose(entry.period, period, abs_tol=resolution):
        yield f"period: {name} has the period {period:.10g}, not {entry.period:.10g}"
    # If the solver chose the release, `phase_of` names the task whose entry states it: this task, or one it is after.
    release = releases.get(timing.phase_of) if timing.phase_of else float(timing.release)
    if timing.phase_of == entry.name and (release is None or not 0 <= release < period):
        yield f"release: {name} needs a `release` from 0 up to its period, {period:.10g}"
    elif release is not None and entry.release is not None and abs(entry.release - release) > resolution:
        yield f"release: {name} is released at {release:.10g}, not at {entry.release:.10g}"


def _layer_faults(task: Task, slots: list[Slot], hints: Iterator[int]) -> Iterator[str]:
    """Describe the wrong layer names in one job's slots, and each layer on a device that cannot run it."""
    expected = [layer.name for layer in task.layers]
    given = [slot.name for slot in slots]
    yield from _name_faults("layer", f" of {quoted(task.name)}", expected, given, hints)
    layers = task.layers if given == expected else map(dict(zip(expected, task.layers, strict=True)).get, given)
    for slot, layer in zip(slots, layers, strict=True):
        if layer is not None and slot.device not in layer.time:
            yield f"assignment: layer {quoted(slot.name)} of {quoted(task.name)} cannot run on {quoted(slot.device)}"


def _name_faults(what: str, owner: str, expected: list[str], given: list[str], hints: Iterator[int]) -> Iterator[str]:
    """Describe each missing, repeated or unknown name. `what` is "task" or "layer", and `owner` follows in messages."""
    if given == expected:
        return
    counts = Counter(given)
    for name in expected:
        if counts[name] != 1:
            fault = f"appears {counts[name]} times" if counts[name] else "is missing"
            yield f"assignment: {what} {quoted(name)}{owner} {fault}"
    known = set(expected)
    for name in (name for name in counts if name not in known):
        yield f"assignment: {unknown(f'{what}{owner}', name, expected if next(hints) < MOST_HINTS else [])}"
