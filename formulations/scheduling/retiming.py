"""Exact start times from a solver's integer decisions. Its own starts are floats, and may overlap by a hair."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, ints
from layerplan.instances.scheduling.arrays import (
    CONTINUES,
    FIXED,
    Placement,
    ScheduleArrays,
    jobs_can_overtake,
    layers_of,
    predecessors_of,
    transfer_delay,
)


class Order(NamedTuple):
    """The later layer starts after the earlier has ended, plus `laps` times the gcd of their periods."""

    earlier: int
    later: int
    laps: int


def job_orders(arrays: ScheduleArrays) -> Iterator[Order]:
    """Each layer runs in the order of its task's jobs, round the hyperperiod."""
    for task in np.flatnonzero(jobs_can_overtake(arrays)).tolist():
        first, end = arrays.first_job[arrays.task[task] : arrays.task[task] + 2].tolist()
        following = task + 1 if task + 1 < end else first
        for earlier, later in zip(layers_of(arrays, task), layers_of(arrays, following), strict=True):
            yield Order(earlier, later, -(following == first))


def segment_ends(arrays: ScheduleArrays, options: list[int]) -> tuple[list[int], list[int]]:
    """By layer: the first and the last layer of its segment. On a device without segments, both are the layer."""
    opens = arrays.role[options] != CONTINUES
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(options)) - 1
    segment = opens.cumsum() - 1
    return firsts[segment].tolist(), lasts[segment].tolist()


def _arcs(arrays: ScheduleArrays, options: list[int], orders: Iterable[Order]) -> Iterator[tuple[int, int, int]]:
    """(a, b, lag) for each b ≥ a + lag. The times are the layers' starts, and after them the sources' phases."""
    period_class, duration = arrays.period_class[arrays.job], arrays.duration[options]
    first, last = segment_ends(arrays, options)
    for a, b, laps in (*orders, *(Order(last[a], first[b], laps) for a, b, laps in job_orders(arrays))):
        yield a, b, duration[a] + laps * arrays.gcd[period_class[a], period_class[b]]
    for layer, (option, task) in enumerate(zip(options, arrays.job, strict=True)):
        for before in predecessors_of(arrays, layer):
            if first[before] != first[layer]:
                yield (
                    last[before],
                    first[layer],
                    duration[last[before]] + transfer_delay(arrays, options[before], option),
                )
        if arrays.role[option] == CONTINUES:
            yield layer - 1, layer, duration[layer - 1]
            yield layer, layer - 1, -duration[layer - 1]
        if arrays.phase[task] != FIXED:
            phase = len(options) + arrays.phase[task]
            yield phase, layer, arrays.release[task]
            yield layer, phase, duration[layer] - arrays.deadline[task] - arrays.release[task]


def retime(
    arrays: ScheduleArrays, options: list[int], orders: list[Order], latest: list[int], phases: Ints
) -> Placement | None:
    """The earliest starts that keep all orders, from `phases` on. None if that takes an option past its `latest`."""
    earlier, later, lag = ints(list(_arcs(arrays, options, orders))).reshape(-1, 3).T
    times = np.concatenate((arrays.head[options], phases.clip(0, arrays.latest_phase)))
    limit = np.minimum(ints(latest)[options], arrays.due[arrays.job] - arrays.duration[options])
    limit = np.concatenate((limit, arrays.latest_phase))
    for _ in range(len(times) + 1):  # Bellman-Ford: more rounds than times means a cycle
        if (times > limit).any():
            break
        demanded = times[earlier] + lag
        if (demanded <= times[later]).all():
            return Placement(ints(options), times[: len(options)])
        np.maximum.at(times, later, demanded)
    return None
