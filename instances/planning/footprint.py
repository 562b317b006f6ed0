"""How much of the board a level takes, as the governor counts it."""

import math
from collections import Counter

from layerplan.instances.planning.plan import Plan, PlanVariant
from layerplan.instances.scheduling.schedule import TaskSchedule

Footprint = tuple[float, float, float]


def footprint(plan: Plan, variants: list[PlanVariant], schedule: list[TaskSchedule]) -> Footprint:
    """The busiest device's load, then the shares of memory and of power."""
    workload, load = plan.workload_of(variants), Counter[str]()
    for task, entry in zip(workload.tasks, schedule, strict=True):
        times, jobs = {layer.name: layer.time for layer in task.layers}, getattr(entry, "jobs", None) or [entry]
        span = float(workload.period_of(task)) * len(jobs)
        for job in jobs:
            for slot in job.layers or ():
                load[slot.device] += times[slot.name][slot.device] / span  # type: ignore[assignment]

    def share(resource: str) -> float:
        used = math.fsum(variant.uses.get(resource, 0.0) for variant in variants)
        return round(used / plan.capacity[resource], 9) if used else 0.0

    return round(float(max(load.values())), 9), share("memory"), share("power")
