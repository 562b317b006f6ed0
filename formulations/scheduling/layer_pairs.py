"""Which pairs of layers could overlap on a device, given when each can start.

Only these need no-overlap constraints.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from layerplan.formulations.scheduling.size import jobs_that_meet
from layerplan.formulations.scheduling.start_windows import Windows
from layerplan.instances.scheduling.arrays import ScheduleArrays, conflict_matrix, layers_of, predecessors_of


class LayerPair(NamedTuple):
    """Two layers that could overlap on some device. Times are in ticks, and an option is a layer on one device."""

    first: int
    second: int
    gcd: int
    """The gcd of the two periods."""
    least: int
    """The least value of the second layer's start minus the first's, whatever their devices."""
    most: int
    """The greatest value of that difference."""
    shared: list[tuple[int, int]]
    """The pairs of their options, on one device or on two that conflict, in which they could overlap."""
    exclusive: list[tuple[int, int]]
    """The pairs of their options in which they would overlap whatever their starts."""
    laps: range
    """Each k for which they could overlap once the second is moved back by k times the gcd."""


def find_layer_pairs(arrays: ScheduleArrays, windows: Windows) -> Iterator[LayerPair]:
    """Yield each pair of layers that could overlap within their start windows."""
    duration = arrays.duration.tolist()
    device = arrays.device.tolist()
    conflicts = conflict_matrix(arrays).tolist()
    # By layer: its options that take any time.
    occupying = [[option for option in options if duration[option]] for options in windows.options]
    head = windows.head
    latest = windows.latest
    meet = jobs_that_meet(arrays)
    for job, other in zip(*meet.nonzero(), strict=True):
        gcd = int(arrays.gcd[arrays.period_class[job], arrays.period_class[other]])
        ancestors = _ancestors(arrays, job) if job == other else {}
        for second in layers_of(arrays, other):
            for first in range(arrays.first_layer[job], min(second, arrays.first_layer[job + 1])):
                # Whether the second layer waits for the first, directly or not.
                ordered = bool(ancestors) and ancestors[second] >> (second - first) & 1
                shared = []
                exclusive = []
                lowest = []
                highest = []
                for first_option, second_option in itertools.product(occupying[first], occupying[second]):
                    if not conflicts[device[first_option]][device[second_option]]:
                        continue
                    first_time = duration[first_option]
                    second_time = duration[second_option]
                    least_offset = head[second_option] - latest[first_option]
                    if ordered:
                        least_offset = max(least_offset, first_time)
                    # They overlap when the second starts between -second_time and first_time after the first.
                    # `low` and `high` are the first and the last k of `laps` for these two options.
                    low = (least_offset - first_time) // gcd + 1
                    high = (latest[second_option] - head[first_option] + second_time - 1) // gcd
                    if first_time + second_time > gcd:
                        exclusive.append((first_option, second_option))
                    elif low <= high:
                        shared.append((first_option, second_option))
                        lowest.append(low)
                        highest.append(high)
                if shared or exclusive:
                    least = windows.opens[second] - windows.closes[first]
                    most = windows.closes[second] - windows.opens[first]
                    laps = range(min(lowest, default=0), max(highest, default=-1) + 1)
                    yield LayerPair(
                        first, second, gcd, max(least, 0) if ordered else least, most, shared, exclusive, laps
                    )


def _ancestors(arrays: ScheduleArrays, job: int) -> dict[int, int]:
    """A bit mask for each of the job's layers, of all that it waits for. Bit n of layer l stands for layer l − n."""
    bits: dict[int, int] = {}
    for layer in layers_of(arrays, job):
        bits[layer] = 0
        for predecessor in predecessors_of(arrays, layer).tolist():
            bits[layer] |= (bits.get(predecessor, 0) | 1) << (layer - predecessor)
    return bits
