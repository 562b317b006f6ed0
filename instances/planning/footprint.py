"""How much of the board a level (one choice of variants, with its schedule) takes.

The governor, which switches between levels as the board runs, compares these fractions with what is free.
"""

from layerplan.instances.planning.problem import Plan, PlanVariant
from layerplan.instances.scheduling.checker.capacities import constant_use, mean_power
from layerplan.instances.scheduling.checker.jobs import lay_out, load_by_device
from layerplan.instances.scheduling.problem import POWER
from layerplan.instances.scheduling.result import TaskSchedule

Footprint = tuple[float, float, float]
"""The fractions of the compute, the memory and the power."""


def footprint(plan: Plan, variants: list[PlanVariant], schedule: list[TaskSchedule]) -> Footprint:
    """The load of the busiest device, and the fractions of the memory and the power capacity that the level takes."""
    workload = plan.workload_of(variants)
    jobs = lay_out(workload, schedule)

    def fraction(used: float, resource: str) -> float:
        return round(used / plan.capacity[resource], 9) if plan.capacity.get(resource) else 0.0

    compute = round(max(load_by_device(workload, jobs).values()), 9)
    return compute, fraction(constant_use(workload, "memory"), "memory"), fraction(mean_power(workload, jobs), POWER)
