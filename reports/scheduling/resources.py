"""What a schedule uses of the board: its mean power in parts, and each resource against its capacity."""

import math

from layerplan.instances.scheduling.checker.capacities import constant_use, mean_power, power_by_device
from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.reports.parts import INDENT, Cell, Table, percent
from layerplan.reports.selection.picks import Usage


def usages(workload: Workload, jobs: Jobs) -> list[Usage]:
    """The use of each resource that has a capacity. That of `power` is the board's mean power."""
    return [
        Usage(resource, mean_power(workload, jobs) if resource == POWER else constant_use(workload, resource), capacity)
        for resource, capacity in workload.capacity.items()
    ]


def power_tables(workload: Workload, jobs: Jobs) -> list[Table]:
    """The table of the mean power and its parts.

    There is none if the workload states no power, or if the row for `power` in the table of resources says it all.
    """
    only_constant_uses = not (workload.idle_power or workload.layers_draw_power())
    if not workload.states_power() or (only_constant_uses and POWER in workload.capacity):
        return []
    by_device = power_by_device(workload, jobs)
    pools = workload.pools()
    parts = {"idle": workload.idle_power}
    parts["tasks' constant uses"] = math.fsum(task.uses.get(POWER, 0.0) for task in workload.tasks)
    for name in (device.name for device in workload.listed_devices()):
        parts[f"layers on {name}"] = math.fsum(by_device[member] for member in pools.get(name, [name]))
    total = mean_power(workload, jobs)
    rows: list[list[Cell]] = [["whole board", total, percent(1)]]
    rows += [[INDENT + part, watts, percent(watts / total)] for part, watts in parts.items() if watts]
    return [Table("Mean power", ["mean power", "watts", "share"], rows)]


def uses_by_task(workload: Workload, jobs: Jobs) -> dict[str, dict[str, float]]:
    """What each task uses of each resource, where its `power` includes the mean watts of its layers."""
    uses = {}
    for task in workload.tasks:
        by_layers = power_by_device(workload, {task.name: jobs[task.name]}).values()
        uses[task.name] = task.uses | {POWER: math.fsum([task.uses.get(POWER, 0.0), *by_layers])}
    return uses
