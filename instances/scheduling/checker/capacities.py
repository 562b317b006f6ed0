"""The board's mean power, and the rule that what the tasks use stays within each `capacity`."""

import itertools
import math
from collections.abc import Iterable, Iterator

from layerplan.core.errors import nearest, quoted
from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.problem import POWER, Task, Workload

CAPACITY_TOLERANCE = 1e-12
"""The fraction by which a sum may exceed its capacity, since in binary 0.1 + 0.2 is a little more than 0.3."""
POWER_TOLERANCE = 1e-9
"""The same for the mean power, which is a sum over all layers and has more rounding in it."""


def constant_use(workload: Workload, resource: str, tasks: Iterable[Task] | None = None) -> float:
    """What is used of a resource whatever the schedule: the `uses` of all tasks or of these, and any `idle_power`."""
    idle = workload.idle_power if resource == POWER else 0.0
    users = workload.tasks if tasks is None else tasks
    return math.fsum([idle, *(task.uses.get(resource, 0.0) for task in users)])


def power_by_device(workload: Workload, jobs: Jobs) -> dict[str, float]:
    """The mean watts that the layers on each device add to the board's power."""
    watts = workload.device_power()
    terms: dict[str, list[float]] = {device: [] for device in workload.device_names()}
    for job in itertools.chain(*jobs.values()):
        repeats = float(job.repeats)  # the time after which the job recurs
        for layer, run in zip(job.task.layers, job.runs, strict=True):
            terms[run.device].append(layer.power.get(run.device, watts.get(run.device, 0.0)) * run.time / repeats)
    return {device: math.fsum(own) for device, own in terms.items()}


def mean_power(workload: Workload, jobs: Jobs) -> float:
    """The board's mean power under this schedule, in watts."""
    return math.fsum([constant_use(workload, POWER), *power_by_device(workload, jobs).values()])


def allowed_excess(resource: str) -> float:
    """The fraction by which the use of a resource may exceed its capacity."""
    return POWER_TOLERANCE if resource == POWER else CAPACITY_TOLERANCE


def capacity_faults(workload: Workload, power: float) -> Iterator[str]:
    """Describe each capacity that is exceeded, given the mean power."""
    for resource, capacity in workload.capacity.items():
        used = power if resource == POWER else constant_use(workload, resource)
        if used > capacity * (1 + allowed_excess(resource)):
            yield f"capacity: the workload uses {used:.13g} of {quoted(resource)}, which has {capacity:.13g}"


def unused_capacities(capacity: dict[str, float], used: set[str]) -> list[str]:
    """Point out each capacity that is not among the resources in `used`, since it is probably a misspelling."""
    notes = []
    for resource in capacity:
        if resource not in used:
            close = nearest(resource, used)
            hint = f"Did you mean {quoted(close[0])}?" if close else "Check its spelling, or remove it."
            notes.append(f"Nothing uses the capacity {quoted(resource)}, so it limits nothing. {hint}")
    return notes
