"""The age and the reaction of chains, found by following each job of a chain's last task back to its origin.

A chain is a path of tasks along which data flows. Its *age* is the longest time from a release of its first task to the
end of a last task's job that uses that data. Its *reaction* lasts until the end of the last task's next job.

A schedule *lists* some jobs of each task, which then recur for ever. One such recurrence is a *lap*. Two times that
differ by less than `resolution` count as equal.

Jobs are numbered without end: job 0 is the first, and a negative number is a job before it in the steady state.
"""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core.errors import quoted
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.scheduling.chains import Chain
from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob, least_common_multiple

BISECTION_STEPS = 64
"""How often the bracket around a margin is halved. From the largest margin, this leaves less than 1e-12."""


class ChainTrace(NamedTuple):
    """What one chain's data goes through in a schedule."""

    chain: Chain
    age: float
    reaction: float
    worst_path: list[int]
    """The number of each task's job on a path with that age. The first lies in the chain's first hyperperiod."""


class JobTimes(NamedTuple):
    """When one task's listed jobs start and end. Job k's times are counted from its *nominal time*, `k * period`."""

    period: Fraction
    start: Floats
    end: Floats

    @property
    def repeats(self) -> Fraction:
        """The time after which the listed jobs recur."""
        return self.period * len(self.end)


def job_times(jobs: list[ScheduledJob], stretch: float = 1.0) -> JobTimes:
    """The times of one task's jobs, with the length of each run multiplied by `stretch`."""
    period = jobs[0].timing.period
    nominal = np.arange(len(jobs)) * float(period)
    starts = [min(run.start for run in job.runs) for job in jobs]
    ends = [max(run.start + stretch * run.time for run in job.runs) for job in jobs]
    return JobTimes(period, np.array(starts) - nominal, np.array(ends) - nominal)


def jobs_read(reader: JobTimes, producer: JobTimes, numbers: Ints, resolution: float) -> tuple[Ints, Floats]:
    """For each of these jobs of the reader, find the producer's last job that has ended when it starts.

    Returns that job's number, and the reader's nominal time less that job's nominal time.
    """
    # Split each reader's nominal time into whole laps of the producer and an `offset`. Doing so in integers keeps a
    # long hyperperiod from costing digits. `start`, `ends` and `after_lap` all count from the end of those laps.
    ratio = reader.period / producer.repeats
    laps, steps = np.divmod(numbers * ratio.numerator, ratio.denominator)
    repeats = float(producer.repeats)
    offset = steps * (repeats / ratio.denominator)
    start = offset + reader.start[numbers % len(reader.start)] + resolution
    ends = producer.end + np.arange(len(producer.end)) * float(producer.period)
    more_laps = np.floor((start - ends[0]) / repeats).astype(np.int64)
    listed = np.searchsorted(ends, start - more_laps * repeats, side="right") - 1
    after_lap = more_laps * len(ends) + listed  # a number of jobs
    return laps * len(ends) + after_lap, offset - after_lap * float(producer.period)


def trace_chain(chain: Chain, jobs: Jobs, resolution: float, stretch: float = 1.0) -> ChainTrace:
    """Work out a chain's age and reaction, with the length of each run multiplied by `stretch`."""
    times = {name: job_times(jobs[name], stretch) for name in chain.path}
    cycle = least_common_multiple(each.repeats for each in times.values())
    last = times[chain.path[-1]]
    outputs = np.arange(int(cycle / last.period))
    # Walk the path backwards. `numbers[i][k]` is the job that output k uses of the task i places before the last one.
    # `since_origin[k]` grows to the time from the release of its first task's job to output k's nominal time.
    numbers = [outputs]
    since_origin = np.full(len(outputs), -jobs[chain.path[0]][0].release)
    for reader, producer in itertools.pairwise(reversed(chain.path)):
        if producer in jobs[reader][0].task.after:
            numbers.append(numbers[-1])
        else:
            read, lag = jobs_read(times[reader], times[producer], numbers[-1], resolution)
            numbers.append(read)
            since_origin += lag
    ages = since_origin + last.end[outputs % len(last.end)]
    reactions = since_origin + float(last.period) + last.end[(outputs + 1) % len(last.end)]

    worst = int(np.argmax(ages >= ages.max() - resolution))  # the first of any that tie
    path = [int(by_output[worst]) for by_output in reversed(numbers)]
    jobs_in_cycle = [int(cycle / times[name].period) for name in chain.path]
    cycles = path[0] // jobs_in_cycle[0]
    path = [number - cycles * count for number, count in zip(path, jobs_in_cycle, strict=True)]
    return ChainTrace(chain, _tidy(ages.max()), _tidy(reactions.max()), path)


def _tidy(time: float) -> float:
    """The time without the noise of a floating-point sum."""
    return float(f"{time:.13g}")


def chain_faults(trace: ChainTrace, resolution: float) -> Iterator[str]:
    """Describe each of the chain's limits that it exceeds."""
    chain = trace.chain
    for measure, time, limit in ("age", trace.age, chain.max_age), ("reaction", trace.reaction, chain.max_reaction):
        if limit is not None and time > limit + resolution:
            past = f"past its max_{measure} of {float(limit):.10g}"
            yield f"chain: the {measure} of {quoted(chain.name)} is {time:.10g}, {past}"


def margin_within_limits(chain: Chain, jobs: Jobs, most: float, resolution: float) -> float:
    """The largest factor up to `most` on all times at which the chain keeps its limits, or 0 if there is none.

    Longer times never make data fresher, so bisection finds it.
    """
    resolution /= 4  # so that the answer still holds once it is rounded

    def holds(stretch: float) -> bool:
        return not any(chain_faults(trace_chain(chain, jobs, resolution, stretch), resolution))

    if not chain.limits() or holds(most):
        return most
    low = 0.0
    high = most
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        if holds(middle):
            low = middle
        else:
            high = middle
        if math.isclose(low, high, rel_tol=1e-10):
            break
    return low
