"""The age and the reaction of chains in the array form, for solvers. The checker has its own way to find them.

A chain is a path of tasks along which data flows, and a *stage* is one task at one place on it. An *output* is a job of
its last task. The *age* is the longest time from a release of the first task to the end of an output that uses that
data. The *reaction* lasts until the end of the next output.

Jobs are *numbered* without end. If a task has n jobs in the arrays, then number q is its job `q % n`, after those jobs
have recurred `q // n` times (its *laps*).

Only the jobs of a chain's slowest task, the *pivot*, need to be followed. From the pivot's job q, one walk goes back to
the release that its data comes from. Another goes onwards from job q + 1, to the first output that no longer uses q.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Ints
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, ends_of, phases_of, starts_of
from layerplan.instances.scheduling.windows import stages_of


class JobSpans(NamedTuple):
    """When each job is released, starts and ends, in ticks."""

    release: Ints
    start: Ints
    end: Ints


def spans_of(arrays: ScheduleArrays, placement: Placement) -> JobSpans:
    """The span of each job in a schedule. A release that the solver chooses is as late as the starts allow."""
    release = arrays.release + phases_of(arrays, placement)
    return JobSpans(release, starts_of(arrays, placement), ends_of(arrays, placement))


@kernel
def time_of_number(arrays: ScheduleArrays, times: Ints, task: int, repeat: int, number: int) -> int:
    """Return the time of the task's job with this number. `times` is indexed by job, and recurs every `repeat`."""
    first = arrays.first_job[task]
    count = arrays.first_job[task + 1] - first
    laps = number if count == 1 else number // count
    time: int = times[first + number - laps * count] + laps * repeat
    return time


@kernel
def last_number_by(arrays: ScheduleArrays, times: Ints, task: int, repeat: int, time: int) -> int:
    """Return the highest number of a job of the task whose time is at most `time`, by binary search."""
    first = arrays.first_job[task]
    count = arrays.first_job[task + 1] - first
    laps = (time - times[first]) // repeat
    time -= laps * repeat
    low = 0
    high = count
    while high - low > 1:
        middle = (low + high) >> 1
        if times[first + middle] <= time:
            low = middle
        else:
            high = middle
    number: int = laps * count + low
    return number


@kernel
def repeat_of(arrays: ScheduleArrays, task: int) -> int:
    """Return the time after which the task's jobs in the arrays recur."""
    repeat: int = arrays.period[arrays.period_class[arrays.first_job[task]]]
    return repeat


@kernel
def pivot_of(arrays: ScheduleArrays, chain: int) -> tuple[int, int]:
    """Return the stage whose task has the fewest jobs in the chain's cycle, and how many that is."""
    pivot = 0
    fewest = 0
    for stage in stages_of(arrays.chains, chain):
        task = arrays.chains.task[stage]
        jobs = arrays.chains.cycle[chain] // repeat_of(arrays, task)
        jobs *= arrays.first_job[task + 1] - arrays.first_job[task]
        if fewest == 0 or jobs < fewest:
            pivot = stage
            fewest = jobs
    return pivot, fewest


@kernel
def number_read(arrays: ScheduleArrays, spans: JobSpans, stage: int, number: int) -> int:
    """Return the number of the job, in the stage before, whose output this stage's job `number` uses."""
    if not arrays.chains.reads[stage]:
        return number
    reader = arrays.chains.task[stage]
    producer = arrays.chains.task[stage - 1]
    start = time_of_number(arrays, spans.start, reader, repeat_of(arrays, reader), number)
    return last_number_by(arrays, spans.end, producer, repeat_of(arrays, producer), start)


@kernel
def first_to_read(arrays: ScheduleArrays, spans: JobSpans, stage: int, number: int) -> int:
    """Return the number of this stage's first job whose input is the previous stage's job `number`, or is newer."""
    if not arrays.chains.reads[stage]:
        return number
    reader = arrays.chains.task[stage]
    producer = arrays.chains.task[stage - 1]
    end = time_of_number(arrays, spans.end, producer, repeat_of(arrays, producer), number)
    return last_number_by(arrays, spans.start, reader, repeat_of(arrays, reader), end - 1) + 1


@kernel
def latency_through(arrays: ScheduleArrays, spans: JobSpans, chain: int, pivot: int, number: int) -> tuple[int, int]:
    """Return the age and the reaction of the data in the pivot's job `number`. The chain's are the largest of these."""
    chains = arrays.chains
    first = chains.first_stage[chain]
    last = chains.first_stage[chain + 1] - 1
    source = number
    for stage in range(pivot, first, -1):
        source = number_read(arrays, spans, stage, source)
    origin = time_of_number(arrays, spans.release, chains.task[first], repeat_of(arrays, chains.task[first]), source)
    output = number + 1  # followed to the last stage, this is the first output with newer data
    for stage in range(pivot + 1, last + 1):
        output = first_to_read(arrays, spans, stage, output)
    repeat = repeat_of(arrays, chains.task[last])
    age = time_of_number(arrays, spans.end, chains.task[last], repeat, output - 1) - origin
    reaction = time_of_number(arrays, spans.end, chains.task[last], repeat, output) - origin
    return age, reaction


@entry_point
def _fill_ages(arrays: ScheduleArrays, spans: JobSpans, ages: Ints) -> None:
    """Raise each entry of `ages` to its chain's age."""
    for chain in range(arrays.chains.num_chains):
        pivot, jobs = pivot_of(arrays, chain)
        for number in range(jobs):
            ages[chain] = max(ages[chain], latency_through(arrays, spans, chain, pivot, number)[0])


def ages_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """The age of each chain in a valid schedule."""
    ages = np.zeros(arrays.chains.num_chains, np.int64)
    if arrays.chains.num_chains:
        _fill_ages(arrays, spans_of(arrays, placement), ages)
    return ages
