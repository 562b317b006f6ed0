"""`sweep`: a workload's margin for every combination of some values. Each combination is called a point.

The margin is the largest factor on all times that still has a schedule. That schedule always passes the checker.
"""

import time
from collections.abc import Callable, Mapping
from threading import Event

from layerplan.api.kinds import kind_of
from layerplan.api.solving import SolveLimits, available_cores
from layerplan.api.sweep_points import PointRequest, load_kernels
from layerplan.api.sweep_workers import SweepRun
from layerplan.core.errors import InputError
from layerplan.core.validation import validated
from layerplan.instances.scheduling.changes import apply_changes
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.sweep import Sweep, Values, combinations, read_values

DEFAULT_SECONDS_PER_POINT = 1.0
"""The time limit of each point, if the sweep is given neither a time limit nor an iteration count."""


def sweep(
    workload: Workload,
    values: Mapping[str, Values],
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Find the margin for every combination of some values, with strictly periodic and with per-job schedules.

    Args:
        workload: The workload to vary.
        values: The values of each `NAME.KEY` that `apply_changes` takes, as in `{"detector.rate": range(20, 61, 5)}`.
            Text is read as on the command line, so `"20,30"` is a list and `"0.5:1:0.1"` a range.
        time_limit: The seconds for each point. It is 1 by default, and there is none if `iterations` is given. A
            proof ends a point early.
        seed: The seed of all random choices.
        iterations: A count of work for each point. The same seed and count give the same margins on any machine.
        workers: How many cores to use, and so how many points are solved at once. The default is all.
        cancel: An event that another thread can set, to make the sweep return the points that are finished.
        on_progress: A function that is given how many points are finished, and how many there are.

    Returns:
        The sweep, whose `points` each have `set`, `status`, `margin`, `per_job` and `limit`.

    Raises:
        InputError: A name, key or value is wrong, or there are over 1,000 points. This comes before any solving.
    """
    if not isinstance(workload, Workload):
        raise InputError(f"a sweep needs a workload, and this is a {kind_of(workload).name}")
    given = {"time_limit": time_limit, "seed": seed, "iterations": iterations, "workers": workers}
    limits = validated(SolveLimits, given)
    listed = read_values(values)
    wanted = combinations(listed)
    for changes in wanted:
        apply_changes(workload, changes)  # only to refuse a bad combination before any solving
    load_kernels()

    began = time.perf_counter()
    seconds = limits.time_limit or (None if limits.iterations else DEFAULT_SECONDS_PER_POINT)
    cores = limits.workers or available_cores()
    cores_per_point = max(1, cores // len(wanted))
    requests = [
        PointRequest(workload, changes, seconds, limits.iterations, cores_per_point, limits.seed) for changes in wanted
    ]
    points = SweepRun(requests).run(cores, cancel or Event(), on_progress or (lambda *_: None))
    options = {"seed": limits.seed, "time_limit": seconds, "iterations": limits.iterations}
    return Sweep(
        problem_hash=workload.content_hash(),
        values=listed,
        points=points,
        options={key: value for key, value in options.items() if value is not None},
        seconds=round(time.perf_counter() - began, 6),
    )
