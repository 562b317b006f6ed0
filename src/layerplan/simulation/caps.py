"""The limits that a choice of devices can break whatever the timing: the mean power, and each device's segments.

A *segment* is consecutive layers that a device launches as one engine, and a device can hold only `max_segments` of
them.
"""

import math
from typing import Any

import numpy as np

from layerplan.core.errors import quoted
from layerplan.core.vectors import Floats
from layerplan.instances.scheduling.checker.capacities import POWER_TOLERANCE
from layerplan.instances.scheduling.problem import POWER, Workload


class Caps:
    """A workload's caps. A vector of *uses* holds the watts, and then the segments on each device in `segments`."""

    def __init__(self, workload: Workload) -> None:
        self._states_power = workload.states_power()
        self._power = workload.capacity.get(POWER, math.inf)
        self.segments = {
            device.name: device.max_segments
            for device in workload.segmented_devices()
            if device.max_segments is not None
        }
        self._vector = np.array([self._power * (1 + POWER_TOLERANCE), *self.segments.values()])

    def excess(self, uses: Floats) -> Floats:
        """By how many watts and segments in all each vector of uses, along the last axis, is over the caps."""
        over: Floats = np.maximum(uses - self._vector, 0).sum(axis=-1)
        return over

    def findings(self, power: float, segments: dict[str, int]) -> dict[str, Any]:
        """Return the fields `power` and `exceeds` of a policy's result, given its mean power and its segments."""
        exceeds = [
            f"{segments[name]} segments on {quoted(name)}, which holds {cap}"
            for name, cap in self.segments.items()
            if segments[name] > cap
        ]
        if power > self._vector[0]:
            exceeds.append(f"{power:.4g} W, where the capacity is {self._power:g} W")
        # Keeping 13 digits drops the rounding errors of the sum.
        return {"power": float(f"{power:.13g}") if self._states_power else None, "exceeds": exceeds}
