"""A necessary condition on the mean power that is linear in the choice of variants."""

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.problem import POWER, watts_of


def least_power_by_variant(plan: Plan) -> Floats:
    """The least watts that each variant adds to the mean power: its `uses`, and its layers' least energy per period."""
    timings = plan.workload_of([None] * len(plan.tasks)).timings()  # periods do not depend on the variants
    device_power = plan.device_power()
    watts = []
    for task in plan.tasks:
        for variant in task.alternatives:
            energy = sum(
                min(time * watts_of(layer, device, device_power) for device, time in layer.time.items())
                for layer in variant.layers
            )
            watts.append(task.uses_with(variant).get(POWER, 0.0) + energy / float(timings[task.name].period))
    return np.array(watts)
