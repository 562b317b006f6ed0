"""Infeasibility certificates from capacities: the tasks use too much of a resource, however they are scheduled.

A *constant use* is one that no schedule changes: the tasks' `uses`, and for power also the board's `idle_power`.
"""

import math

from layerplan.core.errors import listed, quoted
from layerplan.formulations.scheduling.power_bound import least_power
from layerplan.instances.scheduling.checker.capacities import allowed_excess, constant_use
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.problem import POWER


def exceeded_capacity(compiled: CompiledWorkload) -> str | None:
    """Say which capacity is too small for the constant uses alone, if one is."""
    for resource, capacity in compiled.workload.capacity.items():
        used = constant_use(compiled.workload, resource, (task for task, _ in compiled.tasks))
        # The checker forgives a slight excess. Half of that allowance is enough for the rounding of this sum.
        if used <= capacity * (1 + allowed_excess(resource) / 2):
            continue
        if resource == POWER:
            return (
                f"The board draws {used:.10g} W from `idle_power` and `uses` alone, and the capacity of "
                f"{quoted(POWER)} is {capacity:.10g} W. Raise the capacity."
            )
        users = [task.name for task, _ in compiled.tasks if task.uses.get(resource)]
        return (
            f"{listed(users)} {'uses' if len(users) == 1 else 'use'} {used:.13g} of {quoted(resource)}, and its "
            f"capacity is {capacity:.13g}. Raise the capacity, or use lighter networks."
        )
    return None


def too_much_power(compiled: CompiledWorkload) -> str | None:
    """Say that the mean power is over its capacity on any devices that meet the deadlines, if a bound shows it."""
    arrays = compiled.relaxed
    if arrays.power_limit == math.inf:
        return None
    least = least_power(arrays)
    if least <= arrays.power_limit:
        return None
    constant = constant_use(compiled.workload, POWER, (task for task, _ in compiled.tasks))
    capacity = compiled.workload.capacity[POWER]
    digits = 4 if constant + least > 1.001 * capacity else 12  # enough to show that it is over
    of_which = f", of which {constant:.10g} W are constant" if constant else ""
    return (
        f"On any devices that are fast enough, the mean power is at least {constant + least:.{digits}g} W{of_which}, "
        f"and the capacity of {quoted(POWER)} is {capacity:.10g} W. Raise the capacity, lower a rate, or lengthen a "
        "deadline so that a slower device will do."
    )
