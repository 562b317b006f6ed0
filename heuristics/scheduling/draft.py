"""A schedule in the making, and the time that it keeps each device busy."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Floats, Ints, firsts, ints
from layerplan.instances.scheduling.arrays import ScheduleArrays, layer_of_option


class Draft(NamedTuple):
    """Each task's layers are placed in an order that respects precedence; a *step* is a position in that order.

    A *lane* is one rhythm on one device. It holds the sorted edges of its busy stretches in the first job's own time:
    start, end, start, end. Layers that touch share one stretch, so a packed device costs next to nothing to scan.
    """

    # By step.
    order: Ints
    reach: Ints
    """The earliest that the task can still end, given the steps up to this one."""
    # By layer.
    option: Ints
    start: Ints
    # By task.
    placed: Ints
    """The first step that is not placed."""
    phase: Ints
    home: Ints
    """The device of a network that is kept whole."""
    toll: Floats
    """[task, device]: what a tick of the device costs the task, as a share of a tick's delay. It makes tasks yield.

    The last column prices opening a segment, as a share of the task's shortest response.
    """
    # By lane.
    lane_first: Ints
    lane_end: Ints
    edges: Ints


def empty_draft(arrays: ScheduleArrays) -> Draft:
    tasks, layers, lanes = arrays.num_jobs, arrays.num_layers, len(arrays.period) * arrays.num_devices
    option_rhythm = arrays.period_class[arrays.job[layer_of_option(arrays)]]
    lane_first = firsts(2 * np.bincount(option_rhythm * arrays.num_devices + arrays.device, minlength=lanes))
    return Draft(
        order=ints(np.arange(layers)),
        reach=np.zeros(layers, np.int64),
        option=arrays.first_option[:-1].copy(),
        start=arrays.release[arrays.job],
        placed=arrays.first_layer[:-1].copy(),
        phase=np.zeros(tasks, np.int64),
        home=np.zeros(tasks, np.int64),
        toll=np.zeros((tasks, arrays.num_devices + 1)),
        lane_first=lane_first,
        lane_end=lane_first[:-1].copy(),
        edges=np.zeros(lane_first[-1], np.int64),
    )


@inlined
def end_of(arrays: ScheduleArrays, draft: Draft, layer: int) -> int:
    end: int = draft.start[layer] + arrays.duration[draft.option[layer]]
    return end


@inlined
def release_of(arrays: ScheduleArrays, draft: Draft, task: int) -> int:
    release: int = arrays.release[task] + draft.phase[task]
    return release


@inlined
def is_whole(arrays: ScheduleArrays, draft: Draft, task: int) -> bool:
    return bool(draft.placed[task] == arrays.first_layer[task + 1])


@inlined
def first_edge_after(edges: Ints, low: int, high: int, time: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if edges[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _toggle_edge(draft: Draft, lane: int, time: int) -> None:
    edges, first, end = draft.edges, draft.lane_first[lane], draft.lane_end[lane]
    at = first_edge_after(edges, first, end, time)
    if at > first and edges[at - 1] == time:
        for index in range(at, end):
            edges[index - 1] = edges[index]
        draft.lane_end[lane] = end - 1
    else:
        for index in range(end, at, -1):
            edges[index] = edges[index - 1]
        edges[at] = time
        draft.lane_end[lane] = end + 1


@inlined
def toggle_steps(arrays: ScheduleArrays, draft: Draft, task: int, first: int, last: int) -> None:
    """Occupy the time of these steps if it is free, or free it if it is occupied: both flip the same two edges."""
    step = first
    while step < last:
        layer = draft.order[step]
        device, start, end = arrays.device[draft.option[layer]], draft.start[layer], end_of(arrays, draft, layer)
        step += 1
        while step < last:
            layer = draft.order[step]
            if arrays.device[draft.option[layer]] != device or draft.start[layer] != end:
                break
            end = end_of(arrays, draft, layer)
            step += 1
        if start < end:
            lane = arrays.period_class[task] * arrays.num_devices + device
            _toggle_edge(draft, lane, end)
            _toggle_edge(draft, lane, start)


@inlined
def take_off(arrays: ScheduleArrays, draft: Draft, task: int, cut: int) -> None:
    toggle_steps(arrays, draft, task, cut, draft.placed[task])
    draft.placed[task] = cut


@inlined
def put_on(arrays: ScheduleArrays, draft: Draft, task: int, last: int) -> None:
    """Make the steps up to `last` count as placed, with the options and starts that the draft holds for them."""
    first = draft.placed[task]
    reach = draft.reach[first - 1] if first > arrays.first_layer[task] else 0
    for step in range(first, last):
        layer = draft.order[step]
        reach = max(reach, end_of(arrays, draft, layer) + arrays.tail[draft.option[layer]])
        draft.reach[step] = reach
    toggle_steps(arrays, draft, task, first, last)
    draft.placed[task] = last


@inlined
def copy_steps(arrays: ScheduleArrays, source: Draft, target: Draft, task: int, first: int) -> None:
    """Copy a task from its step `first` on, without its lanes."""
    for step in range(first, arrays.first_layer[task + 1]):
        layer = source.order[step]
        target.order[step], target.reach[step] = layer, source.reach[step]
        target.option[layer], target.start[layer] = source.option[layer], source.start[layer]
    target.placed[task], target.phase[task], target.home[task] = (
        source.placed[task],
        source.phase[task],
        source.home[task],
    )
    for column in range(arrays.num_devices + 1):
        target.toll[task, column] = source.toll[task, column]
