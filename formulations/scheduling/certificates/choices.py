"""Where each layer can still run and how quickly, which the certificates about several tasks start from."""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays, latest_starts
from layerplan.instances.scheduling.compiled import CompiledWorkload

MOST_DEVICES_IN_INT64 = 62
"""With more devices, their bit masks are Python integers."""


class LayerChoices(NamedTuple):
    """What remains of each layer's options (the layer on one device), without those that must miss the deadline."""

    viable: np.ndarray
    """Whether each option can meet the deadline on an empty board."""
    devices: Ints
    """Each layer's viable devices, as a bit mask."""
    needs: Ints
    """The devices that each layer keeps busy whichever viable device runs it, as a bit mask.

    A device keeps busy itself and the devices that it `occupies`, as a cluster does its cores.
    """
    quickest: Ints
    """Each layer's least time on its viable devices, in ticks."""

    def forced_onto(self, device: int) -> Ints:
        """The layers that take time, and that keep this device busy wherever they run."""
        return np.flatnonzero((((self.needs >> device) & 1) == 1) & (self.quickest > 0))


def layer_choices(arrays: ScheduleArrays) -> LayerChoices:
    """Work out each layer's viable devices and its least time on them."""
    viable = arrays.head <= latest_starts(arrays)
    first_option = arrays.first_option[:-1]  # `reduceat` over these gives one value for each layer
    quickest = np.minimum.reduceat(np.where(viable, arrays.duration, NEVER), first_option)
    mask_type = object if arrays.num_devices > MOST_DEVICES_IN_INT64 else int
    bits = np.array([1 << device for device in range(arrays.num_devices)], dtype=mask_type)
    devices = np.bitwise_or.reduceat(bits[arrays.device] * viable, first_option)
    busy = np.bitwise_or.reduceat(bits[arrays.occupied], arrays.first_occupied[:-1])  # by device: all it keeps busy
    # The mask -1 has every bit set, so an option that is not viable leaves the intersection as it is.
    needs = np.bitwise_and.reduceat(np.where(viable, busy[arrays.device], -1), first_option)
    return LayerChoices(viable, devices, needs, quickest)


def task_names(compiled: CompiledWorkload, layers: Ints) -> list[str]:
    """The names of the tasks that these layers belong to, each once."""
    arrays = compiled.arrays
    return [compiled.tasks[task][0].name for task in np.unique(arrays.task[arrays.job[layers]])]
