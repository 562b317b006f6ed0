"""Necessary conditions on utilisation that are linear in the choice of variants.

Put any weights on the devices that sum to 1. No device is loaded beyond 1, so neither is their weighted mean, and each
layer adds to that mean at least its cheapest weighted load, wherever it runs.
"""

import numpy as np

from layerplan.instances.planning.plan import Plan
from layerplan.instances.vectors import Floats, Ints, firsts

FULL = 1 + 1e-6
"""A device's whole time, with the checker's tolerance to spare."""
BALANCING_STEPS = 120


class Loads:
    def __init__(self, plan: Plan) -> None:
        devices, timings = plan.device_names(), plan.workload_of([None] * len(plan.tasks)).timings()
        periods = [float(timings[task.name].period) for task in plan.tasks]
        variants = [(x, period) for task, period in zip(plan.tasks, periods, strict=True) for x in task.alternatives]
        self._first = firsts([len(variant.layers) for variant, _ in variants])
        self._load = np.array(
            [[layer.time.get(x, np.inf) / period for x in devices] for own, period in variants for layer in own.layers]
        )

    def by_variant(self, variants: Ints) -> Floats:
        """Each variant's part of the weighted mean, under the weights that are hardest on these `variants` together."""
        layers = np.concatenate([np.arange(self._first[x], self._first[x + 1]) for x in variants.tolist()])
        return np.add.reduceat((self._load * _hardest_weights(self._load[layers])).min(axis=1), self._first[:-1])


def _hardest_weights(load: Floats) -> Floats:
    """Send each layer to its cheapest device, make the busier devices dearer, and repeat. Any weights are valid."""
    layers, devices = np.arange(len(load)), load.shape[1]
    weights = hardest = np.full(devices, 1 / devices)
    highest = 0.0
    for step in range(BALANCING_STEPS if devices > 1 else 0):
        device = (load * weights).argmin(axis=1)
        busy = np.bincount(device, load[layers, device], devices)
        if (mean := float(busy @ weights)) > highest:
            hardest, highest = weights, mean
        weights = weights * np.exp(2 * 0.96**step * busy / (busy.max() or 1.0))
        weights /= weights.sum()
    return hardest
