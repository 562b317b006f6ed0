"""Lower bounds on the makespan from the work that the devices have to do.

No layer starts before its *head*, and its job goes on for at least its *tail* after it. The bounds add both to a load.
"""

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.formulations.scheduling.certificates.choices import LayerChoices, layer_choices
from layerplan.formulations.scheduling.certificates.loads import confined_layers, priced_load
from layerplan.instances.scheduling.arrays import ScheduleArrays

HEADS_TRIED = 24
"""How many values of the least head are tried for a set of devices. More can give a tighter bound, and take longer."""
MOST_LAYERS_SCANNED = 2_000_000
"""A limit on the heads tried times the layers, over all sets of devices, which keeps the time to some milliseconds."""
PRICE_STEPS = 200
"""The most updates of the devices' prices."""
ROUNDING = 1e-12
"""The share by which a bound is lowered, to cover the rounding of its sums."""


def least_makespan(arrays: ScheduleArrays) -> float:
    """Return a time, in ticks, before which the jobs of no schedule can all end."""
    alone = float((arrays.release + arrays.shortest).max())
    choices = layer_choices(arrays)
    if not choices.devices.all():  # some layer cannot be on time anywhere
        return alone
    by_load = max(_confined_bound(arrays, choices), _shared_bound(arrays, choices, alone))
    return max(alone, by_load * (1 - ROUNDING))


def _confined_bound(arrays: ScheduleArrays, choices: LayerChoices) -> float:
    """Return the best bound from a set of devices and the layers that cannot avoid it."""
    first_option = arrays.first_option[:-1]
    head = np.minimum.reduceat(np.where(choices.viable, arrays.head, np.inf), first_option)
    tail = np.minimum.reduceat(np.where(choices.viable, arrays.tail, np.inf), first_option)
    groups = [(group, layers) for group, layers in confined_layers(arrays, choices) if len(layers)]
    tries = min(HEADS_TRIED, 1 + MOST_LAYERS_SCANNED // (1 + sum(len(layers) for _, layers in groups)))
    bounds = (
        _parallel_bound(head[layers], choices.quickest[layers].astype(float), tail[layers], group.bit_count(), tries)
        for group, layers in groups
    )
    return max(bounds, default=0.0)


def _parallel_bound(head: Floats, time: Floats, tail: Floats, devices: int, tries: int) -> float:
    """Bound the makespan of layers on equal devices.

    Any subset of the layers takes its least head, its share of work and its least tail. On one device the best subset
    gives the bound of Jackson's preemptive schedule. On several, each has a head and a tail of its own (Carlier).
    """
    by_tail = np.argsort(-tail)
    heads = np.unique(head)
    least_heads = heads[np.linspace(0, len(heads) - 1, min(tries, len(heads))).astype(int), None]
    # [least head, layer]: each cell stands for the layers with at least that head and at least that layer's tail.
    included = head[by_tail] >= least_heads
    by_subset = least_heads + np.cumsum(included * time[by_tail], axis=1) / devices + tail[by_tail]
    bound = float(by_subset[included].max())
    if len(time) >= devices:
        bound = max(bound, float(np.sort(head)[:devices].sum() + time.sum() + np.sort(tail)[:devices].sum()) / devices)
    return bound


def _shared_bound(arrays: ScheduleArrays, choices: LayerChoices, alone: float) -> float:
    """Bound the makespan by the best sharing of all layers, where a device idles for its least head and tail.

    `alone` is the makespan that the longest job has with the board to itself.
    """
    idle = np.zeros(arrays.num_devices)
    viable = np.flatnonzero(choices.viable)
    for idle_time in arrays.head, arrays.tail:
        by_device = np.full(arrays.num_devices, alone)
        np.minimum.at(by_device, arrays.device[viable], idle_time[viable])
        # A device is also busy while one that occupies it runs a layer, so it takes the least over those too.
        least = np.full(arrays.num_devices, alone)
        np.minimum.at(least, arrays.occupied, np.repeat(by_device, np.diff(arrays.first_occupied)))
        idle += least
    # A device that stays unused idles for no longer than the makespan, which is at least `alone`.
    idle = np.minimum(idle, alone)
    return priced_load(arrays, arrays.duration.astype(float), choices.viable, PRICE_STEPS, base=idle).bound
