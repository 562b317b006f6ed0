"""The work that the devices cannot avoid, from which overloads and bounds on the makespan both follow.

An option is one layer on one device. A device can *occupy* others, which are then busy whenever it runs a layer, as a
cluster occupies its cores.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.scheduling.certificates.choices import LayerChoices
from layerplan.formulations.scheduling.option_costs import cheapest_options
from layerplan.instances.scheduling.arrays import ScheduleArrays, occupancy_matrix

MOST_GROUPS = 100
"""How many sets of devices are tested, commonest first. A larger value can name rarer overloads, and takes longer."""
STEP_DECAY = 0.75
"""Update n is divided by n to this power. A larger value settles sooner, and moves the prices less far."""
CLOSE_ENOUGH = 1.01
"""The updates stop once the load could be shared out within this factor of the bound. Nearer to 1 goes on longer."""


def confined_layers(arrays: ScheduleArrays, choices: LayerChoices) -> Iterator[tuple[int, Ints]]:
    """Yield sets of devices as bit masks, smallest first, each with the layers that take time and cannot avoid it."""
    # First, each device that another occupies, with the layers that keep it busy wherever they run. `arrays.occupied`
    # lists every device once for itself, and once more for each device that occupies it.
    has_occupier = np.bincount(arrays.occupied) > 1
    for device in np.flatnonzero(has_occupier).tolist():
        yield 1 << device, choices.forced_onto(device)
    # Then the commonest sets of devices that a layer can choose from, and the union of all such sets, each with the
    # layers whose choices all lie within it.
    groups, sizes = np.unique(choices.devices, return_counts=True)
    commonest = groups[np.argsort(-sizes)[:MOST_GROUPS]].tolist()
    for group in sorted({*commonest, int(np.bitwise_or.reduce(groups))}, key=int.bit_count):
        is_within = (choices.devices & group) == choices.devices
        yield group, np.flatnonzero(is_within & (choices.quickest > 0))


class PricedLoad(NamedTuple):
    """A Lagrangian bound on the load of the busiest device."""

    bound: float
    cheapest: Floats
    """By layer: its least load at the last prices."""
    prices: Floats
    """By device: the prices that give the bound."""


def priced_load(
    arrays: ScheduleArrays,
    load: Floats,
    viable: np.ndarray,
    steps: int,
    base: Floats | float = 0.0,
    enough: float = 0.0,
) -> PricedLoad:
    """Bound the busiest device's load, however the layers are shared out, in at most `steps` updates of the prices.

    `load` is what each option adds to its device, and `viable` says whether the option may be chosen. `base` is the
    load that each device has before any layer.

    At any prices per device that sum to 1, the layers' cheapest loads sum to no more than the busiest device's load.
    Multiplicative weights raise the prices of the devices in demand, until the bound can hardly rise further. They
    also stop once no device's mean load over the steps exceeds `enough`, since the bound then cannot exceed it either.
    """
    unless_viable = np.where(viable, 0.0, np.inf)
    prices = np.full(arrays.num_devices, 1 / arrays.num_devices)
    occupancy = occupancy_matrix(arrays)  # [device, other]: 1 if a layer on the device keeps the other busy
    demand = np.zeros(arrays.num_devices)  # each device's load, summed over the steps
    bound = 0.0
    best_prices = prices.copy()
    for step in range(1, steps + 1):
        costs = load * (occupancy @ prices)[arrays.device] + unless_viable
        chosen = cheapest_options(arrays, costs)
        cheapest = costs[chosen]
        value = float(cheapest.sum() + (base * prices).sum())
        if value > bound:
            bound = value
            best_prices = prices.copy()
        loads = base + np.bincount(arrays.device[chosen], load[chosen], arrays.num_devices) @ occupancy
        demand += loads
        if demand.max() <= enough * step or demand.max() / step < CLOSE_ENOUGH * bound:
            break
        prices *= np.exp((loads / loads.max() - 1) / step**STEP_DECAY)
        prices /= prices.sum()
    return PricedLoad(bound, cheapest, best_prices)
