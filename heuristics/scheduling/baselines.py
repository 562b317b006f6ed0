"""What frameworks do: each network whole on one device. The search still schedules them as well as it can."""

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.scheduling.grasp import Regime, Search
from layerplan.heuristics.scheduling.mix import AT_HOME, MAY_MOVE_HOME, Mix
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, layer_of_option
from layerplan.instances.scheduling.compiled import CompiledWorkload


def _whole_times(arrays: ScheduleArrays) -> Floats:
    """[task, device]: the sum of its layers' times there, with each layer that cannot run there on its own fastest."""
    # Only the pairs of a layer and a device that can run it, since a table of all pairs may not fit in memory.
    pairs, pair_of_option = np.unique(layer_of_option(arrays) * arrays.num_devices + arrays.device, return_inverse=True)
    layer, device = np.divmod(pairs, arrays.num_devices)
    times = np.full(len(pairs), np.inf)
    np.minimum.at(times, pair_of_option, arrays.duration)
    fastest = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1]).astype(float)
    totals = np.repeat(np.add.reduceat(fastest, arrays.first_layer[:-1])[:, None], arrays.num_devices, axis=1)
    np.add.at(totals, (arrays.job[layer], device), times - fastest[layer])
    # A device that has to hand most of a network to others is no home for it.
    share = np.zeros_like(totals)
    np.add.at(share, (arrays.job[layer], device), 1)
    share /= np.diff(arrays.first_layer)[:, None]
    return np.where(share >= np.minimum(0.5, share.max(axis=1, keepdims=True)), totals, np.inf)


def _balanced(arrays: ScheduleArrays) -> Ints:
    """Heaviest first, each on the device that it leaves least loaded."""
    loads = _whole_times(arrays) / arrays.period[arrays.period_class][:, None]
    homes, total = np.zeros(len(loads), np.int64), np.zeros(arrays.num_devices)
    for task in np.argsort(-loads.min(axis=1), kind="stable"):
        homes[task] = np.argmin(total + loads[task])
        total[homes[task]] += loads[task, homes[task]]
    return homes


def fastest_device(compiled: CompiledWorkload, options: NoOptions, budget: Budget) -> Outcome[Placement]:
    homes = ints(_whole_times(compiled.arrays).argmin(axis=1))
    return Outcome(Search(compiled, budget, Regime(Mix(whole_networks=AT_HOME)), homes).run(), "fastest-device")


def whole_model(compiled: CompiledWorkload, options: NoOptions, budget: Budget) -> Outcome[Placement]:
    mix = Mix(whole_networks=MAY_MOVE_HOME, from_the_top=0.5, rival_from_the_top=0.4)
    return Outcome(Search(compiled, budget, Regime(mix), _balanced(compiled.arrays)).run(), "whole-model")


FASTEST_DEVICE = Solver(fastest_device, NoOptions)
WHOLE_MODEL = Solver(whole_model, NoOptions)
