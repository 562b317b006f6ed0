"""Infeasibility certificates from utilisation: the layers need more time than the devices have."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from layerplan.core.errors import listed
from layerplan.core.vectors import Ints
from layerplan.formulations.scheduling.certificates.choices import LayerChoices, task_names
from layerplan.instances.scheduling.arrays import ScheduleArrays, layer_of_option, occupancy_matrix
from layerplan.instances.scheduling.compiled import CompiledWorkload

MOST_GROUPS = 100
"""How many sets of devices are tested, commonest first. A larger value can name rarer overloads, and takes longer."""
PRICE_STEPS = 30
"""The most updates of the devices' prices. A larger value can prove slighter overloads, and takes longer."""
STEP_DECAY = 0.75
"""Update n is divided by n to this power. A larger value settles sooner, and moves the prices less far."""
CLOSE_ENOUGH = 1.01
"""The updates stop once the load could be shared out within this factor of the bound. Nearer to 1 goes on longer."""


def overloaded_devices(compiled: CompiledWorkload, choices: LayerChoices) -> Iterator[str]:
    """Describe each set of devices that has too little time for the layers that can run nowhere else."""
    arrays = compiled.relaxed
    quickest = choices.quickest
    period_class = arrays.period_class[arrays.job]
    for group, confined in _confined_layers(arrays, choices):
        # Floating point clears most groups. Only the others are summed exactly.
        if (quickest[confined] / arrays.period[period_class[confined]]).sum() < group.bit_count() - 1e-6:
            continue
        work = (
            sum(quickest[confined[period_class[confined] == index]].tolist()) / period
            for index, period in enumerate(compiled.periods)
        )
        load = sum(work, Fraction(0)) * compiled.tick
        if load > group.bit_count():
            devices = [name for device, name in enumerate(compiled.workload.device_names()) if group >> device & 1]
            yield _describe_overload(devices, task_names(compiled, confined), float(100 * load / len(devices)))


def _confined_layers(arrays: ScheduleArrays, choices: LayerChoices) -> Iterator[tuple[int, Ints]]:
    """Yield sets of devices as bit masks, smallest first, each with the layers that take time and cannot avoid it."""
    for device in np.flatnonzero(np.bincount(arrays.occupied) > 1).tolist():  # those that others occupy
        yield 1 << device, choices.forced_onto(device)
    groups, sizes = np.unique(choices.devices, return_counts=True)
    commonest = groups[np.argsort(-sizes)[:MOST_GROUPS]].tolist()
    for group in sorted({*commonest, int(np.bitwise_or.reduce(groups))}, key=int.bit_count):
        yield group, np.flatnonzero(((choices.devices & group) == choices.devices) & (choices.quickest > 0))


def _describe_overload(devices: list[str], tasks: list[str], percent: float) -> str:
    verb, pronoun = ("is", "its") if len(devices) == 1 else ("are", "their")
    need = "needs" if len(tasks) == 1 else "need"
    digits = 4 if percent > 100.1 else 12
    return (
        f"{listed(devices)} {verb} overloaded: {listed(tasks)} {need} at least {percent:.{digits}g}% of {pronoun} "
        "time. Lengthen a period, use a lighter network, or let layers run on another device."
    )


def overloaded_board(compiled: CompiledWorkload, choices: LayerChoices) -> str | None:
    """Say that some device is overloaded however the layers are shared out, if a Lagrangian bound shows it.

    At any prices per device that sum to 1, the layers' cheapest loads sum to no more than the busiest device's load.
    Multiplicative weights raise the prices of the devices in demand, until the demand so far would fit on average or
    the bound can hardly rise further.
    """
    arrays = compiled.relaxed
    layer = layer_of_option(arrays)
    first_option = arrays.first_option[:-1]
    load = arrays.duration / arrays.period[arrays.period_class[arrays.job[layer]]]
    unless_viable = np.where(choices.viable, 0.0, np.inf)
    prices = np.full(arrays.num_devices, 1 / arrays.num_devices)
    occupancy = occupancy_matrix(arrays)
    demand = np.zeros(arrays.num_devices)
    bound = 0.0
    for step in range(1, PRICE_STEPS + 1):
        costs = load * (occupancy @ prices)[arrays.device] + unless_viable
        cheapest = np.minimum.reduceat(costs, first_option)
        bound = max(bound, float(cheapest.sum()))
        index_if_cheapest = np.where(costs == cheapest[layer], np.arange(len(costs)), len(costs))
        chosen = np.minimum.reduceat(index_if_cheapest, first_option)
        loads = np.bincount(arrays.device[chosen], load[chosen], arrays.num_devices) @ occupancy
        demand += loads
        if demand.max() <= step or demand.max() / step < CLOSE_ENOUGH * bound:
            break
        prices *= np.exp((loads / loads.max() - 1) / step**STEP_DECAY)
        prices /= prices.sum()
    if bound <= 1 + 1e-9:
        return None
    tasks = task_names(compiled, np.flatnonzero(cheapest))
    digits = 4 if bound > 1.001 else 12
    return (
        f"The board is overloaded: however the layers of {listed(tasks)} are shared "
        f"out, some device needs at least {100 * bound:.{digits}g}% of its time. "
        "Lengthen a period, or use a lighter network."
    )
