"""Which pairs of layers could overlap on a device, given when each can start. Only these need rule 5."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from layerplan.formulations.scheduling.size import tasks_that_meet
from layerplan.formulations.scheduling.start_windows import Windows
from layerplan.instances.scheduling.arrays import ScheduleArrays, layers_of, predecessors_of


class Conflict(NamedTuple):
    first: int
    second: int
    circle: int
    """The gcd of the two periods."""
    least: int
    most: int
    """The range of the second's start less the first's, whatever their devices."""
    shared: list[tuple[int, int]]
    """Their options on each device where they could overlap."""
    exclusive: list[tuple[int, int]]
    """Their options on each device where they would overlap whatever their starts."""
    laps: range
    """Each k for which they could overlap once the second is moved back by k circles."""


def find_conflicts(arrays: ScheduleArrays, windows: Windows) -> Iterator[Conflict]:
    duration, device = arrays.duration.tolist(), arrays.device.tolist()
    occupying = [[o for o in options if duration[o]] for options in windows.options]
    head, latest = windows.head, windows.latest
    meet = tasks_that_meet(arrays)
    for task, other in zip(*meet.nonzero(), strict=True):
        circle = int(arrays.gcd[arrays.period_class[task], arrays.period_class[other]])
        ancestors = _ancestors(arrays, task) if task == other else {}
        for second in layers_of(arrays, other):
            for first in range(arrays.first_layer[task], min(second, arrays.first_layer[task + 1])):
                ordered = bool(ancestors) and ancestors[second] >> (second - first) & 1
                shared, exclusive, lowest, highest = [], [], [], []
                for a, b in itertools.product(occupying[first], occupying[second]):
                    if device[a] != device[b]:
                        continue
                    # They overlap when the second starts between -duration[b] and duration[a] after the first.
                    least = max(head[b] - latest[a], duration[a]) if ordered else head[b] - latest[a]
                    low, high = (least - duration[a]) // circle + 1, (latest[b] - head[a] + duration[b] - 1) // circle
                    if duration[a] + duration[b] > circle:
                        exclusive.append((a, b))
                    elif low <= high:
                        shared.append((a, b))
                        lowest.append(low)
                        highest.append(high)
                if shared or exclusive:
                    least = windows.opens[second] - windows.closes[first]
                    most = windows.closes[second] - windows.opens[first]
                    laps = range(min(lowest, default=0), max(highest, default=-1) + 1)
                    yield Conflict(
                        first, second, circle, max(least, 0) if ordered else least, most, shared, exclusive, laps
                    )


def _ancestors(arrays: ScheduleArrays, task: int) -> dict[int, int]:
    """By layer: a bit for each layer that it waits for, directly or not. Bit n stands for the layer n above it."""
    bits: dict[int, int] = {}
    for layer in layers_of(arrays, task):
        bits[layer] = 0
        for before in predecessors_of(arrays, layer).tolist():
            bits[layer] |= (bits.get(before, 0) | 1) << (layer - before)
    return bits
