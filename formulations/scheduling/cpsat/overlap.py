"""The CP-SAT model's constraints that keep layers on the same hardware apart."""

from collections import defaultdict
from typing import Any

from layerplan.formulations.scheduling.cpsat.core import CoreVariables
from layerplan.instances.scheduling.arrays import occupied_by


def add_no_overlap(core: CoreVariables, jobs: list[int]) -> None:
    """Give each device an optional interval for every run that keeps it busy and can reach into one hyperperiod.

    `jobs` gives the jobs per hyperperiod of each period class (each distinct period). An option is one layer on one
    device, and a run is one repetition of it.
    """
    arrays = core.arrays
    windows = core.windows
    cycle = int(arrays.period[0]) * jobs[0]  # the hyperperiod
    intervals: dict[int, list[Any]] = defaultdict(list)
    work = defaultdict(list)
    for layer, options in enumerate(core.options):
        period = int(arrays.period[arrays.period_class[arrays.job[layer]]])
        for option in options:
            size = core.duration[option]
            if not size:
                continue
            last = windows.latest[option] + size
            first_shift = -((last - 1) // period) * period  # the earliest repetition that can end after 0
            runs = [
                core.model.new_optional_fixed_size_interval_var(core.start[layer] + shift, size, core.runs[option], "")
                for shift in range(first_shift, cycle - windows.head[option], period)
            ]
            # A device that occupies others, as a cluster does its cores, is kept apart on those and needs no list.
            itself, *others = occupied_by(arrays, core.device[option]).tolist()
            for device in others or [itself]:
                intervals[device] += runs
                work[device].append(size * (cycle // period) * core.runs[option])
    for device, on_device in intervals.items():
        core.model.add_no_overlap(on_device)
        core.model.add(sum(work[device]) <= cycle)
