"""Exact start times from a solver's integer decisions. Its own starts are floats, and may overlap by a hair."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from layerplan.instances.scheduling.arrays import Arrays, Placement, predecessors_of, transfer_delay
from layerplan.instances.vectors import ints


class Order(NamedTuple):
    """The later layer starts after the earlier has ended, plus `laps` times the gcd of their periods."""

    earlier: int
    later: int
    laps: int


def retime(arrays: Arrays, options: list[int], orders: Iterable[Order], latest: list[int]) -> Placement | None:
    """The earliest starts that keep all orders, or None if that takes any option past its `latest` start."""
    rhythm, duration = arrays.rhythm[arrays.task], arrays.duration[options]
    arcs = [(a, b, duration[a] + laps * arrays.gcd[rhythm[a], rhythm[b]]) for a, b, laps in orders]
    for layer, option in enumerate(options):
        for before in predecessors_of(arrays, layer):
            arcs.append((before, layer, duration[before] + transfer_delay(arrays, options[before], option)))
    earlier, later, lag = ints(arcs).reshape(-1, 3).T
    starts = arrays.head[options]
    limit = np.minimum(ints(latest)[options], arrays.due[arrays.task] - duration)
    for _ in range(len(options) + 1):  # Bellman-Ford: more rounds than layers means a cycle
        if (starts > limit).any():
            break
        demanded = starts[earlier] + lag
        if (demanded <= starts[later]).all():
            return Placement(ints(options), starts)
        np.maximum.at(starts, later, demanded)
    return None
