"""A fix's devices and order of layers, played on the workload without the fix, to show where it falls behind.

A fix is a change that makes a workload fit, such as faster devices or a longer period, with a schedule that proves it.
"""

import math
from collections import defaultdict
from dataclasses import replace

from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun, lay_out
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Fix
from layerplan.reports.scheduling.slack import slack_of

FIRST_PERIODS = 4
"""The time that is played first, in shortest periods. A larger value shows a larger backlog, in a busier picture."""
LAST_PERIODS = 8
"""The longest time that is played, in longest periods. A larger value finds a backlog that builds up more slowly."""
MOST_RUNS = 50_000
"""The most runs of layers that are played in search of a late job."""


def until_late(workload: Workload, fix: Fix) -> Jobs | None:
    """Play ever more periods until a job is late, and return those jobs. None if none is late soon enough."""
    fixed = lay_out(apply_fix(workload, fix), fix.tasks)
    stated = lay_out(workload, fix.tasks)
    firsts = [own[0] for own in stated.values()]
    horizon = FIRST_PERIODS * min(float(job.timing.period) for job in firsts)
    last_horizon = LAST_PERIODS * max(float(job.timing.period) for job in firsts)
    while horizon <= last_horizon:
        counts = {job.task.name: math.ceil(horizon / float(job.timing.period) - 1e-9) for job in firsts}
        if sum(counts[job.task.name] * len(job.runs) for job in firsts) > MOST_RUNS:
            return None
        played = _played(workload, stated, fixed, counts)
        if any(slack_of(own) < 0 for own in played.values()):
            return played
        horizon *= 2
    return None


def _played(workload: Workload, stated: Jobs, fixed: Jobs, counts: dict[str, int]) -> Jobs:
    """Play `counts[name]` jobs of each task.

    `stated` is the fix's schedule with the workload's own times and periods, and `fixed` is the same with the fix's.
    `fixed` gives only the order: layers are sorted by their job's stated release plus their offset from the release in
    `fixed`. In that order, a layer starts once its job is released, its inputs have arrived, the tasks that it is after
    have ended, and its device and the hardware that this occupies are free.
    """

    def release(name: str, number: int) -> float:
        return stated[name][0].release + float(number * stated[name][0].timing.period)

    order = []
    for name, own in fixed.items():
        for number in range(counts[name]):
            job = own[number % len(own)]
            shift = release(name, number) - job.release
            order += [(run.start + shift, run.end + shift, name, number, layer) for layer, run in enumerate(job.runs)]
    # A schedule lists the jobs of one repeat, and `listed` is a job's index among those.
    inputs = defaultdict(list)
    for name, own in stated.items():
        for listed, job in enumerate(own):
            for predecessor, transfer, layer in job.inputs():
                inputs[name, listed, layer].append((predecessor, transfer))

    occupied = workload.occupied()
    free_from = dict.fromkeys(occupied, 0.0)
    runs: dict[tuple[str, int], dict[int, LayerRun]] = defaultdict(dict)  # by task and job number, then by layer
    ends: dict[tuple[str, int], float] = defaultdict(float)
    for _, _, name, number, layer in sorted(order):
        listed = number % len(stated[name])
        job = stated[name][listed]
        done = runs[name, number]
        devices = {job.runs[layer].device, *occupied[job.runs[layer].device]}
        start = max(
            release(name, number),
            *(free_from[device] for device in devices),
            *(ends[leader, number] for leader in job.task.after),
            *(done[before].end + transfer for before, transfer in inputs[name, listed, layer] if before in done),
        )
        done[layer] = job.runs[layer]._replace(start=start)
        ends[name, number] = max(ends[name, number], done[layer].end)
        free_from |= dict.fromkeys(devices, done[layer].end)
    return {
        name: [
            replace(
                own[0], release=release(name, number), runs=list(runs[name, number].values()), end=ends[name, number]
            )
            for number in range(counts[name])
        ]
        for name, own in stated.items()
    }
