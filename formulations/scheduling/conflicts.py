"""Which pairs of layers could overlap on a device, given when each can start. Only these need rule 5."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from layerplan.formulations.scheduling.size import tasks_that_meet
from layerplan.instances.scheduling.arrays import (
    FIXED,
    PLAIN,
    Arrays,
    jobs_can_overtake,
    layers_of,
    options_of,
    predecessors_of,
    transfer_delay,
)
from layerplan.instances.vectors import Ints


@dataclass(frozen=True)
class Windows:
    """When each layer can start, in ticks. Plain lists, which Python reads quicker than arrays."""

    options: list[list[int]]
    """By layer: its viable options."""
    head: list[int]
    latest: list[int]
    """Both by option."""
    opens: list[int]
    closes: list[int]
    """Both by layer, over all its viable options."""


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


def start_windows(arrays: Arrays, last_starts: Ints) -> Windows:
    head, latest, duration = arrays.head.tolist(), last_starts.tolist(), arrays.duration.tolist()
    period, release = arrays.period[arrays.rhythm].tolist(), arrays.release.tolist()
    longest_transfer = int(arrays.transfer.max() + arrays.transfer_table.max())
    # Waiting a whole period changes no overlap and gains nothing, which keeps a distant deadline out of big-M. Where
    # segments or other jobs tie a layer to later ones, that holds only for a wait by all of them at once.
    tied = (arrays.role != PLAIN).any() or jobs_can_overtake(arrays).any()
    horizon = max(release) + max(period) + len(arrays.task) * (2 * max(period) + longest_transfer)
    viable: list[list[int]] = []
    for layer, task in enumerate(arrays.task.tolist()):
        for option in options_of(arrays, layer):
            arrivals = [
                latest[source] + duration[source] + int(transfer_delay(arrays, source, option))
                for before in predecessors_of(arrays, layer)
                for source in viable[before]
            ]
            ready = max([release[task] + period[task] * (arrays.phase[task] != FIXED), *arrivals])
            latest[option] = min(latest[option], horizon if tied else int(ready) + period[task])
        viable.append([option for option in options_of(arrays, layer) if head[option] <= latest[option]])
    opens = [min((head[option] for option in options), default=0) for options in viable]
    closes = [max((latest[option] for option in options), default=0) for options in viable]
    return Windows(viable, head, latest, opens, closes)


def find_conflicts(arrays: Arrays, windows: Windows) -> Iterator[Conflict]:
    duration, device = arrays.duration.tolist(), arrays.device.tolist()
    occupying = [[o for o in options if duration[o]] for options in windows.options]
    head, latest = windows.head, windows.latest
    meet = tasks_that_meet(arrays)
    for task, other in zip(*meet.nonzero(), strict=True):
        circle = int(arrays.gcd[arrays.rhythm[task], arrays.rhythm[other]])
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


def _ancestors(arrays: Arrays, task: int) -> dict[int, int]:
    """By layer: a bit for each layer that it waits for, directly or not. Bit n stands for the layer n above it."""
    bits: dict[int, int] = {}
    for layer in layers_of(arrays, task):
        bits[layer] = 0
        for before in predecessors_of(arrays, layer).tolist():
            bits[layer] |= (bits.get(before, 0) | 1) << (layer - before)
    return bits
