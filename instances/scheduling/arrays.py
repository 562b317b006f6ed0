"""A workload as solvers read it: flat arrays, with times in whole ticks.

A *source* is a task of the workload. It is one task here, or in per-job mode one for each of its jobs. Tasks and layers
are numbered so that each comes after all that it waits for, and otherwise in file order.

An *option* is one layer on one device that can run it. On a device with segments a layer has two: one opens a segment
and includes the overhead, and the other continues that of the layer above.

An array named `first_x` delimits groups: task t owns the layers from `first_layer[t]` up to `first_layer[t + 1]`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints

LONGEST_HORIZON = 2**58
NEVER = 2**61
"""Later than any time, yet small enough that adding three of them cannot overflow."""
PLAIN, OPENS, CONTINUES = 0, 1, 2
FIXED = UNLIMITED = -1


class ScheduleArrays(NamedTuple):
    makespan: bool
    """Minimise the latest end, and not the weighted sum of responses."""
    num_devices: int
    num_tasks: int
    num_jobs: int
    num_layers: int
    max_segments: Ints
    """By device, or UNLIMITED."""
    # By rhythm, which is one distinct period.
    period: Ints
    gcd: Ints
    """[rhythm, rhythm]: the length of the circle on which their layers must not overlap."""
    # By source.
    first_job: Ints
    latest_phase: Ints
    """How far the solver may delay the releases of the tasks whose `phase` names this source."""
    # By task.
    task: Ints
    period_class: Ints
    phase: Ints
    """The source whose phase is added to its release, or FIXED."""
    release: Ints
    deadline: Ints
    due: Ints
    """The deadline as a time, under the latest phase."""
    weight: Floats
    shortest: Ints
    """A lower bound on its response, which a chain meets on an empty board."""
    first_layer: Ints
    # By layer.
    job: Ints
    first_option: Ints
    first_predecessor: Ints
    predecessor: Ints
    """A task's `after` shows here as edges from its leaders' last layers, which cost no transfer."""
    # By option.
    device: Ints
    role: Ints
    duration: Ints
    transfer: Ints
    transfer_row: Ints
    transfer_table: Ints
    """[row, source device], for transfers that depend on their source. Row 0 is all zeros."""
    head: Ints
    """The earliest start on an empty board, or NEVER if the option is of no use."""
    tail: Ints
    """The least time from the option's end to its task's end, or NEVER likewise."""


class Placement(NamedTuple):
    """A solver's answer: the option and the start of each layer."""

    option: Ints
    start: Ints


def transfer_delay(arrays: ScheduleArrays, source: int, option: int) -> int:
    """The wait before `option` can start on input that the option `source` produced."""
    origin = arrays.device[source]
    delay: int = arrays.transfer[option] + arrays.transfer_table[arrays.transfer_row[option], origin]
    return 0 if origin == arrays.device[option] else delay


def may_follow(arrays: ScheduleArrays, above: int, option: int) -> bool:
    """Whether `option` goes with the option chosen for the layer above it in the file."""
    role = arrays.role[option]
    return bool(role == PLAIN or (role == CONTINUES) == (arrays.device[above] == arrays.device[option]))


def options_of(arrays: ScheduleArrays, layer: int) -> range:
    return range(arrays.first_option[layer], arrays.first_option[layer + 1])


def layers_of(arrays: ScheduleArrays, task: int) -> range:
    return range(arrays.first_layer[task], arrays.first_layer[task + 1])


def predecessors_of(arrays: ScheduleArrays, layer: int) -> Ints:
    return arrays.predecessor[arrays.first_predecessor[layer] : arrays.first_predecessor[layer + 1]]


def layer_of_option(arrays: ScheduleArrays) -> Ints:
    return np.repeat(np.arange(arrays.num_layers), np.diff(arrays.first_option))


def layer_of_edge(arrays: ScheduleArrays) -> Ints:
    """The layer that waits, for each entry of `predecessor`."""
    return np.repeat(np.arange(arrays.num_layers), np.diff(arrays.first_predecessor))


def latest_starts(arrays: ScheduleArrays) -> Ints:
    """By option: the last start that can meet the deadline. An option is viable unless this is before its head."""
    latest: Ints = arrays.due[arrays.job[layer_of_option(arrays)]] - arrays.tail - arrays.duration
    return latest


def jobs_can_overtake(arrays: ScheduleArrays) -> np.ndarray:
    """By task: whether its window reaches into its next job's, so that their order is a rule and not a given."""
    jobs = np.diff(arrays.first_job)[arrays.task]
    overtakes: np.ndarray = (jobs > 1) & (arrays.deadline > arrays.period[arrays.period_class] // jobs)
    return overtakes


def phases_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """By task: the latest phase that its starts allow, which is the best one."""
    spare = np.minimum.reduceat(placement.start, arrays.first_layer[:-1]) - arrays.release
    phases, free = arrays.latest_phase.copy(), arrays.phase != FIXED
    np.minimum.at(phases, arrays.phase[free], spare[free])
    by_task: Ints = np.where(free, phases[arrays.phase], 0)
    return by_task


def ends_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    ends: Ints = np.maximum.reduceat(placement.start + arrays.duration[placement.option], arrays.first_layer[:-1])
    return ends


def responses_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    return ends_of(arrays, placement) - arrays.release - phases_of(arrays, placement)


def cost_of(arrays: ScheduleArrays, placement: Placement) -> float:
    """The objective, in ticks."""
    if arrays.makespan:
        return float(ends_of(arrays, placement).max())
    return float((arrays.weight * responses_of(arrays, placement)).sum())
