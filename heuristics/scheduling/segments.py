"""How many segments a draft keeps on each device that caps them."""

from typing import NamedTuple

import numpy as np

from layerplan.heuristics.scheduling.draft import Draft
from layerplan.instances.compiled import inlined
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, UNLIMITED, Arrays
from layerplan.instances.vectors import Ints


class Tally(NamedTuple):
    by_source: Ints
    """[source, device]"""
    by_device: Ints


def new_tally(arrays: Arrays) -> Tally:
    return Tally(np.zeros((len(arrays.latest_phase), arrays.devices), np.int64), np.zeros(arrays.devices, np.int64))


@inlined
def segment_start(arrays: Arrays, draft: Draft, layer: int) -> int:
    """The first layer of a placed layer's segment. With segments, steps and layers are the same numbers."""
    while arrays.role[draft.option[layer]] == CONTINUES:
        layer -= 1
    return layer


@inlined
def segment_end(arrays: Arrays, draft: Draft, layer: int) -> int:
    """The layer after the last one placed so far in a placed layer's segment."""
    end = layer + 1
    while end < draft.placed[arrays.task[layer]] and arrays.role[draft.option[end]] == CONTINUES:
        end += 1
    return end


@inlined
def _is_shared(arrays: Arrays, draft: Draft, layer: int) -> bool:
    """Whether another job is counted for the segment that `layer` opens, or for what it may yet grow into."""
    task = arrays.task[layer]
    source, end = arrays.source[task], segment_end(arrays, draft, layer)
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
def recount(arrays: Arrays, draft: Draft, tally: Tally, source: int) -> bool:
    """Bring a source's count up to date, and return whether all devices are within their caps."""
    for device in range(arrays.devices):
        tally.by_device[device] -= tally.by_source[source, device]
        tally.by_source[source, device] = 0
    for job in range(arrays.first_job[source], arrays.first_job[source + 1]):
        for layer in range(arrays.first_layer[job], draft.placed[job]):
            option = draft.option[layer]
            if arrays.role[option] == OPENS and not _is_shared(arrays, draft, layer):
                tally.by_source[source, arrays.device[option]] += 1
    within = True
    for device in range(arrays.devices):
        tally.by_device[device] += tally.by_source[source, device]
        within &= arrays.max_segments[device] == UNLIMITED or tally.by_device[device] <= arrays.max_segments[device]
    return within


@inlined
def room_for(arrays: Arrays, tally: Tally, task: int, device: int) -> int:
    """How many segments the task may still open. A job is given the benefit of sharing those of its fellows."""
    source = arrays.source[task]
    if arrays.max_segments[device] == UNLIMITED:
        return len(arrays.task)
    has_fellows = arrays.first_job[source + 1] - arrays.first_job[source] > 1
    room: int = arrays.max_segments[device] - tally.by_device[device] + has_fellows * tally.by_source[source, device]
    return room
