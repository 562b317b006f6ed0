"""The data on which the run-time policies are simulated. Each class but `Model` declares the fields of a struct.

Fields that begin with `first_` and `end_` give a range of another array, as `range(first, end)` does.

A *placement* is one way to put a task's layers on devices. A device that `occupies` others keeps their hardware busy,
and has none of its own. A *follower* is a task that runs `after` another, its *leader*.
"""

from typing import NamedTuple

from layerplan.core.vectors import Floats, Ints
from layerplan.simulation.structs import Structs


class Step:
    """What a device runs without interruption, in one placement of a task."""

    device: int
    """NONE if the step takes no time, and so needs no device."""
    queue: int
    first_hardware: int
    end_hardware: int
    """The range of `Model.occupied` that lists the hardware which the step keeps busy."""
    first_layer: int
    layers: int
    """How many entries of `Model.layer_time` it has, from `first_layer` on."""
    inputs: int
    """How many steps it waits for."""
    first_output: int
    end_output: int


class Output:
    """The way from one step to another that waits for it."""

    ahead: int
    """How much higher the number of the waiting step is."""
    delay: float


class Queue:
    """The runs that wait for a device, or for any of the devices that `occupies` ties together."""

    hardware: int
    """How many pieces of hardware serve it."""
    idle_hardware: int
    head: int
    """The most urgent run. The queue is a linked list, sorted by rank."""
    newest: int
    """The run that was added last, while it waits. Runs of equal rank take turns, so the next often goes behind it."""
    is_changed: int
    """Whether it has gained a run or idle hardware in this instant."""


class Hardware:
    """A device without `occupies`. It is only looked at in a queue that has several."""

    is_busy: int
    claimed_in: int
    """The number of the last choice in which a run claimed it."""


class Group:
    """Tasks that `after` ties together. Their jobs of one number are admitted or dropped together."""

    first_member: int
    end_member: int
    admitted: int
    """How many job numbers it has decided on."""


class Task:
    """A task, with the placement and the first release that it has in this simulation."""

    gap_numerator: float
    """The time between releases is a fraction, so that releases which coincide are equal as floats too."""
    gap_denominator: float
    deadline: float
    group: int
    leaders: int
    """How many tasks it is after."""
    first_follower: int
    end_follower: int
    first_job: int
    ring: int
    """How many of its jobs can be in flight. Their slots are in `Model.jobs`, from `first_job` on."""
    first_step: int
    steps: int
    first_release: float
    released: int
    """How many jobs it has released."""
    next_slot: int
    """The slot of the next job to be released."""
    newest_ended: int
    """The highest number of a job that has ended."""


class Job:
    """A slot in a task's ring of jobs in flight."""

    task: int
    slot: int
    first_run: int
    """Where its runs begin in `Model.runs`, one for each step."""
    number: int
    """Which of the task's jobs holds the slot, counted from 0, or NONE."""
    release: float
    blockers: int
    """How many of its release and its leaders' ends are still to come."""
    steps_left: int
    has_started: int
    urgency: float
    """Its rank in a queue. The least comes first."""


class Run:
    """One step of one job."""

    job: int
    step: int
    inputs_left: int
    ready_at: float
    rank: float
    """Its job's urgency, or -inf if it keeps its device under FIFO."""
    behind: int
    """The next run in the same queue."""


class Simulation:
    """The settings and the counters of the present simulation."""

    rule: int
    """EDF, PRIORITY or FIFO."""
    factor: float
    """The factor on all times and transfers."""
    until: float
    stops_at_miss: int
    events: int
    """The size of the heap."""
    events_added: int
    changed_queues: int
    """The size of the stack `Model.changed`."""
    choices: int
    """How often a queue has chosen runs to start."""


class Model(NamedTuple):
    """All that the kernels work on, apart from their records."""

    first_step: Ints
    """The CSR offsets of each placement's steps. Placements are numbered task by task."""
    steps: Structs
    outputs: Structs
    layer_time: Floats
    occupied: Ints
    """The hardware that each device keeps busy."""
    hardware: Structs
    queues: Structs
    changed: Ints
    """A stack of the queues that have changed in this instant."""
    groups: Structs
    members: Ints
    """The tasks of each group in turn."""
    tasks: Structs
    followers: Ints
    """The followers of each task in turn."""
    jobs: Structs
    runs: Structs
    events: Structs
    simulation: Structs
    """It has one item."""
