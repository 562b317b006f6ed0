"""The working memory of a beam search.

A *step* is a place in the sequence of a task's layers over one period, and a *part* is a job, or one side of a job that
the period's end splits. An *option* is one layer on one device. *Work* is time on a device multiplied by the device's
price.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.scheduling.beam.sequences import TaskSequences
from layerplan.instances.scheduling.arrays import ScheduleArrays

NO_OPTION = -1
"""The `source` of a task whose next step begins a part."""


class Weights(NamedTuple):
    """What a partial schedule pays for straying from an even pace, at which each part ends just when it is due."""

    behind: float
    """The weight of the square of the work that a task is behind, over the time that it has left."""
    ahead: float
    """Likewise for the work that it is ahead, which leaves the devices less to choose from later."""
    late: float
    """The weight of each tick by which a part is sure to be late."""


class Nodes(NamedTuple):
    """Partial schedules that have all placed the same number of layers. The first index is the node."""

    step: Ints
    """[node, task]: the next step to place."""
    ready: Ints
    """[node, task]: when the task's last placed layer ends."""
    source: Ints
    """[node, task]: the option of that layer, or NO_OPTION."""
    free: Ints
    """[node, device]: the earliest start of a further layer."""
    work_done: Floats
    lateness: Floats
    """The sum of the times by which parts ended late."""
    key: Ints
    """A hash of `step` and `source`. Of the nodes with one key, only the best is kept."""


class Children(NamedTuple):
    """The ways to extend the nodes by one layer. Each array is by child."""

    score: Floats
    parent: Ints
    task: Ints
    option: Ints
    start: Ints
    key: Ints


class Beam(NamedTuple):
    """All that one pass writes to. A *level* is a number of layers placed."""

    width: int
    even: Nodes
    """The nodes of the even levels."""
    odd: Nodes
    children: Children
    child_of_key: Ints
    """A hash table of the latest child with each key. Its length is a power of 2, and its entries may be stale."""
    ranking: Ints
    """The children, with the best ones first."""
    key_of_option: Ints
    """Random numbers, from which keys are made."""
    # By [level, node]: how each node came about.
    parent: Ints
    option: Ints
    start: Ints


def new_beam(arrays: ScheduleArrays, sequences: TaskSequences, width: int, rng: np.random.Generator) -> Beam:
    """Allocate a beam whose only node is the empty schedule."""

    def nodes() -> Nodes:
        step = np.tile(sequences.first_step[:-1], (width, 1))
        free = np.full((width, arrays.num_devices), sequences.release.min())
        source = np.full_like(step, NO_OPTION)
        work_done, lateness = np.zeros((2, width))
        return Nodes(step, np.zeros_like(step), source, free, work_done, lateness, np.zeros(width, np.int64))

    most_children = width * arrays.num_tasks * int(np.diff(arrays.first_option).max())
    children = Children(np.zeros(most_children), *np.zeros((5, most_children), np.int64))
    child_of_key = np.zeros(4 << most_children.bit_length(), np.int64)  # at most a quarter full
    key_of_option = rng.integers(2**62, size=len(arrays.device))
    history = np.zeros((3, arrays.num_layers, width), np.int64)
    ranking = np.zeros(most_children, np.int64)
    return Beam(width, nodes(), nodes(), children, child_of_key, ranking, key_of_option, *history)
