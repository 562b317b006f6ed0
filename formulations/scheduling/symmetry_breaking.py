"""The MIP's constraints that keep one of all the schedules that differ only by swapping equal members of a pool."""

import itertools
from typing import Any

from pyomo.core import ConstraintList, quicksum

from layerplan.formulations.scheduling.core import CoreModel
from layerplan.instances.scheduling.arrays import twin_groups

MOST_LAYERS_ORDERED = 60
"""The rows are added for this many layers of each pool.

Their total size grows with the square of this number, and the rows of later layers cut little.
"""


def break_symmetry(core: CoreModel) -> None:
    """Let a layer use a pool's member only if an earlier layer uses the member before it (value precedence)."""
    rows = core.model.symmetry = ConstraintList()
    device = core.arrays.device.tolist()
    for group in twin_groups(core.arrays):  # the members of one pool that could swap all their layers
        # By member: the variables that put an earlier layer on it. An option is one layer on one device.
        used_before: dict[int, list[Any]] = {member: [] for member in group}
        on_pool = ([option for option in options if device[option] in used_before] for options in core.windows.options)
        for options in itertools.islice(filter(None, on_pool), MOST_LAYERS_ORDERED):
            runs = {member: [core.model.runs[each] for each in options if device[each] == member] for member in group}
            for previous, member in itertools.pairwise(group):
                if runs[member]:
                    rows.add(quicksum(runs[member]) <= quicksum(used_before[previous]))
            for member in group:
                used_before[member] += runs[member]
