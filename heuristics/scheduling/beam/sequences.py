"""Each task's layers in the order in which one period runs them, with the work and the time that are left at each.

A *step* is one place in such a sequence. A job's *window* lasts from its release to its deadline, and the last job's
may reach into the next period. That job is then split, and its second part comes first in the sequence. A *part* is a
whole job, or one of these two.

*Work* is time on a device multiplied by the device's price. The prices sum to 1, so a full board does one tick of work
in each tick.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints, csr_offsets, ints
from layerplan.instances.scheduling.arrays import (
    NEVER,
    PLAIN,
    ScheduleArrays,
    layer_of_edge,
    occupancy_matrix,
)

MOST_EFFORT = 10**9
"""The most terms that a beam of width 1 may have to add up, which take about a second."""


class TaskSequences(NamedTuple):
    """The steps of all tasks, with times moved into one period."""

    price: Floats
    """By device: what a tick of its time is worth."""
    load: float
    """The work of all layers, as a share of the period."""
    first_step: Ints
    """By task: where its steps begin."""
    usable: np.ndarray
    """By option: whether any schedule could choose it."""
    # By step.
    layer: Ints
    shift: Ints
    """What is added to the step's start to give its layer's: a period in a split job's second part, and else 0."""
    release: Ints
    due: Ints
    ends_part: np.ndarray
    work: Floats
    """The layer's work on its cheapest device."""
    work_left: Floats
    """The work from this step to the end of its part."""
    rate: Floats
    """The part's work, divided by the length of its window."""
    time_left: Floats
    """The least time from this step's start to the end of its part."""
    first_leader: Ints
    """Where the step's entries in `leader_step` and `leader_task` begin."""
    leader_step: Ints
    """The steps of other tasks that each step waits for."""
    leader_task: Ints
    """The task of each entry in `leader_step`."""


def suits_beam(arrays: ScheduleArrays) -> bool:
    """Return whether all jobs share one period, no device has segments, and the tasks are few enough."""
    effort = len(arrays.device) * arrays.num_tasks * (arrays.num_tasks + arrays.num_devices)
    return len(arrays.period) == 1 and bool((arrays.role == PLAIN).all()) and effort <= MOST_EFFORT


def sequences_of(arrays: ScheduleArrays, prices: Floats) -> TaskSequences:
    """Line up the layers of a workload that `suits_beam`. Free releases stay at their earliest."""
    period = int(arrays.period[0])
    first_option = arrays.first_option[:-1]
    usable = (arrays.head < NEVER) & (arrays.tail < NEVER)
    # An option is one layer on one device. It pays for every device that it keeps busy.
    work_of_option = arrays.duration * (occupancy_matrix(arrays) @ prices)[arrays.device]
    work_by_layer = np.minimum.reduceat(np.where(usable, work_of_option, work_of_option.max()), first_option)
    time_to_job_end = np.minimum.reduceat(arrays.duration + arrays.tail, first_option).astype(float)

    period_end = int(arrays.release.min()) + period
    shift_by_layer = period * _in_next_period(arrays, work_by_layer, period_end)
    # From here on, arrays are by step: task by task, with a split job's second part first.
    layer = ints(np.lexsort((-shift_by_layer, arrays.task[arrays.job])))
    job = arrays.job[layer]
    shift = shift_by_layer[layer]
    work = work_by_layer[layer]
    release = np.maximum(arrays.release[job] - shift, period_end - period)
    due = np.minimum((arrays.release + arrays.deadline)[job] - shift, period_end)

    ends_part = np.append((job[1:] != job[:-1]) | (shift[1:] != shift[:-1]), True)
    last_of_part = np.flatnonzero(ends_part)
    part = np.searchsorted(last_of_part, np.arange(len(layer)))
    work_done = np.cumsum(work)
    # These three are by part. The roll gives the entry of `last_layer + 1` without running off the array's end.
    last_layer = layer[last_of_part]
    is_split = last_layer + 1 < arrays.first_layer[job[last_of_part] + 1]
    time_after_part = np.where(is_split, np.roll(time_to_job_end, -1)[last_layer], 0.0)
    first_leader, leader_step = _leaders(arrays, layer, shift)
    return TaskSequences(
        price=prices,
        load=float(work.sum() / period),
        first_step=arrays.first_layer[arrays.first_job],
        usable=usable,
        layer=layer,
        shift=shift,
        release=release,
        due=due,
        ends_part=ends_part,
        work=work,
        work_left=work_done[last_of_part][part] - work_done + work,
        rate=np.bincount(part, work)[part] / (due - release).clip(1),
        time_left=(time_to_job_end[layer] - time_after_part[part]).clip(1),
        first_leader=first_leader,
        leader_step=leader_step,
        leader_task=arrays.task[job[leader_step]],
    )


def _in_next_period(arrays: ScheduleArrays, work: Floats, period_end: int) -> Ints:
    """By layer: 1 if it would begin after the period's end, were its job's work spread evenly over its window.

    Only a task's last job is split, and only if no other job waits for it.
    """
    job = arrays.job
    work_before = np.cumsum(work) - work
    work_before -= work_before[arrays.first_layer[job]]
    share_before = work_before / np.bincount(job, work)[job].clip(1e-300)
    is_later = arrays.release[job] + share_before * arrays.deadline[job] >= period_end
    may_split = np.zeros(arrays.num_jobs, bool)
    may_split[arrays.first_job[1:] - 1] = True
    leaders = job[arrays.predecessor]
    may_split[leaders[leaders != job[layer_of_edge(arrays)]]] = False
    return ints(is_later & may_split[job])


def _leaders(arrays: ScheduleArrays, layer: Ints, shift: Ints) -> tuple[Ints, Ints]:
    """Return `first_leader` and `leader_step`. The second part of a split job finds its leaders already done."""
    step_of_layer = np.argsort(layer)
    leader = step_of_layer[arrays.predecessor]
    follower = step_of_layer[layer_of_edge(arrays)]
    task = arrays.task[arrays.job[layer]]
    waits = (task[leader] != task[follower]) & (shift[follower] == 0)
    by_follower = np.argsort(follower[waits], kind="stable")
    return csr_offsets(np.bincount(follower[waits], minlength=len(layer))), ints(leader[waits][by_follower])
