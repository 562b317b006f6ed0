"""The baselines `fastest-device` and `whole-model`, which run each network whole on one device, as frameworks do.

That device is the job's *home*. GRASP still chooses the start times, so a baseline is as good as its devices allow.
"""

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.heuristics.scheduling.parameters import FIXED_HOME, FREE_HOME, MoveParameters
from layerplan.heuristics.scheduling.presets import AnnealingParameters
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, layer_of_option
from layerplan.instances.scheduling.compiled import CompiledWorkload

LEAST_SHARE_AT_HOME = 0.5
"""A home must be able to run this share of a job's layers, or else as many as any device can."""


def _whole_network_times(arrays: ScheduleArrays) -> Floats:
    """Return [job, device]: the job's time with that home, or infinity if the device can run too little of it.

    A layer that the home cannot run counts with its time on its own fastest device.
    """
    # Only the pairs of a layer and a device that can run it, since a table of all pairs may not fit in memory.
    pairs, pair_of_option = np.unique(layer_of_option(arrays) * arrays.num_devices + arrays.device, return_inverse=True)
    layer, device = np.divmod(pairs, arrays.num_devices)
    times = np.full(len(pairs), np.inf)
    np.minimum.at(times, pair_of_option, arrays.duration)
    fastest = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1]).astype(float)
    # Start each [job, device] from the job's time on its layers' fastest devices, and add what that home loses.
    totals = np.repeat(np.add.reduceat(fastest, arrays.first_layer[:-1])[:, None], arrays.num_devices, axis=1)
    np.add.at(totals, (arrays.job[layer], device), times - fastest[layer])
    share = np.zeros_like(totals)
    np.add.at(share, (arrays.job[layer], device), 1)
    share /= np.diff(arrays.first_layer)[:, None]
    return np.where(share >= np.minimum(LEAST_SHARE_AT_HOME, share.max(axis=1, keepdims=True)), totals, np.inf)


def _balanced_homes(arrays: ScheduleArrays) -> Ints:
    """Give each job, heaviest first, the device that ends up least loaded (longest processing time first)."""
    loads = _whole_network_times(arrays) / arrays.period[arrays.period_class][:, None]
    homes = np.zeros(len(loads), np.int64)
    device_loads = np.zeros(arrays.num_devices)
    for job in np.argsort(-loads.min(axis=1), kind="stable"):
        homes[job] = np.argmin(device_loads + loads[job])
        device_loads[homes[job]] += loads[job, homes[job]]
    return homes


def fastest_device(compiled: CompiledWorkload, options: NoOptions, budget: Budget) -> Outcome[Placement]:
    """Schedule each network whole on the device where it is fastest."""
    homes = ints(_whole_network_times(compiled.arrays).argmin(axis=1))
    parameters = AnnealingParameters(MoveParameters(whole_networks=FIXED_HOME))
    return Outcome(GraspSearch(compiled, budget, parameters, homes).run(), "fastest-device")


def whole_model(compiled: CompiledWorkload, options: NoOptions, budget: Budget) -> Outcome[Placement]:
    """Look for the best assignment of whole networks to devices, starting from one that balances the load."""
    moves = MoveParameters(whole_networks=FREE_HOME, remove_whole_seed=0.5, remove_whole_related=0.4)
    search = GraspSearch(compiled, budget, AnnealingParameters(moves), _balanced_homes(compiled.arrays))
    return Outcome(search.run(), "whole-model")


FASTEST_DEVICE = Solver(fastest_device, NoOptions)
WHOLE_MODEL = Solver(whole_model, NoOptions)
