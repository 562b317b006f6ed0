"""The largest factor on all times and transfers that a schedule's devices and starts leave room for."""

import bisect
import itertools
from collections.abc import Iterator

from layerplan.instances.scheduling.checker.jobs import Jobs, Run, between_jobs, tolerance_of
from layerplan.instances.scheduling.checker.overlap import circles
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import LARGEST_MARGIN


def margin_of(workload: Workload, jobs: Jobs) -> float:
    # What is shorter than the tolerance has a start too coarse to measure it by.
    tolerance = tolerance_of(workload)
    return max(0.0, min([LARGEST_MARGIN, *(room / need for room, need in _rooms(jobs) if need > tolerance)]))


def _rooms(jobs: Jobs) -> Iterator[tuple[float, float]]:
    """For each constraint that a stretch can break: the time that there is, and the time needed now."""
    for job in itertools.chain(*jobs.values()):
        due, launches = job.due, job.launches
        yield from ((due - run.start, run.time) for run in job.runs)
        yield from (_room(above, run.start - above.start) for above, run in job.within_segments())
        for source, delay, layer in job.inputs():
            if launches[source] is not launches[layer]:
                yield _room(launches[source], launches[layer].start - launches[source].start, delay)
    yield from (_room(earlier, run.start - earlier.start - shift) for _, earlier, shift, run in between_jobs(jobs))
    for circle, runs, others in circles(jobs):
        if others:
            yield from _until_next(runs, others, circle)
            yield from _until_next(others, runs, circle)
        else:
            placed = sorted(runs, key=lambda run: (run.start % circle, run.time))
            starts = [run.start % circle for run in placed]
            following = [*starts[1:], starts[0] + circle]
            yield from (_room(run, then - start) for run, start, then in zip(placed, starts, following, strict=True))


def _room(run: Run, available: float, delay: float = 0.0) -> tuple[float, float]:
    """The room and the need of a run that has `available` from its start. A segment's end moves with its last layer."""
    last = run.last or run
    return available - (last.start - run.start), last.time + delay


def _until_next(runs: list[Run], rivals: list[Run], circle: float) -> Iterator[tuple[float, float]]:
    starts = sorted(rival.start % circle for rival in rivals)
    starts.append(starts[0] + circle)
    for run in runs:
        start = run.start % circle
        yield _room(run, starts[bisect.bisect_left(starts, start)] - start)
