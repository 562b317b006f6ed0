"""How much of the board a level (one choice of variants, with its schedule) takes, as the governor counts it."""

import math

from layerplan.instances.planning.problem import Plan, PlanVariant
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.result import TaskSchedule

Footprint = tuple[float, float, float]


def footprint(plan: Plan, variants: list[PlanVariant], schedule: list[TaskSchedule]) -> Footprint:
    """The load of the busiest device, and the shares of the memory and the power capacity that the variants use."""
    load = dict.fromkeys(plan.device_names(), 0.0)
    for jobs in lay_out(plan.workload_of(variants), schedule).values():
        for job in jobs:
            repeats = float(job.repeats)
            for run in job.runs:
                load[run.device] += run.time / repeats

    def share(resource: str) -> float:
        used = math.fsum(variant.uses.get(resource, 0.0) for variant in variants)
        return round(used / plan.capacity[resource], 9) if used else 0.0

    return round(max(load.values()), 9), share("memory"), share("power")
