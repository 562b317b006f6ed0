"""Exact start times from a solver's integer decisions. Its own starts are floats, and may overlap by a hair.

An option is one layer on one device that can run it. A lap is a multiple of the greatest common divisor of two layers'
periods.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, ints
from layerplan.instances.scheduling.arrays import (
    CONTINUES,
    FIXED,
    Placement,
    ScheduleArrays,
    conflict_matrix,
    jobs_can_overtake,
    layers_of,
    predecessors_of,
    transfer_delay,
)


class LayerOrder(NamedTuple):
    """A precedence: the later layer starts after the earlier has ended, plus `laps` times the gcd of their periods."""

    earlier: int
    later: int
    laps: int


class Arc(NamedTuple):
    """A difference constraint: time[later] ≥ time[earlier] + lag.

    The times are the layers' starts, followed by the tasks' phases, and last a time that is always 0.
    """

    earlier: int
    later: int
    lag: int


def job_orders(arrays: ScheduleArrays) -> Iterator[LayerOrder]:
    """Yield the orders that make each layer run job after job.

    A task's last job precedes the next hyperperiod's first.
    """
    for job in np.flatnonzero(jobs_can_overtake(arrays)).tolist():
        first, end = arrays.first_job[arrays.task[job] : arrays.task[job] + 2].tolist()
        following = job + 1 if job + 1 < end else first
        for earlier, later in zip(layers_of(arrays, job), layers_of(arrays, following), strict=True):
            yield LayerOrder(earlier, later, -1 if following == first else 0)


def orders_around(arrays: ScheduleArrays, placement: Placement, layers: list[int]) -> Iterator[LayerOrder]:
    """Yield orders that keep `layers` apart from all others on their devices, in the order of their starts."""
    period_class = arrays.period_class[arrays.job]
    device = arrays.device[placement.option]
    takes_time = arrays.duration[placement.option] > 0
    conflicts = conflict_matrix(arrays)
    ordered = np.zeros(arrays.num_layers, dtype=bool)
    for layer in layers:
        ordered[layer] = True
        for other in np.flatnonzero(takes_time & ~ordered & conflicts[device[layer], device]).tolist():
            gcd = arrays.gcd[period_class[layer], period_class[other]]
            lap = int((placement.start[other] - placement.start[layer]) // gcd)
            yield LayerOrder(layer, other, lap)
            yield LayerOrder(other, layer, -lap - 1)


def segment_ends(arrays: ScheduleArrays, options: list[int]) -> tuple[list[int], list[int]]:
    """The first and the last layer of each layer's segment. On a device without segments, both are the layer."""
    opens = arrays.role[options] != CONTINUES
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(options)) - 1
    segment = opens.cumsum() - 1
    return firsts[segment].tolist(), lasts[segment].tolist()


def _arcs(arrays: ScheduleArrays, options: list[int], orders: Iterable[LayerOrder]) -> Iterator[tuple[int, int, int]]:
    """Yield the arcs of the `orders`, of precedence, of segments and of free releases, each as a plain tuple."""
    period_class = arrays.period_class[arrays.job]
    duration = arrays.duration[options]
    first, last = segment_ends(arrays, options)
    between_jobs = [LayerOrder(last[earlier], first[later], laps) for earlier, later, laps in job_orders(arrays)]
    for earlier, later, laps in (*orders, *between_jobs):
        yield earlier, later, duration[earlier] + laps * arrays.gcd[period_class[earlier], period_class[later]]
    for layer, (option, job) in enumerate(zip(options, arrays.job, strict=True)):
        for predecessor in predecessors_of(arrays, layer):
            if first[predecessor] != first[layer]:
                yield (
                    last[predecessor],
                    first[layer],
                    duration[last[predecessor]] + transfer_delay(arrays, options[predecessor], option),
                )
        if arrays.role[option] == CONTINUES:
            yield layer - 1, layer, duration[layer - 1]
            yield layer, layer - 1, -duration[layer - 1]
        if arrays.phase[job] != FIXED:
            phase = len(options) + arrays.phase[job]
            yield phase, layer, arrays.release[job]
            yield layer, phase, duration[layer] - arrays.deadline[job] - arrays.release[job]


def retime(
    arrays: ScheduleArrays,
    options: list[int],
    orders: list[LayerOrder],
    latest: list[int],
    phases: Ints,
    more: list[Arc],
) -> Placement | None:
    """Find the earliest starts that keep all orders, by longest paths (Bellman-Ford), with phases of at least `phases`.

    The `more` arcs hold too. Returns None if the orders form a cycle, or push an option past its `latest` start.
    """
    earlier, later, lag = ints([*_arcs(arrays, options, orders), *more]).reshape(-1, 3).T
    times = np.concatenate((arrays.head[options], phases.clip(0, arrays.latest_phase), [0]))
    limit = np.minimum(ints(latest)[options], arrays.due[arrays.job] - arrays.duration[options])
    limit = np.concatenate((limit, arrays.latest_phase, [0]))
    for _ in range(len(times) + 1):  # Bellman-Ford: more rounds than times means a cycle
        if (times > limit).any():
            break
        demanded = times[earlier] + lag
        if (demanded <= times[later]).all():
            return Placement(ints(options), times[: len(options)])
        np.maximum.at(times, later, demanded)
    return None
