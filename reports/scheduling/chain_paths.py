"""The jobs that data passes through when a chain's age or reaction is at its worst, and when each of them runs.

A chain is a path of tasks from a sensor to an output. Its age runs from the release of a job of the first task to the
end of the last task's job that uses that data. Its reaction runs on to the end of the last task's next job.

Jobs are numbered without end, and may be negative. A schedule lists only those of one repeat, so job `number` has the
times of the listed job `number % len(times.end)`, counted from `number * period`.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from typing_extensions import Self

from layerplan.instances.scheduling.chains import Chain
from layerplan.instances.scheduling.checker.chains import JobTimes, job_times, jobs_read, trace_chain
from layerplan.instances.scheduling.checker.jobs import Jobs, least_common_multiple, resolution_of
from layerplan.instances.scheduling.problem import Workload

Measure = Literal["age", "reaction"]


class PathJob(NamedTuple):
    """One job on a path, with its times counted from the path's origin."""

    task: str
    start: float
    end: float


@dataclass(frozen=True)
class WorstPath:
    """The way of one release's data along a chain. A reaction's path ends with one more job of the last task."""

    chain: str
    measure: Measure
    origin: float
    """When the first task's job is released."""
    jobs: list[PathJob]
    limit: float | None
    is_late: bool
    """Whether the path is longer than its limit."""

    @property
    def length(self) -> float:
        """The chain's age or reaction."""
        return self.jobs[-1].end

    @property
    def end(self) -> float:
        """When the last job ends."""
        return self.origin + self.length

    def moved_to_zero(self) -> Self:
        """The same path with its origin at time 0."""
        return replace(self, origin=0.0)


def worst_paths(workload: Workload, jobs: Jobs, stretch: float) -> Iterator[WorstPath]:
    """The path of each chain's age, and of its reaction if that has a limit. `stretch` multiplies all times."""
    resolution = resolution_of(workload)
    for chain in workload.chains:
        times = {name: job_times(jobs[name], stretch) for name in chain.path}
        numbers = trace_chain(chain, jobs, resolution, stretch).worst_path
        yield _path(chain, "age", numbers, times, jobs, resolution)
        if chain.max_reaction is not None:
            yield _path(chain, "reaction", _slowest_reaction(chain, times, jobs, resolution), times, jobs, resolution)


def _slowest_reaction(chain: Chain, times: dict[str, JobTimes], jobs: Jobs, resolution: float) -> list[int]:
    """The job numbers on the path with the longest reaction, from the first task's to the last task's two.

    In a per-job schedule, this need not be the path with the longest age.
    """
    first = times[chain.path[0]]
    last = times[chain.path[-1]]
    outputs = np.arange(int(least_common_multiple(each.repeats for each in times.values()) / last.period))
    # Go backwards from every job of the last task at once: numbers[steps back][output] is a job's number.
    numbers = [outputs + 1, outputs]
    for reader, producer in itertools.pairwise(reversed(chain.path)):
        is_leader = producer in jobs[reader][0].task.after  # then the two jobs have the same number
        numbers.append(
            numbers[-1] if is_leader else jobs_read(times[reader], times[producer], numbers[-1], resolution)[0]
        )
    next_ends = numbers[0] * float(last.period) + last.end[numbers[0] % len(last.end)]
    reactions = next_ends - numbers[-1] * float(first.period)
    worst = np.argmax(reactions >= reactions.max() - resolution)  # the first of those that tie
    return [int(by_output[worst]) for by_output in reversed(numbers)]


def _path(
    chain: Chain, measure: Measure, numbers: list[int], times: dict[str, JobTimes], jobs: Jobs, resolution: float
) -> WorstPath:
    """The path through the jobs with these numbers, at the first time from 0 on that it occurs."""
    release = jobs[chain.path[0]][0].release
    before_origin = numbers[0] * times[chain.path[0]].period
    names = chain.path if measure == "age" else [*chain.path, chain.path[-1]]
    on_path = []
    for name, number in zip(names, numbers, strict=True):
        own = times[name]
        listed = number % len(own.end)
        shift = float(number * own.period - before_origin) - release
        on_path.append(PathJob(name, shift + float(own.start[listed]), shift + float(own.end[listed])))
    cycle = least_common_multiple(each.repeats for each in times.values())
    origin = (float(before_origin % cycle) + release) % float(cycle)
    limit = chain.max_age if measure == "age" else chain.max_reaction
    if limit is None:
        return WorstPath(chain.name, measure, origin, on_path, None, is_late=False)
    return WorstPath(chain.name, measure, origin, on_path, float(limit), on_path[-1].end > limit + resolution)
