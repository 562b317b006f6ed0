"""What a workload asks of the board whatever its schedule: the devices' loads at their most even, and the resources."""

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.instances.scheduling.checker.capacities import constant_use
from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.reports.figures.bars import BarRow, Bars, stacked
from layerplan.reports.figures.figure import area_keys
from layerplan.reports.parts import percent
from layerplan.reports.scheduling.resources import usages, uses_by_task
from layerplan.reports.selection.budgets import use_figures
from layerplan.reports.selection.picks import Usage

MOST_OPTIONS = 20_000
"""The most pairs of a layer and one of its devices for which the loads are balanced, which takes about a second."""
MOST_DEVICES = 60
BUSIEST_WEIGHT = 1e6
"""The cost of the largest load, where any other costs 1. So no device gets more load than it needs."""


def load_figures(workload: Workload) -> list[Bars]:
    """Draw each device's load by task, with the work shared out as evenly as it can be. Return one figure or none."""
    loads = _balanced_loads(workload)
    if loads is None:
        return []
    names = [task.name for task in workload.tasks]
    rows = []
    for device, shares in zip(workload.device_names(), loads.tolist(), strict=True):
        pieces = stacked([(task, 100 * share, f"{names[task]}: {percent(share)}") for task, share in enumerate(shares)])
        is_over = sum(shares) > 1 + 1e-6
        text = f"overloaded: {percent(sum(shares))}" if is_over else percent(sum(shares))
        rows.append(BarRow(device, text, pieces, limit=100, is_late=is_over))
    rows.sort(key=lambda row: -round(row.pieces[-1].end, 3) if row.pieces else 0)
    caption = (
        "The layers are shared out as evenly as their times allow, as if each could be split between devices and "
        "transfers were free. So in any schedule, some device is at least as busy as the first one here."
    )
    figure = Bars(
        title="The load that the devices would need",
        caption=caption,
        legend=area_keys(names),
        rows=rows[:MOST_DEVICES],
        axis_title="share of the device's time",
        suffix="%",
        least_end=100,
    )
    return [figure]


def resource_figures(workload: Workload, jobs: Jobs | None) -> list[Bars]:
    """Draw each resource's use: with these jobs, or else before any layer runs. Return one figure or none."""
    if jobs:
        by_task = uses_by_task(workload, jobs)
        used = usages(workload, jobs)
    else:
        by_task = {task.name: task.uses for task in workload.tasks}
        used = [Usage(name, constant_use(workload, name), capacity) for name, capacity in workload.capacity.items()]
    return use_figures(by_task, used, idle_power=workload.idle_power if POWER in workload.capacity else 0.0)


def _balanced_loads(workload: Workload) -> Floats | None:
    """The loads as [device, task] that keep the largest sum least, by a linear program. None if that is too large."""
    from scipy import optimize, sparse

    timings = workload.timings()
    number = {name: index for index, name in enumerate(workload.device_names())}
    layers = [(index, task, layer) for index, task in enumerate(workload.tasks) for layer in task.layers]
    if sum(len(layer.time) for *_, layer in layers) > MOST_OPTIONS:
        return None
    options = [
        (place, index, device, time / float(timings[task.name].period))
        for place, (index, task, layer) in enumerate(layers)
        for device, time in layer.time.items()
    ]
    occupied = workload.occupied()
    load = sparse.dok_array((len(number), len(options) + 1))  # the last column is the largest load
    whole = sparse.dok_array((len(layers), len(options) + 1))
    of_task = sparse.dok_array((len(options) + 1, len(workload.tasks)))
    for column, (place, index, device, share) in enumerate(options):
        whole[place, column] = 1
        of_task[column, index] = 1
        for other in {device, *occupied[device]}:
            load[number[other], column] = share
    costs = [*(share for *_, share in options), BUSIEST_WEIGHT]
    load[:, len(options)] = -1
    found = optimize.linprog(costs, load, np.zeros(len(number)), whole, np.ones(len(layers)))
    return (load.tocsr().multiply(found.x) @ of_task).toarray() if found.success else None
