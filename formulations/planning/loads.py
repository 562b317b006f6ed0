"""Necessary conditions on utilisation that are linear in the choice of variants (surrogate constraints).

Put any weights on the devices that sum to 1. No device is loaded beyond 1, so neither is their weighted mean, and each
layer adds to that mean at least its cheapest weighted load, wherever it runs.
"""

import numpy as np

from layerplan.core.jit.decorators import entry_point
from layerplan.core.vectors import Floats, Ints, csr_members, csr_offsets, ints
from layerplan.instances.planning.problem import Plan

FULL_LOAD = 1 + 1e-6
"""The load of a device that is always busy, with the checker's tolerance to spare."""
BALANCING_STEPS = 120
"""How many times the devices' weights are updated. More steps can give a stronger condition, and take longer."""
FIRST_STEP_SIZE = 2
"""The first step size of the multiplicative weights update. A larger value overshoots more.

Each update multiplies the busiest device's weight by exp(step size), before the weights are normalised.
"""
STEP_DECAY = 0.96
"""The factor on the step size after each update. With a value nearer to 1, the weights converge more slowly."""


class LoadBound:
    """A lower bound on the devices' weighted mean load, for any choice of a plan's variants.

    A choice whose bound exceeds `FULL_LOAD` has no schedule. The class holds the load (time divided by period) of each
    option, which is a layer on one of the devices that can run it.
    """

    def __init__(self, plan: Plan) -> None:
        devices = plan.device_names()
        timings = plan.workload_of([None] * len(plan.tasks)).timings()  # periods do not depend on the variants
        periods = [float(timings[task.name].period) for task in plan.tasks]
        variants = [
            (variant, period) for task, period in zip(plan.tasks, periods, strict=True) for variant in task.alternatives
        ]
        self._first = csr_offsets([len(variant.layers) for variant, _ in variants])
        """Variant v owns the layers from `_first[v]` up to `_first[v + 1]`. `_first_option` delimits options so."""
        number = {name: index for index, name in enumerate(devices)}
        layers = [(layer, period) for variant, period in variants for layer in variant.layers]
        self._occupancy = np.zeros((len(devices), len(devices)))
        """[device, other]: 1 if a layer on the device adds to the other's load."""
        for name, occupied in plan.occupied().items():
            self._occupancy[number[name], [number[other] for other in occupied]] = 1.0
        self._first_option = csr_offsets([len(layer.time) for layer, _ in layers])
        self._device = ints([number[name] for layer, _ in layers for name in layer.time])
        self._load = np.fromiter((time / period for layer, period in layers for time in layer.time.values()), float)

    def by_variant(self, variants: Ints) -> Floats:
        """Return every variant's term of the bound, under device weights that make it high for these `variants`."""
        layers = csr_members(self._first, variants)
        options = csr_members(self._first_option, layers)
        counts = np.diff(self._first_option)[layers]
        weights = _hardest_weights(self._load[options], self._device[options], counts, self._occupancy)
        cheapest = np.minimum.reduceat(self._load * (self._occupancy @ weights)[self._device], self._first_option[:-1])
        return np.add.reduceat(cheapest, self._first[:-1])


def _hardest_weights(load: Floats, device: Ints, counts: Ints, occupancy: Floats) -> Floats:
    """Search for the device weights that make the weighted mean load highest, by multiplicative weights.

    Each step sends every layer to its cheapest device and raises the weights of the busier devices. The bound is valid
    for any weights, so the search need not converge.

    `load` and `device` are by option (a layer on a device), and `counts` says how many options each layer has.
    """
    first_option = csr_offsets(counts)
    devices = len(occupancy)
    own_load = np.empty(devices)
    weights = np.full(devices, 1 / devices)
    if devices <= 1:
        return weights
    hardest = weights
    highest = 0.0
    for step in range(BALANCING_STEPS):
        # A layer pays the weight of each device that it keeps busy, and adds to the load of each.
        _fill_own_loads(load, device, first_option, occupancy @ weights, own_load)
        busy = own_load @ occupancy
        mean = float(busy @ weights)
        if mean > highest:
            hardest = weights
            highest = mean
        weights = weights * np.exp(FIRST_STEP_SIZE * STEP_DECAY**step * busy / (busy.max() or 1.0))
        weights /= weights.sum()
    return hardest


@entry_point
def _fill_own_loads(load: Floats, device: Ints, first_option: Ints, weights: Floats, own_load: Floats) -> None:
    """Set each device's load, with every layer on the first of its cheapest options at these weights."""
    for index in range(len(own_load)):
        own_load[index] = 0.0
    for layer in range(len(first_option) - 1):
        cheapest = first_option[layer]
        for option in range(cheapest + 1, first_option[layer + 1]):
            if load[option] * weights[device[option]] < load[cheapest] * weights[device[cheapest]]:
                cheapest = option
        own_load[device[cheapest]] += load[cheapest]
