"""The largest factor on all times and transfers that a schedule's devices and starts leave room for."""

import bisect
import itertools
from collections.abc import Iterator

from layerplan.instances.scheduling.checker.jobs import Jobs, Run, between_jobs, tolerance_of
from layerplan.instances.scheduling.checker.overlap import circles
from layerplan.instances.scheduling.schedule import LARGEST_MARGIN
from layerplan.instances.scheduling.workload import Workload


def margin_of(workload: Workload, jobs: Jobs) -> float:
    # What is shorter than the tolerance has a start too coarse to measure it by.
    tolerance = tolerance_of(workload)
    return max(0.0, min([LARGEST_MARGIN, *(room / need for room, need in _rooms(jobs) if need > tolerance)]))


def _rooms(jobs: Jobs) -> Iterator[tuple[float, float]]:
    """For each constraint that a stretch can break: the time that there is, and the time needed now."""
    for job in itertools.chain(*jobs.values()):
        due = job.due
        yield from ((due - run.start, run.time) for run in job.runs)
        yield from ((run.start - source.start, source.time + delay) for source, delay, run in job.inputs())
    yield from ((run.start - earlier.start - shift, earlier.time) for _, earlier, shift, run in between_jobs(jobs))
    for circle, runs, others in circles(jobs):
        if others:
            yield from _until_next(runs, others, circle)
            yield from _until_next(others, runs, circle)
        else:
            placed = sorted((run.start % circle, run.time) for run in runs)
            following = [start for start, _ in placed[1:]] + [placed[0][0] + circle]
            yield from ((then - start, time) for (start, time), then in zip(placed, following, strict=True))


def _until_next(runs: list[Run], rivals: list[Run], circle: float) -> Iterator[tuple[float, float]]:
    starts = sorted(rival.start % circle for rival in rivals)
    starts.append(starts[0] + circle)
    for run in runs:
        start = run.start % circle
        yield starts[bisect.bisect_left(starts, start)] - start, run.time
