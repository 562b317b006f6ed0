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
"""The most devices that get a bar, the busiest first."""
BUSIEST_WEIGHT = 1e6
"""The cost of the largest load in the linear program. All load also costs 1, so that ties go to the least work."""


def load_figures(workload: Workload) -> list[Bars]:
    """Draw each device's load by task, with the work shared out as evenly as it can be. Return one figure or none."""
    loads = _balanced_loads(workload)
    if loads is None:
        return []
    names = [task.name for task in workload.tasks]
    rows = []
    for device, shares in zip(workload.device_names(), loads.tolist(), strict=True):
        used = [(task, share) for task, share in enumerate(shares) if share > 0]
        pieces = stacked([(task, 100 * share, f"{names[task]}: {percent(share)}") for task, share in used])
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
    """The loads as [device, task] that keep the largest sum least, by a linear program. None if that is too large.

    An option is one layer on one device. The program has a variable for the fraction of its layer that each option
    runs, and a last one for the largest load.
    """
    from scipy import optimize, sparse

    timings = workload.timings()
    device_index = {name: index for index, name in enumerate(workload.device_names())}
    layers = [(task_index, task, layer) for task_index, task in enumerate(workload.tasks) for layer in task.layers]
    if sum(len(layer.time) for *_, layer in layers) > MOST_OPTIONS:
        return None
    options = [
        (layer_index, task_index, device, time / float(timings[task.name].period))
        for layer_index, (task_index, task, layer) in enumerate(layers)
        for device, time in layer.time.items()
    ]
    occupied = workload.occupied()
    num_variables = len(options) + 1
    device_rows = sparse.dok_array((len(device_index), num_variables))  # no load is above the largest
    layer_rows = sparse.dok_array((len(layers), num_variables))  # a layer's fractions sum to 1
    task_of_variable = sparse.dok_array((num_variables, len(workload.tasks)))
    for variable, (layer_index, task_index, device, load) in enumerate(options):
        layer_rows[layer_index, variable] = 1
        task_of_variable[variable, task_index] = 1
        for busy in {device, *occupied[device]}:  # a device also loads any hardware that it keeps busy
            device_rows[device_index[busy], variable] = load
    device_rows[:, num_variables - 1] = -1
    costs = [*(load for *_, load in options), BUSIEST_WEIGHT]
    found = optimize.linprog(
        costs, A_ub=device_rows, b_ub=np.zeros(len(device_index)), A_eq=layer_rows, b_eq=np.ones(len(layers))
    )
    return (device_rows.tocsr().multiply(found.x) @ task_of_variable).toarray() if found.success else None
