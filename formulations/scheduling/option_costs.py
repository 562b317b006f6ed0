"""The steps that the Lagrangian bounds on load and on power share. An option is one layer on one device."""

import numpy as np

from layerplan.core.vectors import Floats, Ints
from layerplan.instances.scheduling.arrays import ScheduleArrays, layer_of_option


def option_loads(arrays: ScheduleArrays) -> Floats:
    """The fraction of its device's time that each option takes."""
    period = arrays.period[arrays.period_class[arrays.job]]
    loads: Floats = arrays.duration / period[layer_of_option(arrays)]
    return loads


def cheapest_options(arrays: ScheduleArrays, costs: Floats) -> Ints:
    """Each layer's first option of least cost, given the cost of every option."""
    first_option = arrays.first_option[:-1]
    least = np.repeat(np.minimum.reduceat(costs, first_option), np.diff(arrays.first_option))
    index_if_cheapest = np.where(costs > least, len(costs), np.arange(len(costs)))
    options: Ints = np.minimum.reduceat(index_if_cheapest, first_option)
    return options
