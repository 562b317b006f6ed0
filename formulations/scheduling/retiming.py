"""Exact start times from a solver's integer decisions. The solver's own starts are floats, and may overlap by a hair.

An option is one layer on one device that can run it. A lap is a multiple of the greatest common divisor of two layers'
periods. A phase is the part of a release that the solver chooses. An arc says that one time is at least another plus a
lag.
"""

from collections.abc import Iterator

import numpy as np

from layerplan.core.vectors import Ints, ints
from layerplan.formulations.scheduling.arcs import (
    Arc,
    LayerOrder,
    arcs_between,
    deadline_arcs,
    joined,
    order_arcs,
    precedence_arcs,
)
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, conflict_matrix


def orders_around(arrays: ScheduleArrays, placement: Placement, layers: list[int]) -> Iterator[LayerOrder]:
    """Yield orders that keep `layers` apart from all others on their devices, in the order of their starts."""
    period_class = arrays.period_class[arrays.job]
    device = arrays.device[placement.option]
    takes_time = arrays.duration[placement.option] > 0
    conflicts = conflict_matrix(arrays)
    ordered = np.zeros(arrays.num_layers, dtype=bool)  # the layers whose orders were all yielded already
    for layer in layers:
        ordered[layer] = True
        for other in np.flatnonzero(takes_time & ~ordered & conflicts[device[layer], device]).tolist():
            gcd = arrays.gcd[period_class[layer], period_class[other]]
            lap = int((placement.start[other] - placement.start[layer]) // gcd)
            yield LayerOrder(layer, other, lap)
            yield LayerOrder(other, layer, -lap - 1)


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
    chosen = ints(options)
    parts = [order_arcs(arrays, chosen, orders), precedence_arcs(arrays, chosen), deadline_arcs(arrays, chosen)]
    more_earlier, more_later, more_lag = ints(more).reshape(-1, 3).T
    parts.append(arcs_between(more_earlier, more_later, more_lag))
    earlier, later, fixed, work = joined(parts)
    lag = fixed + work
    # The arcs number the times so: each layer's start, each task's phase, and a time that is always 0.
    times = np.concatenate((arrays.head[options], phases.clip(0, arrays.latest_phase), [0]))
    limit = np.minimum(ints(latest)[options], arrays.due[arrays.job] - arrays.duration[options])
    limit = np.concatenate((limit, arrays.latest_phase, [0]))
    for _ in range(len(times) + 1):  # Bellman-Ford: more rounds than times means a cycle
        if (times > limit).any():
            break
        demanded = times[earlier] + lag
        if (demanded <= times[later]).all():
            return Placement(chosen, times[: len(options)])
        np.maximum.at(times, later, demanded)
    return None
