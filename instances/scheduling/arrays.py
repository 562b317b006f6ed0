"""A workload as solvers read it: flat arrays, with times in whole ticks.

A *job* here is what gets its own devices and starts. In a strictly periodic schedule each task has one, which stands
for all its arrivals. In per-job mode a task has one for each arrival in the hyperperiod. Each job has its own copy of
its task's layers. Tasks and layers are numbered so that each comes after all that it waits for, and otherwise in file
order.

An *option* is one layer on one device that can run it. On a device with segments a layer has up to two: one opens a
segment and includes the overhead, and the other continues that of the layer above it in the file.

A *period class* is one distinct period. A *phase* is the part of a release that the solver chooses (`release: auto`).

An array named `first_x` delimits groups: job j owns the layers from `first_layer[j]` up to `first_layer[j + 1]`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints

LONGEST_HORIZON = 2**58
"""The most ticks that a schedule may span, which keeps sums of times well below NEVER."""
NEVER = 2**61
"""Later than any time, yet small enough that adding three of them cannot overflow."""
PLAIN = 0
"""The role of an option on a device without segments."""
OPENS = 1
"""The role of an option that is the first layer of a segment."""
CONTINUES = 2
"""The role of an option that extends the segment of the layer above."""
FIXED = -1
"""The `phase` of a job whose release the solver cannot move."""
UNLIMITED = -1
"""The `max_segments` of a device that has no cap."""


class ScheduleArrays(NamedTuple):
    """The array form of a workload, which compiled kernels can take as one argument."""

    makespan: bool
    """Minimise the latest end, and not the weighted sum of responses."""
    num_devices: int
    num_tasks: int
    num_jobs: int
    num_layers: int
    max_segments: Ints
    """The cap on each device's segments, or UNLIMITED."""
    # By period class.
    period: Ints
    gcd: Ints
    """[class, class]: the gcd of the two periods. Their layers must not overlap modulo this."""
    # By task.
    first_job: Ints
    latest_phase: Ints
    """How far the solver may delay the releases of the jobs whose `phase` names this task."""
    # By job.
    task: Ints
    period_class: Ints
    phase: Ints
    """The task whose phase is added to the job's release, or FIXED."""
    release: Ints
    deadline: Ints
    """The longest response allowed, counted from the release."""
    due: Ints
    """The deadline as a time, under the latest phase."""
    weight: Floats
    shortest: Ints
    """A lower bound on the job's response, which a chain of layers meets on an empty board."""
    first_layer: Ints
    # By layer.
    job: Ints
    first_option: Ints
    first_predecessor: Ints
    predecessor: Ints
    """The layers that each layer waits for.

    A task's `after` gives edges from its leaders' last layers, with no transfer.
    """
    # By option.
    device: Ints
    role: Ints
    """PLAIN, OPENS or CONTINUES."""
    duration: Ints
    transfer: Ints
    """The delay after a predecessor on any other device. The option's row of `transfer_table` is added to it."""
    transfer_row: Ints
    transfer_table: Ints
    """[row, source device]: the transfers that depend on their source. Row 0 is all zeros."""
    head: Ints
    """The earliest start on an empty board, or NEVER if the option is of no use."""
    tail: Ints
    """The least time from the option's end to its job's end, or NEVER likewise."""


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
    """The options among which a layer chooses."""
    return range(arrays.first_option[layer], arrays.first_option[layer + 1])


def layers_of(arrays: ScheduleArrays, job: int) -> range:
    """The layers of a job, in file order."""
    return range(arrays.first_layer[job], arrays.first_layer[job + 1])


def predecessors_of(arrays: ScheduleArrays, layer: int) -> Ints:
    """The layers that must end before this one starts."""
    return arrays.predecessor[arrays.first_predecessor[layer] : arrays.first_predecessor[layer + 1]]


def layer_of_option(arrays: ScheduleArrays) -> Ints:
    """The layer that each option belongs to."""
    return np.repeat(np.arange(arrays.num_layers), np.diff(arrays.first_option))


def layer_of_edge(arrays: ScheduleArrays) -> Ints:
    """The layer that waits, for each entry of `predecessor`."""
    return np.repeat(np.arange(arrays.num_layers), np.diff(arrays.first_predecessor))


def latest_starts(arrays: ScheduleArrays) -> Ints:
    """The last start of each option that can meet the deadline. An option is viable unless this is before its head."""
    latest: Ints = arrays.due[arrays.job[layer_of_option(arrays)]] - arrays.tail - arrays.duration
    return latest


def jobs_can_overtake(arrays: ScheduleArrays) -> np.ndarray:
    """Whether each job's deadline is past its task's next release, so that their order has to be enforced."""
    jobs_of_task = np.diff(arrays.first_job)[arrays.task]
    overtakes: np.ndarray = (jobs_of_task > 1) & (arrays.deadline > arrays.period[arrays.period_class] // jobs_of_task)
    return overtakes


def phases_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """The latest phase that each job's starts allow, which is the best one as it shortens the response."""
    slack = np.minimum.reduceat(placement.start, arrays.first_layer[:-1]) - arrays.release
    phases = arrays.latest_phase.copy()
    free = arrays.phase != FIXED
    np.minimum.at(phases, arrays.phase[free], slack[free])
    by_job: Ints = np.where(free, phases[arrays.phase], 0)
    return by_job


def ends_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """When the last layer of each job ends."""
    ends: Ints = np.maximum.reduceat(placement.start + arrays.duration[placement.option], arrays.first_layer[:-1])
    return ends


def responses_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """The time from each job's release to its end."""
    return ends_of(arrays, placement) - arrays.release - phases_of(arrays, placement)


def cost_of(arrays: ScheduleArrays, placement: Placement) -> float:
    """The objective, in ticks."""
    if arrays.makespan:
        return float(ends_of(arrays, placement).max())
    return float((arrays.weight * responses_of(arrays, placement)).sum())
