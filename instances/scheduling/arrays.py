"""A workload as solvers read it: flat arrays, with times in whole ticks.

A *job* here is what gets its own devices and starts. In a strictly periodic schedule each task has one, which stands
for all its arrivals. In per-job mode a task has one for each arrival in the hyperperiod. Each job has its own copy of
its task's layers. Tasks and layers are numbered so that each comes after all that it waits for, and otherwise in file
order.

An *option* is one layer on one device that can run it. Some devices launch consecutive layers as one *segment*. There a
layer has up to two options: one opens a segment and includes the overhead, and the other continues the segment of the
layer above it in the file. A device *occupies* the other devices that are busy while it runs a layer.

A *tick* is the unit in which solvers count time. A *period class* is one distinct period. A *phase* is the part of a
release that the solver chooses (`release: auto`).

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
RESPONSE = 0
"""The objective that is the weighted sum of the jobs' responses and the chains' ages."""
MAKESPAN = 1
"""The objective that is the latest end."""
MEAN_POWER = 2
"""The objective that is the mean power of the chosen options."""


class ChainArrays(NamedTuple):
    """The chains that have a limit or a weight. A *stage* is one task at one place in one chain's path.

    A chain is a path of tasks along which data flows. Its *age* is the longest time from a release of its first task to
    the end of an output that uses that data, and its *reaction* lasts until the end of the next output.
    """

    num_chains: int
    # By chain.
    first_stage: Ints
    max_age: Ints
    """The limit on the age, or NEVER."""
    max_reaction: Ints
    """The limit on the reaction, or NEVER."""
    weight: Floats
    cycle: Ints
    """The time after which all jobs of the chain's tasks repeat."""
    least_age: Ints
    """A lower bound on the age in any schedule."""
    least_reaction: Ints
    # By stage.
    task: Ints
    reads: Ints
    """1 if the stage's task `reads` the previous stage's task. 0 if it is `after` that task, or begins the chain."""


class ScheduleArrays(NamedTuple):
    """The array form of a workload, which compiled kernels can take as one argument."""

    objective: int
    """RESPONSE, MAKESPAN or MEAN_POWER."""
    num_devices: int
    num_tasks: int
    num_jobs: int
    num_layers: int
    power_limit: float
    """The most that the chosen options' `power` may sum to. It is infinite if no choice can exceed the capacity."""
    chains: ChainArrays
    # By device.
    max_segments: Ints
    """The cap on the device's segments, or UNLIMITED. The segments of devices that occupy it count too."""
    first_occupied: Ints
    occupied: Ints
    """The devices that each keeps busy: itself, and then those in its `occupies`."""
    twin: Ints
    """The first device of its pool with which it could swap all layers. Usually that is the device itself."""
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
    """A lower bound on the job's response, which a network without branches meets on an empty board."""
    first_layer: Ints
    # By layer.
    job: Ints
    first_option: Ints
    first_predecessor: Ints
    predecessor: Ints
    """The layers that each layer waits for.

    A task's `after` gives edges from the last layers of the tasks that it names, with no transfer.
    """
    # By option.
    device: Ints
    role: Ints
    """PLAIN, OPENS or CONTINUES."""
    duration: Ints
    power: Floats
    """The watts that the option adds to the mean power. All are 0 if power is neither capped nor minimised."""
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

    def copy(self) -> "Placement":
        """Return a placement with arrays of its own."""
        return Placement(self.option.copy(), self.start.copy())


def transfer_delay(arrays: ScheduleArrays, source: int, option: int) -> int:
    """The wait before `option` can start on input that the option `source` produced."""
    origin = arrays.device[source]
    delay: int = arrays.transfer[option] + arrays.transfer_table[arrays.transfer_row[option], origin]
    return 0 if origin == arrays.device[option] else delay


def may_follow(arrays: ScheduleArrays, above: int, option: int) -> bool:
    """Whether `option` goes with `above`, the option chosen for the layer above it in the file.

    On a device with segments, it must continue a segment if `above` is on the same device, and open one if not.
    """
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


def occupied_by(arrays: ScheduleArrays, device: int) -> Ints:
    """The devices that are busy while this one runs a layer, including itself."""
    return arrays.occupied[arrays.first_occupied[device] : arrays.first_occupied[device + 1]]


def stages_of(chains: ChainArrays, chain: int) -> range:
    """The stages of a chain, from its first task to its last."""
    return range(chains.first_stage[chain], chains.first_stage[chain + 1])


def shares_hardware(arrays: ScheduleArrays) -> bool:
    """Whether any device occupies another."""
    return len(arrays.occupied) > arrays.num_devices


def occupancy_matrix(arrays: ScheduleArrays) -> Floats:
    """[device, other]: 1 if a layer on the device keeps the other busy, and otherwise 0."""
    matrix = np.zeros((arrays.num_devices, arrays.num_devices))
    matrix[np.repeat(np.arange(arrays.num_devices), np.diff(arrays.first_occupied)), arrays.occupied] = 1.0
    return matrix


def conflict_matrix(arrays: ScheduleArrays) -> np.ndarray:
    """[device, other]: whether layers on the two may not overlap, since they keep some device busy in common."""
    if not shares_hardware(arrays):
        return np.eye(arrays.num_devices, dtype=bool)
    occupancy = occupancy_matrix(arrays)
    conflicts: np.ndarray = occupancy @ occupancy.T > 0
    return conflicts


def twin_groups(arrays: ScheduleArrays) -> list[list[int]]:
    """Each set of two or more twins, in file order."""
    firsts_of_groups = np.flatnonzero(np.bincount(arrays.twin) > 1)
    return [np.flatnonzero(arrays.twin == first).tolist() for first in firsts_of_groups]


def task_periods(arrays: ScheduleArrays) -> Ints:
    """The time between two jobs of each task. In per-job mode `period` is the hyperperiod, which its jobs divide."""
    periods: Ints = arrays.period[arrays.period_class[arrays.first_job[:-1]]] // np.diff(arrays.first_job)
    return periods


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
    slack = starts_of(arrays, placement) - arrays.release
    phases = arrays.latest_phase.copy()
    free = arrays.phase != FIXED
    np.minimum.at(phases, arrays.phase[free], slack[free])
    by_job: Ints = np.where(free, phases[arrays.phase], 0)
    return by_job


def starts_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """When the first layer of each job starts."""
    starts: Ints = np.minimum.reduceat(placement.start, arrays.first_layer[:-1])
    return starts


def ends_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """When the last layer of each job ends."""
    ends: Ints = np.maximum.reduceat(placement.start + arrays.duration[placement.option], arrays.first_layer[:-1])
    return ends


def responses_of(arrays: ScheduleArrays, placement: Placement) -> Ints:
    """The time from each job's release to its end."""
    return ends_of(arrays, placement) - arrays.release - phases_of(arrays, placement)
