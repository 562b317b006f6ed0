"""Judge a schedule by the five rules. This reads the workload as the user wrote it, and nothing that a solver uses."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from layerplan.instances.errors import quoted, unknown
from layerplan.instances.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.scheduling.schedule import ScheduleResult, Slot, TaskSchedule
from layerplan.instances.scheduling.workload import PER_SECOND, Layer, Task, Workload

# Starts are printed as decimals while periods are fractions, so times are compared to a nanosecond.
TOLERANCE_SECONDS = 1e-9
MOST_OVERLAPS = 100


class Run(NamedTuple):
    start: float
    time: float
    task: str
    layer: str


def check_schedule(workload: Workload, result: ScheduleResult) -> Verdict:
    schedule = result.tasks or []
    if violations := list(_assignment_faults(workload, schedule)):
        return Verdict(None, violations)
    tolerance = TOLERANCE_SECONDS * PER_SECOND[workload.unit]
    planned = {entry.name: entry for entry in schedule}
    runs: dict[str, dict[Fraction, list[Run]]] = {device: defaultdict(list) for device in workload.devices}
    objective = 0.0
    for task in workload.tasks:
        slots = {slot.name: slot for slot in planned[task.name].layers}
        ends = {layer.name: slots[layer.name].start + layer.time[slots[layer.name].device] for layer in task.layers}
        violations += _order_faults(task, slots, ends, tolerance)
        response = max(ends.values()) - float(task.release)
        violations += _response_faults(workload, task, response, planned[task.name].response, tolerance)
        objective += float(task.weight) * response
        own = defaultdict(list)
        for layer in task.layers:
            slot = slots[layer.name]
            if layer.time[slot.device] > 0:
                own[slot.device].append(Run(slot.start, layer.time[slot.device], task.name, layer.name))
        for device, device_runs in own.items():
            runs[device][workload.period_of(task)] += device_runs
    overlaps = (fault for device in runs for fault in _overlap_faults(device, runs[device], tolerance))
    violations += dict.fromkeys(itertools.islice(overlaps, MOST_OVERLAPS))
    return Verdict(objective, violations)


def _label(task: str, layer: str) -> str:
    return f"layer {quoted(layer)} of {quoted(task)}"


def _assignment_faults(workload: Workload, schedule: list[TaskSchedule]) -> Iterator[str]:
    """Rule 1: every layer appears once, on a device that can run it."""
    tasks = {task.name: task for task in workload.tasks}
    yield from _name_faults("task", "", list(tasks), [entry.name for entry in schedule])
    for entry in schedule:
        if entry.name not in tasks:
            continue
        layers = {layer.name: layer for layer in tasks[entry.name].layers}
        yield from _name_faults("layer", f" of {quoted(entry.name)}", list(layers), [x.name for x in entry.layers])
        for slot in entry.layers:
            if slot.name in layers and slot.device not in layers[slot.name].time:
                yield f"assignment: {_label(entry.name, slot.name)} cannot run on {quoted(slot.device)}"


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


def _order_faults(task: Task, slots: dict[str, Slot], ends: dict[str, float], tolerance: float) -> Iterator[str]:
    """Rules 2 and 3: no layer starts before the release, or before its inputs arrive."""
    release = float(task.release)
    above: list[str] = []
    for layer in task.layers:
        slot = slots[layer.name]
        if slot.start < release - tolerance:
            yield f"release: {_label(task.name, layer.name)} starts at {slot.start:.10g}, before {release:.10g}"
        for name in above if layer.after is None else layer.after:
            arrival = ends[name] + _transfer(layer, slots[name].device, slot.device)
            if slot.start < arrival - tolerance:
                yield (
                    f"precedence: {_label(task.name, layer.name)} starts at {slot.start:.10g}, "
                    f"but its input from {quoted(name)} arrives at {arrival:.10g}"
                )
        above = [layer.name]


def _transfer(layer: Layer, source: str, device: str) -> float:
    delay = 0.0 if source == device else layer.transfer.get(device, 0.0)
    return delay.get(source, 0.0) if isinstance(delay, dict) else delay


def _response_faults(
    workload: Workload, task: Task, response: float, claimed: float | None, tolerance: float
) -> Iterator[str]:
    """Rule 4: every layer ends by the deadline."""
    deadline = float(workload.deadline_of(task))
    if response > deadline + tolerance:
        yield f"deadline: {quoted(task.name)} responds in {response:.10g}, past its deadline of {deadline:.10g}"
    if claimed is not None and not math.isclose(claimed, response, rel_tol=CLAIM_TOLERANCE, abs_tol=tolerance):
        yield f"{FALSE_CLAIM}{quoted(task.name)} responds in {response:.10g}, not in {claimed:.10g}"


def _overlap_faults(device: str, by_period: dict[Fraction, list[Run]], tolerance: float) -> Iterator[str]:
    """Rule 5. Runs with periods T1 and T2 meet at every offset that is a multiple of gcd(T1, T2).

    So they overlap somewhere in the hyperperiod exactly when they overlap on a circle of that length.
    """
    common = math.lcm(*(period.denominator for period in by_period))
    groups = [(int(period * common), runs) for period, runs in by_period.items()]
    for index, (period, runs) in enumerate(groups):
        for run in runs:
            if run.time > period / common + tolerance:
                yield f"overlap: {_label(run.task, run.layer)} overlaps its own next job on {quoted(device)}"
        others_by_circle: dict[int, list[Run]] = defaultdict(list)
        for other_period, others in groups[:index]:
            others_by_circle[math.gcd(period, other_period)] += others
        for circle, others in [(period, []), *others_by_circle.items()]:
            for pair in _collisions(runs, others, circle / common, tolerance):
                first, second = (_label(*names) for names in sorted((run.task, run.layer) for run in pair))
                yield f"overlap: {first} and {second} run at the same time on {quoted(device)}"


def _collisions(runs: list[Run], others: list[Run], circle: float, tolerance: float) -> Iterator[tuple[Run, Run]]:
    """Sweep twice round the circle for overlaps between `runs` and `others`, or among `runs` if there are no others."""
    sides = [runs, others] if others else [runs]
    starts = sorted((run.start % circle, side, run) for side, members in enumerate(sides) for run in members)
    busy_until = [-math.inf] * len(sides)
    holder = [members[0] for members in sides]
    for lap in (0.0, circle):
        for offset, side, run in starts:
            start, rival = lap + offset, len(sides) - 1 - side
            if lap and start >= max(busy_until):
                break
            # The second test lets a run shorter than the tolerance end where the other starts.
            other, end = holder[rival], busy_until[rival]
            if start < end - tolerance and start + run.time > end - other.time + tolerance and other is not run:
                yield other, run
            if not lap and start + run.time > busy_until[side]:
                busy_until[side], holder[side] = start + run.time, run
