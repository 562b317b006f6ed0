"""A schedule's rules as difference constraints between times, once each layer has its option (its device).

The times are the layers' starts, followed by the tasks' phases, and then a time that is always 0. A lap is a multiple
of the greatest common divisor of two layers' periods. A phase is the part of a release that the solver chooses, and a
segment is a run of consecutive layers that a device launches as one engine.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from layerplan.core.vectors import Ints, ints
from layerplan.instances.scheduling.arrays import (
    CONTINUES,
    FIXED,
    ScheduleArrays,
    jobs_can_overtake,
    layer_of_edge,
    layers_of,
)


class LayerOrder(NamedTuple):
    """A precedence: the later layer starts after the earlier has ended, plus `laps` times the gcd of their periods."""

    earlier: int
    later: int
    laps: int


class Arc(NamedTuple):
    """A difference constraint: time[later] ≥ time[earlier] + lag."""

    earlier: int
    later: int
    lag: int


class Arcs(NamedTuple):
    """Difference constraints as arrays: time[later] ≥ time[earlier] + fixed + work."""

    earlier: Ints
    later: Ints
    fixed: Ints
    """The part of the lag that comes from periods, releases and limits."""
    work: Ints
    """The part that comes from layers and transfers, and so grows on a slower board."""


def arcs_between(earlier: ArrayLike, later: ArrayLike, fixed: ArrayLike = 0, work: ArrayLike = 0) -> Arcs:
    """Make arcs of these columns. A single number stands for a whole column."""
    table = np.empty((4, np.broadcast(earlier, later).size), np.int64)
    table[0] = earlier
    table[1] = later
    table[2] = fixed
    table[3] = work
    return Arcs(*table)


def joined(parts: Iterable[Arcs]) -> Arcs:
    """All the arcs of the parts, in their order."""
    columns = zip(arcs_between([], []), *parts, strict=True)  # the empty part allows for there being no others
    return Arcs(*map(np.concatenate, columns))


def zero_time(arrays: ScheduleArrays) -> int:
    """The number of the time that is always 0."""
    return arrays.num_layers + arrays.num_tasks


def origins(arrays: ScheduleArrays) -> Ints:
    """The number of the time from which each job's `release` counts: its phase, or the time that is always 0."""
    return np.where(arrays.phase == FIXED, zero_time(arrays), arrays.num_layers + arrays.phase)


def job_orders(arrays: ScheduleArrays) -> Iterator[LayerOrder]:
    """Yield the orders that keep each layer after the same layer of its task's previous job, where deadlines do not.

    A task's last job precedes the next hyperperiod's first.
    """
    for job in np.flatnonzero(jobs_can_overtake(arrays)).tolist():
        first, end = arrays.first_job[arrays.task[job] : arrays.task[job] + 2].tolist()
        following = job + 1 if job + 1 < end else first
        for earlier, later in zip(layers_of(arrays, job), layers_of(arrays, following), strict=True):
            yield LayerOrder(earlier, later, -1 if following == first else 0)


def segment_ends(arrays: ScheduleArrays, options: Ints | list[int]) -> tuple[Ints, Ints]:
    """The first and the last layer of each layer's segment. On a device without segments, both are the layer."""
    opens = arrays.role[options] != CONTINUES
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(options)) - 1
    segment = opens.cumsum() - 1
    return firsts[segment], lasts[segment]


def order_arcs(arrays: ScheduleArrays, options: Ints, orders: ArrayLike) -> Arcs:
    """The arcs of some `LayerOrder`s."""
    earlier, later, laps = ints(orders).reshape(-1, 3).T
    period_class = arrays.period_class[arrays.job]
    gcd = arrays.gcd[period_class[earlier], period_class[later]]
    return arcs_between(earlier, later, laps * gcd, arrays.duration[options[earlier]])


def precedence_arcs(arrays: ScheduleArrays, options: Ints) -> Arcs:
    """The arcs from releases, from predecessors, from one job of a task to the next, and within segments."""
    duration = arrays.duration[options]
    first, last = segment_ends(arrays, options)
    earlier, later, laps = ints(list(job_orders(arrays))).reshape(-1, 3).T
    between_jobs = order_arcs(arrays, options, np.column_stack((last[earlier], first[later], laps)))

    # An edge between two segments runs from the last layer of the producer's to the first of the consumer's.
    waiting = layer_of_edge(arrays)
    crosses = first[arrays.predecessor] != first[waiting]
    producer = arrays.predecessor[crosses]
    consumer = waiting[crosses]
    source = arrays.device[options[producer]]
    option = options[consumer]
    delay = arrays.transfer[option] + arrays.transfer_table[arrays.transfer_row[option], source]
    delay *= source != arrays.device[option]

    # A layer that continues a segment starts exactly when the one before it ends, which takes an arc each way.
    inside = np.flatnonzero(arrays.role[options] == CONTINUES)
    return joined(
        [
            arcs_between(origins(arrays)[arrays.job], np.arange(arrays.num_layers), arrays.release[arrays.job]),
            between_jobs,
            arcs_between(last[producer], first[consumer], work=duration[last[producer]] + delay),
            arcs_between(inside - 1, inside, work=duration[inside - 1]),
            arcs_between(inside, inside - 1, work=-duration[inside - 1]),
        ]
    )


def deadline_arcs(arrays: ScheduleArrays, options: Ints) -> Arcs:
    """One arc for each layer, which makes it end by its job's deadline."""
    due = (arrays.release + arrays.deadline)[arrays.job]
    return arcs_between(np.arange(arrays.num_layers), origins(arrays)[arrays.job], -due, arrays.duration[options])
