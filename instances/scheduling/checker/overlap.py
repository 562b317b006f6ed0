"""The rule that a device runs one layer at a time, checked without unrolling the hyperperiod.

Runs with periods T1 and T2 meet at every offset that is a multiple of gcd(T1, T2). So they overlap somewhere in the
hyperperiod exactly when they overlap modulo that gcd.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun
from layerplan.instances.scheduling.problem import Workload

MOST_OVERLAPS = 100
"""How many overlaps are reported at most."""


def competing_runs(workload: Workload, jobs: Jobs) -> Iterator[tuple[float, list[LayerRun], list[LayerRun]]]:
    """Yield `(modulus, runs, others)`, where no run of `runs` may overlap one of `others` modulo `modulus`.

    `runs` are all the runs of one period on one device. If `others` is empty, the modulus is that period and the runs
    must avoid each other. A run on a device with `occupies` counts on each device in that list.
    """
    occupied = workload.occupied()
    repeats = {task_jobs[0].repeats for task_jobs in jobs.values()}
    common = math.lcm(*(Fraction(period).denominator for period in repeats))  # the periods' common denominator
    by_device: dict[str, dict[int, list[LayerRun]]] = defaultdict(lambda: defaultdict(list))
    for task_jobs in jobs.values():
        period = int(task_jobs[0].repeats * common)
        for run in (run for job in task_jobs for run in job.distinct_launches() if run.time > 0):
            for device in occupied[run.device]:
                by_device[device][period].append(run)
    for by_period in by_device.values():
        for index, (period, runs) in enumerate(by_period.items()):
            yield period / common, runs, []
            by_gcd: dict[int, list[LayerRun]] = defaultdict(list)
            for other, others in itertools.islice(by_period.items(), index):
                by_gcd[math.gcd(period, other)] += others
            yield from ((gcd / common, runs, others) for gcd, others in by_gcd.items())


def overlap_faults(workload: Workload, jobs: Jobs, resolution: float) -> list[str]:
    """Describe the pairs of runs that hold one device at the same time."""
    return list(dict.fromkeys(itertools.islice(_faults(workload, jobs, resolution), MOST_OVERLAPS)))


def _faults(workload: Workload, jobs: Jobs, resolution: float) -> Iterator[str]:
    for modulus, runs, others in competing_runs(workload, jobs):
        for run in [] if others else runs:
            if run.time > modulus + resolution:
                yield f"overlap: {run.label} overlaps its own next job on {quoted(run.device)}"
        for pair in _collisions(runs, others, modulus, resolution):
            first, second = sorted(pair, key=lambda run: (run.task, run.layer))
            yield f"overlap: {first.label} and {second.label} run at the same time on {_where(workload, first, second)}"


def _where(workload: Workload, first: LayerRun, second: LayerRun) -> str:
    """Name the device of two runs, or their two devices and one that both keep busy."""
    if first.device == second.device:
        return quoted(first.device)
    occupied = workload.occupied()
    shared = next(device for device in occupied[first.device] if device in occupied[second.device])
    return f"{quoted(first.device)} and {quoted(second.device)}, which both need {quoted(shared)}"


def _collisions(
    runs: list[LayerRun], others: list[LayerRun], modulus: float, resolution: float
) -> Iterator[tuple[LayerRun, LayerRun]]:
    """Find overlaps between `runs` and `others`, or among `runs` if there are no others.

    This is a sweep line modulo `modulus`. A second pass catches the runs that wrap around its end.
    """
    members = runs + others
    offsets = [run.start % modulus for run in members]
    by_offset = sorted(range(len(members)), key=offsets.__getitem__)
    # Side 0 is `runs`, and side 1 is `others`. Of a side's runs that the sweep has passed, `holder[side]` ends last,
    # at `busy_until[side]`. A run is compared with the side `must_avoid[side]`.
    holder = [members[0], members[-1]]
    busy_until = [-math.inf, -math.inf]
    must_avoid = (1, 0) if others else (0, 0)
    num_runs = len(runs)
    for shift in (0.0, modulus):
        for index in by_offset:
            start = shift + offsets[index]
            if shift and start >= max(busy_until):
                break
            run = members[index]
            end = start + run.time
            side = 0 if index < num_runs else 1
            others_end = busy_until[must_avoid[side]]
            if start < others_end - resolution:
                other = holder[must_avoid[side]]
                # A run that is shorter than the resolution may end where the other starts.
                if end > others_end - other.time + resolution and other is not run:
                    yield other, run
            if not shift and end > busy_until[side]:
                busy_until[side] = end
                holder[side] = run
