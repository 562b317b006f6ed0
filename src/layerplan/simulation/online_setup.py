"""Turning a workload and its placements into the `Model` on which the run-time policies are simulated.

A *placement* is one way to put a task's layers on devices, and a *step* is what a device then runs without
interruption. A *run* is one step of one job. A device keeps its own hardware busy, or that of the devices which it
`occupies`, and devices that share hardware share a queue. Tasks that `after` ties together form a *group*. A task's
*ring* is its slots for jobs in flight.
"""

import math
from fractions import Fraction

import numpy as np

from layerplan.core import limits
from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.timing import Timing
from layerplan.simulation.event_heap import Event
from layerplan.simulation.online_model import Group, Hardware, Job, Model, Output, Queue, Run, Simulation, Step, Task
from layerplan.simulation.placements import Placement, gap_of
from layerplan.simulation.recording import NONE
from layerplan.simulation.structs import Structs, structs

MOST_IN_FLIGHT = 1_000
"""The most jobs of one task that are in flight, however long its deadline is. Any more are dropped."""


def new_model(workload: Workload, placements: list[list[Placement]]) -> Model:
    """Allocate the model, given each task's placements. Raises `InputError` if too many runs can be in flight."""
    device_number = {name: index for index, name in enumerate(workload.device_names())}
    occupied = [[device_number[name] for name in own] for own in workload.occupied().values()]
    queue_of_device = _components(occupied)
    hardware_in_queue = np.bincount(queue_of_device[np.unique(np.concatenate(occupied))])
    all_placements = [placement for own in placements for placement in own]
    steps, outputs = _steps(all_placements, device_number, queue_of_device, csr_offsets(list(map(len, occupied))))

    tasks, followers = _tasks(workload)
    first_member = csr_offsets(np.bincount(tasks["group"]))
    most_steps = ints([max(len(placement.steps) for placement in own) for own in placements])
    limits.require_at_most(int(tasks["ring"] @ most_steps), limits.SIMULATED_STATE, "layers in flight at once")
    task_of_job = np.repeat(np.arange(len(tasks)), tasks["ring"])
    jobs = np.arange(len(task_of_job))
    first_run = csr_offsets(most_steps[task_of_job])
    return Model(
        first_step=csr_offsets([len(placement.steps) for placement in all_placements]),
        steps=steps,
        outputs=outputs,
        layer_time=np.array([time for placement in all_placements for time in placement.layer_times], dtype=float),
        occupied=ints(np.concatenate(occupied)),
        hardware=structs(Hardware, len(occupied)),
        queues=structs(Queue, len(hardware_in_queue), hardware=hardware_in_queue),
        changed=np.zeros_like(hardware_in_queue),
        groups=structs(Group, len(first_member) - 1, first_member=first_member[:-1], end_member=first_member[1:]),
        members=np.argsort(tasks["group"], kind="stable"),
        tasks=tasks,
        followers=followers,
        jobs=structs(
            Job, len(jobs), task=task_of_job, slot=jobs - tasks["first_job"][task_of_job], first_run=first_run[:-1]
        ),
        runs=structs(Run, first_run[-1], job=np.repeat(jobs, most_steps[task_of_job])),
        events=structs(Event, first_run[-1] + len(tasks)),
        simulation=structs(Simulation, 1),
    )


def _steps(
    placements: list[Placement], device_number: dict[str, int], queue: Ints, first_hardware: Ints
) -> tuple[Structs, Structs]:
    """The steps of all placements, and their outputs. `queue` and `first_hardware` are by device."""
    devices = []
    outputs: list[list[tuple[int, float]]] = []
    for placement in placements:
        first_step = len(outputs)
        for position, (first, last, inputs) in enumerate(placement.steps):
            takes_time = any(placement.layer_times[first : last + 1])
            devices.append(device_number[placement.devices[first]] if takes_time else NONE)
            outputs.append([])
            for source, delay in inputs.items():
                outputs[first_step + source].append((position - source, delay))
    pieces = [piece for placement in placements for piece in placement.steps]
    layers = [piece.last - piece.first + 1 for piece in pieces]
    device = ints(devices)
    first_output = csr_offsets(list(map(len, outputs)))
    # A step that takes no time has the device NONE, which is -1. Its queue and its hardware are never read.
    steps = structs(
        Step,
        len(pieces),
        device=device,
        queue=queue[device],
        first_hardware=first_hardware[device],
        end_hardware=first_hardware[device + 1],
        first_layer=csr_offsets(layers)[:-1],
        layers=layers,
        inputs=[len(piece.inputs) for piece in pieces],
        first_output=first_output[:-1],
        end_output=first_output[1:],
    )
    flat = [output for own in outputs for output in own]
    return steps, structs(Output, len(flat), ahead=[ahead for ahead, _ in flat], delay=[delay for _, delay in flat])


def _tasks(workload: Workload) -> tuple[Structs, Ints]:
    """The tasks' structs, and for each task in turn the tasks that run `after` it."""
    by_name = workload.timings()
    timings = [by_name[task.name] for task in workload.tasks]
    number = {task.name: index for index, task in enumerate(workload.tasks)}
    leaders = [[number[name] for name in dict.fromkeys(task.after)] for task in workload.tasks]
    followers: list[list[int]] = [[] for _ in leaders]
    for follower, own in enumerate(leaders):
        for leader in own:
            followers[leader].append(follower)
    first_follower = csr_offsets(list(map(len, followers)))
    gaps = list(map(gap_of, workload.tasks, timings))
    group = _components(leaders)
    ring = np.zeros_like(group)
    for members in (np.flatnonzero(group == each) for each in range(group.max() + 1)):
        ring[members] = _jobs_in_flight([timings[member] for member in members], gaps[members[0]])
    tasks = structs(
        Task,
        len(timings),
        gap_numerator=[float(gap.numerator) for gap in gaps],
        gap_denominator=[float(gap.denominator) for gap in gaps],
        deadline=[float(timing.deadline) for timing in timings],
        group=group,
        leaders=list(map(len, leaders)),
        first_follower=first_follower[:-1],
        end_follower=first_follower[1:],
        first_job=csr_offsets(ring)[:-1],
        ring=ring,
    )
    return tasks, ints([follower for own in followers for follower in own])


def _jobs_in_flight(group: list[Timing], gap: Fraction) -> int:
    """How many jobs a group may have unfinished: as in the executor, one more than if it met its deadlines."""
    span = max(timing.release + timing.deadline for timing in group) - min(timing.release for timing in group)
    if len({timing.phase_of for timing in group}) > 1:
        span += gap  # a release that is still to be chosen may be up to that much later
    return min(MOST_IN_FLIGHT, math.ceil(span / gap) + 1)


def _components(neighbours: list[list[int]]) -> Ints:
    """Return the number of each node's connected component. An edge need only be listed at one of its ends."""
    label = np.arange(len(neighbours))
    for node, own in enumerate(neighbours):
        if own and own != [node]:
            label[np.isin(label, label[own])] = label[node]
    return ints(np.unique(label, return_inverse=True)[1])
