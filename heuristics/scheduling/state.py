"""The working solution of the search: a schedule that may be partial, and the time that it keeps each device busy.

An *option* is one layer on one device that can run it. A *period class* is the tasks that have the same period. Job j
owns the layers from `arrays.first_layer[j]` up to `arrays.first_layer[j + 1]`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Floats, Ints, csr_offsets, ints
from layerplan.instances.scheduling.arrays import ScheduleArrays, layer_of_option


class WorkingSchedule(NamedTuple):
    """A schedule that the search changes in place. Times are in ticks.

    Each job's layers are placed in an order that respects precedence. A *step* is a position in that order, and a job's
    steps have the same range of numbers as its layers. The placed steps of a job are always its first ones.

    A *timeline* holds the busy intervals of one period class on one device, as sorted edges: start, end, start, end.
    Its number is `period_class * num_devices + device`. Layers that touch share one interval, so a packed device costs
    next to nothing to scan.
    """

    order: Ints
    """By step: the layer."""
    end_bound: Ints
    """By step: the earliest that the job can still end, given the steps up to this one."""
    option: Ints
    """By layer: the chosen option, which is a device and a duration. A removed layer keeps its former one."""
    start: Ints
    """By layer: the start in the first period. A removed layer keeps its former one."""
    next_step: Ints
    """By job: the first step that is not placed."""
    phase: Ints
    """By job: the delay that the search has chosen for its release."""
    home: Ints
    """By job: the one device for all its layers, in the baselines that keep networks whole."""
    price: Floats
    """[job, device]: what a tick on the device costs the job, in ticks of delay. It makes the job yield the device.

    An extra last column is the price of opening a segment (consecutive layers that a device launches as one), as a
    share of the job's shortest response.
    """
    watt_price: Floats
    """By job: what a watt of mean power costs the job, in ticks of delay. It makes the job prefer frugal devices."""
    timeline_first: Ints
    """By timeline: where its space in `edges` begins."""
    timeline_end: Ints
    """By timeline: the index in `edges` after its last edge."""
    edges: Ints
    """The edges of all the timelines."""


def empty_schedule(arrays: ScheduleArrays) -> WorkingSchedule:
    """Return a schedule with nothing placed, whose timelines have space for every layer that could run there."""
    num_timelines = len(arrays.period) * arrays.num_devices
    class_of_option = arrays.period_class[arrays.job[layer_of_option(arrays)]]
    timeline_of_option = class_of_option * arrays.num_devices + arrays.device
    timeline_first = csr_offsets(2 * np.bincount(timeline_of_option, minlength=num_timelines))
    return WorkingSchedule(
        order=ints(np.arange(arrays.num_layers)),
        end_bound=np.zeros(arrays.num_layers, np.int64),
        option=arrays.first_option[:-1].copy(),
        start=arrays.release[arrays.job],
        next_step=arrays.first_layer[:-1].copy(),
        phase=np.zeros(arrays.num_jobs, np.int64),
        home=np.zeros(arrays.num_jobs, np.int64),
        price=np.zeros((arrays.num_jobs, arrays.num_devices + 1)),
        watt_price=np.zeros(arrays.num_jobs),
        timeline_first=timeline_first,
        timeline_end=timeline_first[:-1].copy(),
        edges=np.zeros(timeline_first[-1], np.int64),
    )


@kernel
def end_of(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> int:
    """Return the time at which a layer ends."""
    end: int = schedule.start[layer] + arrays.duration[schedule.option[layer]]
    return end


@kernel
def release_of(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return a job's release time, including the phase that the search has chosen."""
    release: int = arrays.release[job] + schedule.phase[job]
    return release


@kernel
def is_complete(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> bool:
    """Return whether all of a job's layers are placed."""
    return bool(schedule.next_step[job] == arrays.first_layer[job + 1])


@kernel
def first_edge_after(edges: Ints, low: int, high: int, time: int) -> int:
    """Return the first index from `low` on whose edge is later than `time`, or else `high`, by binary search."""
    while low < high:
        middle = (low + high) >> 1
        if edges[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _toggle_edge(schedule: WorkingSchedule, timeline: int, time: int) -> None:
    """Delete the timeline's edge at `time` if it has one, and otherwise insert one."""
    edges = schedule.edges
    first = schedule.timeline_first[timeline]
    end = schedule.timeline_end[timeline]
    position = first_edge_after(edges, first, end, time)
    if position > first and edges[position - 1] == time:
        for index in range(position, end):
            edges[index - 1] = edges[index]
        schedule.timeline_end[timeline] = end - 1
    else:
        for index in range(end, position, -1):
            edges[index] = edges[index - 1]
        edges[position] = time
        schedule.timeline_end[timeline] = end + 1


@kernel
def toggle_steps(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, first: int, last: int) -> None:
    """Mark the time of the steps from `first` up to `last` as busy if it is free, or as free if it is busy.

    Either way, each run of layers that touch on one device toggles the edges at its start and its end. For example,
    toggling 5 and 8 turns the timeline [2, 5] into [2, 8], and back again.
    """
    step = first
    while step < last:
        layer = schedule.order[step]
        device = arrays.device[schedule.option[layer]]
        start = schedule.start[layer]
        end = end_of(arrays, schedule, layer)
        step += 1
        while step < last:
            layer = schedule.order[step]
            if arrays.device[schedule.option[layer]] != device or schedule.start[layer] != end:
                break
            end = end_of(arrays, schedule, layer)
            step += 1
        if start < end:
            timeline = arrays.period_class[job] * arrays.num_devices + device
            _toggle_edge(schedule, timeline, end)
            _toggle_edge(schedule, timeline, start)


@kernel
def remove_steps(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, cut: int) -> None:
    """Remove a job's placed steps from `cut` on, and free their time."""
    toggle_steps(arrays, schedule, job, cut, schedule.next_step[job])
    schedule.next_step[job] = cut


@kernel
def insert_steps(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, last: int) -> None:
    """Place a job's steps up to `last`, with the options and starts that the schedule already holds for them."""
    first = schedule.next_step[job]
    end_bound = schedule.end_bound[first - 1] if first > arrays.first_layer[job] else 0
    for step in range(first, last):
        layer = schedule.order[step]
        # An option's `tail` is the least time from its end to its job's end.
        end_bound = max(end_bound, end_of(arrays, schedule, layer) + arrays.tail[schedule.option[layer]])
        schedule.end_bound[step] = end_bound
    toggle_steps(arrays, schedule, job, first, last)
    schedule.next_step[job] = last


@kernel
def copy_steps(arrays: ScheduleArrays, source: WorkingSchedule, target: WorkingSchedule, job: int, first: int) -> None:
    """Copy a job from its step `first` on. The target's timelines are left as they are."""
    for step in range(first, arrays.first_layer[job + 1]):
        layer = source.order[step]
        target.order[step] = layer
        target.end_bound[step] = source.end_bound[step]
        target.option[layer] = source.option[layer]
        target.start[layer] = source.start[layer]
    target.next_step[job] = source.next_step[job]
    target.phase[job] = source.phase[job]
    target.home[job] = source.home[job]
    target.watt_price[job] = source.watt_price[job]
    for column in range(arrays.num_devices + 1):
        target.price[job, column] = source.price[job, column]
