"""The kernels that follow data along chains, and count responses, ages and misses in memory of a fixed size.

A *link* is one task's place on one chain. A job's *origin* on a link is the release of the sensor data that it works
on, or NaN while no data has come through yet. Each task has a ring of *slots* for its jobs in flight, and job n has
slot n modulo the size of the ring. A *series* is a task's responses or a chain's ages, with the tasks numbered first.

A chain's *age* is the time from an output's origin to that output. Its *reaction* counts from the origin of the job
before, since an event may just miss that job's data.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import kernel
from layerplan.simulation.structs import Structs

NONE = -1
"""The number of a link, a series or a queue's entry that does not exist."""
BINS_PER_E = 500
"""A histogram's bins for each factor of e. With 500, a quantile is right to 0.2%."""
BINS = 32 * BINS_PER_E
"""The bins of a histogram. They reach from a nanosecond to about a day, and the last takes all that is longer."""


class Series:
    """The fields of a task's or a chain's struct."""

    limit: float
    """The deadline, or `max_age`."""
    max_reaction: float
    first_link: int
    end_link: int
    """A task's links are `Records.links[first_link:end_link]`. A chain has none."""
    jobs: int
    """The jobs so far, or a chain's outputs."""
    misses: int
    dropped: int
    worst_reaction: float


class Link:
    """The fields of a link's struct."""

    previous: int
    """The link before it on its chain, or NONE."""
    is_after: int
    """Whether its task is `after` the one before."""
    ending_chain: int
    """The series of the chain that ends with it, or NONE."""
    first_slot: int
    """Where its slots begin in `Records.slots`."""
    last_origin: float
    """The origin of the job that started last."""
    output_origin: float
    """The origin of the task's latest output, under a run-time policy."""


class LinkSlot:
    """The fields of the struct that a link has for each slot of its task."""

    origin: float
    origin_before: float
    """The origin of the job that the task started before this one, from which the reaction counts."""


class Totals:
    """The fields of the struct that counts over all tasks."""

    jobs: int
    misses: int
    runs: int
    first_miss: int
    """The series that had the first miss, or NONE."""


class Records(NamedTuple):
    """What a simulation has counted so far, and the limits by which it judges."""

    resolution: float
    """The difference below which two times count as equal."""
    series: Structs
    links: Structs
    slots: Structs
    totals: Structs
    """It has one item."""
    bin_count: NDArray[np.int64]
    """[series, bin]: a histogram with logarithmic bins. It has no bins in a trial that only looks for a miss."""
    bin_top: NDArray[np.float64]
    """The largest time in each bin, so that a quantile is a time that really occurred."""


@kernel
def set_origin(records: Records, link: Link, slot: int, origin: float) -> None:
    """Note the origin of the data that a job takes as it starts."""
    own = records.slots[link.first_slot + slot]
    own.origin = origin
    own.origin_before = link.last_origin
    link.last_origin = origin


@kernel
def origin_of(records: Records, link: Link, slot: int) -> float:
    """The origin of the job in this slot."""
    origin: float = records.slots[link.first_slot + slot].origin
    return origin


@kernel
def withdraw_origins(records: Records, task: int, slot: int) -> None:
    """Undo `set_origin` for a job that is dropped, so that its readers get the output of the job before it."""
    for number in range(records.series[task].first_link, records.series[task].end_link):
        link = records.links[number]
        own = records.slots[link.first_slot + slot]
        own.origin = own.origin_before
        link.last_origin = own.origin_before


@kernel
def _count(records: Records, series: int, is_miss: bool) -> None:
    records.series[series].jobs += 1
    if is_miss:
        records.series[series].misses += 1
        if records.totals[0].first_miss == NONE:
            records.totals[0].first_miss = series


@kernel
def _add_time(records: Records, series: int, time: float) -> None:
    if records.bin_count.shape[1]:
        index = min(int(BINS_PER_E * math.log(max(1.0, time / records.resolution))), BINS - 1)
        records.bin_count[series, index] += 1
        records.bin_top[series, index] = max(records.bin_top[series, index], time)


@kernel
def record_end(records: Records, task: int, slot: int, response: float, end: float) -> None:
    """Count a job that has ended, and the age and the reaction of each chain that ends with it."""
    series = records.series[task]
    is_miss = response > series.limit + records.resolution
    _count(records, task, is_miss)
    _add_time(records, task, response)
    for number in range(series.first_link, series.end_link):
        link = records.links[number]
        own = records.slots[link.first_slot + slot]
        if link.ending_chain == NONE or math.isnan(own.origin):
            continue
        chain = records.series[link.ending_chain]
        age = end - own.origin
        reaction = end - own.origin_before
        if reaction > chain.worst_reaction:
            chain.worst_reaction = reaction
        is_past_limit = age > chain.limit + records.resolution or reaction > chain.max_reaction + records.resolution
        _count(records, link.ending_chain, is_past_limit)
        _add_time(records, link.ending_chain, age)
        is_miss = is_miss or is_past_limit
    records.totals[0].jobs += 1
    records.totals[0].misses += is_miss


@kernel
def record_unfinished(records: Records, task: int, is_dropped: bool) -> None:
    """Count a miss that has no response: a job that was dropped, or is overdue when the simulation ends."""
    _count(records, task, True)
    records.series[task].dropped += is_dropped
    records.totals[0].jobs += 1
    records.totals[0].misses += 1
