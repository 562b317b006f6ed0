"""How many segments a draft keeps on each device that caps them."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.draft import Draft
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, UNLIMITED, ScheduleArrays


class Tally(NamedTuple):
    by_source: Ints
    """[source, device]"""
    by_device: Ints


def new_tally(arrays: ScheduleArrays) -> Tally:
    return Tally(np.zeros((arrays.num_tasks, arrays.num_devices), np.int64), np.zeros(arrays.num_devices, np.int64))


@inlined
def segment_start(arrays: ScheduleArrays, draft: Draft, layer: int) -> int:
    """The first layer of a placed layer's segment. With segments, steps and layers are the same numbers."""
    while arrays.role[draft.option[layer]] == CONTINUES:
        layer -= 1
    return layer


@inlined
def segment_end(arrays: ScheduleArrays, draft: Draft, layer: int) -> int:
    """The layer after the last one placed so far in a placed layer's segment."""
    end = layer + 1
    while end < draft.placed[arrays.job[layer]] and arrays.role[draft.option[end]] == CONTINUES:
        end += 1
    return end


@inlined
def _is_shared(arrays: ScheduleArrays, draft: Draft, layer: int) -> bool:
    """Whether another job is counted for the segment that `layer` opens, or for what it may yet grow into."""
    task = arrays.job[layer]
    source, end = arrays.task[task], segment_end(arrays, draft, layer)
    growing = end == draft.placed[task] < arrays.first_layer[task + 1]
    for job in range(arrays.first_job[source], arrays.first_job[source + 1]):
        shift = arrays.first_layer[job] - arrays.first_layer[task]
        twin = layer + shift
        if job != task and twin < draft.placed[job] and arrays.role[draft.option[twin]] == OPENS:
            other_end = segment_end(arrays, draft, twin) - shift
            covers = (other_end == end and job < task) or (growing and other_end > end)
            if covers and arrays.device[draft.option[twin]] == arrays.device[draft.option[layer]]:
                return True
    return False


@inlined
def recount(arrays: ScheduleArrays, draft: Draft, tally: Tally, source: int) -> bool:
    """Bring a source's count up to date, and return whether all devices are within their caps."""
    for device in range(arrays.num_devices):
        tally.by_device[device] -= tally.by_source[source, device]
        tally.by_source[source, device] = 0
    for job in range(arrays.first_job[source], arrays.first_job[source + 1]):
        for layer in range(arrays.first_layer[job], draft.placed[job]):
            option = draft.option[layer]
            if arrays.role[option] == OPENS and not _is_shared(arrays, draft, layer):
                tally.by_source[source, arrays.device[option]] += 1
    within = True
    for device in range(arrays.num_devices):
        tally.by_device[device] += tally.by_source[source, device]
        within &= arrays.max_segments[device] == UNLIMITED or tally.by_device[device] <= arrays.max_segments[device]
    return within


@inlined
def room_for(arrays: ScheduleArrays, tally: Tally, task: int, device: int) -> int:
    """How many segments the task may still open. A job is given the benefit of sharing those of its fellows."""
    source = arrays.task[task]
    if arrays.max_segments[device] == UNLIMITED:
        return arrays.num_layers
    has_fellows = arrays.first_job[source + 1] - arrays.first_job[source] > 1
    room: int = arrays.max_segments[device] - tally.by_device[device] + has_fellows * tally.by_source[source, device]
    return room
