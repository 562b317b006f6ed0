"""A lower bound on the layers' mean power, by Lagrangian relaxation of the devices' loads and the jobs' deadlines.

Each device's time has a price, and so has the time along one path through each job. At any prices, every layer takes
its cheapest option, and the total less the price of all the time that there is bounds the power. Subgradient steps
raise the prices of whatever is used beyond its limit. An option is one layer on one device that can run it.
"""

import numpy as np

from layerplan.formulations.scheduling.option_costs import cheapest_options, option_loads
from layerplan.instances.scheduling.arrays import ScheduleArrays, latest_starts, layer_of_option, occupancy_matrix

MOST_STEPS = 150
"""The most subgradient steps. A larger value gives a tighter bound, later."""
MOST_OPTIONS_VISITED = 3_000_000
"""The most options that all steps together look at, which takes about 50 ms. Large workloads get fewer steps."""
FIRST_AIM = 0.3
"""A step aims at a bound that is higher by this fraction of the range of the power. A larger value overshoots more."""
AIM_DECAY = 0.85
"""The factor on that aim after each step that does not raise the bound. Nearer to 1 settles more slowly."""


def least_power(arrays: ScheduleArrays) -> float:
    """Return a lower bound on the watts that the layers of any valid schedule add to the mean power.

    Each layer must have an option that can meet its deadline.
    """
    layer = layer_of_option(arrays)  # by option
    job = arrays.job[layer]  # by option
    first_option = arrays.first_option[:-1]
    power = np.where(arrays.head <= latest_starts(arrays), arrays.power, np.inf)
    # Both kinds of constraint are scaled so that their limit is 1.
    load = option_loads(arrays)
    path_load = arrays.duration / np.maximum(arrays.deadline[job], 1) * _on_a_path(arrays)[layer]
    occupancy = occupancy_matrix(arrays)  # [device, other]: 1 if a layer on the device keeps the other busy
    device_price = np.zeros(arrays.num_devices)
    job_price = np.zeros(arrays.num_jobs)
    best = 0.0
    aim = FIRST_AIM * float(np.maximum.reduceat(arrays.power, first_option).sum())
    for _ in range(max(1, min(MOST_STEPS, MOST_OPTIONS_VISITED // len(layer)))):
        costs = power + load * (occupancy @ device_price)[arrays.device] + path_load * job_price[job]
        chosen = cheapest_options(arrays, costs)
        paid = float(costs[chosen].sum())
        bound = paid * (1 - 1e-12) - float(device_price.sum() + job_price.sum())
        if bound <= best:
            aim *= AIM_DECAY
        best = max(best, bound)
        device_excess = np.bincount(arrays.device[chosen], load[chosen], arrays.num_devices) @ occupancy - 1
        job_excess = np.bincount(arrays.job, path_load[chosen]) - 1
        # A price of 0 cannot fall, so its slack must not shorten the step.
        device_excess[(device_price == 0) & (device_excess < 0)] = 0.0
        job_excess[(job_price == 0) & (job_excess < 0)] = 0.0
        norm = float(device_excess @ device_excess + job_excess @ job_excess)
        if norm < 1e-12:
            break
        step = (best + aim - bound) / norm  # Polyak's rule
        device_price = np.maximum(0.0, device_price + step * device_excess)
        job_price = np.maximum(0.0, job_price + step * job_excess)
    return best


def _on_a_path(arrays: ScheduleArrays) -> np.ndarray:
    """Whether each layer is on the path that leads back from its job's last layer, by the last predecessors."""
    on_path = [False] * arrays.num_layers
    first_predecessor = arrays.first_predecessor.tolist()
    predecessor = arrays.predecessor.tolist()
    for first, end in zip(arrays.first_layer[:-1].tolist(), arrays.first_layer[1:].tolist(), strict=True):
        layer = end - 1
        while layer >= first:
            on_path[layer] = True
            layer = max(predecessor[first_predecessor[layer] : first_predecessor[layer + 1]], default=-1)
    return np.array(on_path)
