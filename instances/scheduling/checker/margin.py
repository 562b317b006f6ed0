"""A schedule's margin: the largest factor on all times and transfers that its devices and starts leave room for.

A *segment* is consecutive layers that a device starts as one engine. A layer's *launch* is its whole segment, or else
its own run.
"""

import bisect
import itertools
from collections.abc import Iterator

from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun, between_jobs, resolution_of
from layerplan.instances.scheduling.checker.overlap import competing_runs
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import LARGEST_MARGIN


def margin_of(workload: Workload, jobs: Jobs) -> float:
    """The largest factor by which all times could grow while the schedule keeps its devices and starts."""
    # Starts are exact only to the resolution, so a need that is shorter than that gives no meaningful ratio.
    resolution = resolution_of(workload)
    ratios = (available / need for available, need in _allowances(workload, jobs) if need > resolution)
    margin = max(0.0, min([LARGEST_MARGIN, *ratios]))
    if workload.chains:
        from layerplan.instances.scheduling.checker.chains import margin_within_limits  # which loads numpy

        for chain in workload.chains:
            margin = margin_within_limits(chain, jobs, margin, resolution)
    return margin


def _allowances(workload: Workload, jobs: Jobs) -> Iterator[tuple[float, float]]:
    """For each constraint that longer times can break, yield the time available and the time needed now."""
    for job in itertools.chain(*jobs.values()):
        due = job.due
        launches = job.launches
        yield from ((due - run.start, run.time) for run in job.runs)
        yield from (_allowance(above, run.start - above.start) for above, run in job.within_segments())
        for predecessor, delay, layer in job.inputs():
            if launches[predecessor] is not launches[layer]:
                yield _allowance(launches[predecessor], launches[layer].start - launches[predecessor].start, delay)
    yield from (_allowance(earlier, run.start - earlier.start - shift) for _, earlier, shift, run in between_jobs(jobs))
    # Each run must end before the next one on its hardware starts. With no `others`, that is the next of `runs`.
    for modulus, runs, others in competing_runs(workload, jobs):
        if others:
            yield from _until_next(runs, others, modulus)
            yield from _until_next(others, runs, modulus)
        else:
            placed = sorted(runs, key=lambda run: (run.start % modulus, run.time))
            starts = [run.start % modulus for run in placed]
            following = [*starts[1:], starts[0] + modulus]
            yield from (
                _allowance(run, then - start) for run, start, then in zip(placed, starts, following, strict=True)
            )


def _allowance(run: LayerRun, available: float, delay: float = 0.0) -> tuple[float, float]:
    """The time available and the time needed, for a run that must end and then wait `delay` within `available`.

    `available` counts from the run's start. A segment's layers keep their starts, so only its last layer counts.
    """
    last = run.last or run
    return available - (last.start - run.start), last.time + delay


def _until_next(runs: list[LayerRun], others: list[LayerRun], modulus: float) -> Iterator[tuple[float, float]]:
    """Measure each run against the next start among `others`, modulo `modulus`."""
    starts = sorted(other.start % modulus for other in others)
    starts.append(starts[0] + modulus)
    for run in runs:
        start = run.start % modulus
        yield _allowance(run, starts[bisect.bisect_left(starts, start)] - start)
