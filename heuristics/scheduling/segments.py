"""Where a working schedule's segments begin and end, and how many each device holds.

A segment is a run of consecutive layers that a device executes as one block. Its first layer has the role OPENS,
and the others have the role CONTINUES. Jobs of one task that use the same segment count it once.

A job's placed layers are those before `schedule.next_step[job]`. A device that `occupies` others keeps them busy as
well, and its segments also count against their caps.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.state import WorkingSchedule
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, UNLIMITED, ScheduleArrays
from layerplan.instances.scheduling.windows import occupied_by


class SegmentCounts(NamedTuple):
    """The numbers of distinct segments in a schedule, to compare with each device's `max_segments`."""

    by_task: Ints
    """[task, device]: the task's segments on the device, and on those that occupy it."""
    by_device: Ints
    """By device: the sum over all tasks."""


def new_counts(arrays: ScheduleArrays) -> SegmentCounts:
    """Return the counts of an empty schedule."""
    by_task = np.zeros((arrays.num_tasks, arrays.num_devices), np.int64)
    return SegmentCounts(by_task, np.zeros(arrays.num_devices, np.int64))


@kernel
def segment_start(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> int:
    """Return the first layer of a placed layer's segment.

    A workload with segments has its layers placed in the order of its file, so a segment's indices are consecutive.
    """
    while arrays.role[schedule.option[layer]] == CONTINUES:
        layer -= 1
    return layer


@kernel
def segment_end(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> int:
    """Return the layer after the last one placed so far in a placed layer's segment."""
    end = layer + 1
    while end < schedule.next_step[arrays.job[layer]] and arrays.role[schedule.option[end]] == CONTINUES:
        end += 1
    return end


@kernel
def _is_shared(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> bool:
    """Return whether the segment that `layer` opens is already counted for another job of the same task.

    Of jobs with identical segments, the first one counts. A segment that ends at its job's last placed layer may still
    grow, so it is also shared with any longer one that starts at the same layer on the same device.
    """
    job = arrays.job[layer]
    task = arrays.task[job]
    end = segment_end(arrays, schedule, layer)
    may_grow = end == schedule.next_step[job] < arrays.first_layer[job + 1]
    for other in range(arrays.first_job[task], arrays.first_job[task + 1]):
        # Each job has its own copy of the task's layers, so the other job's copy of a layer is `offset` further on.
        offset = arrays.first_layer[other] - arrays.first_layer[job]
        same_layer = layer + offset
        if other != job and same_layer < schedule.next_step[other]:
            other_option = schedule.option[same_layer]
            if arrays.role[other_option] != OPENS:
                continue
            other_end = segment_end(arrays, schedule, same_layer) - offset
            covers = (other_end == end and other < job) or (may_grow and other_end > end)
            if covers and arrays.device[other_option] == arrays.device[schedule.option[layer]]:
                return True
    return False


@kernel
def recount(arrays: ScheduleArrays, schedule: WorkingSchedule, counts: SegmentCounts, task: int) -> bool:
    """Count a task's segments again, and return whether all devices are within their caps."""
    for device in range(arrays.num_devices):
        counts.by_device[device] -= counts.by_task[task, device]
        counts.by_task[task, device] = 0
    for job in range(arrays.first_job[task], arrays.first_job[task + 1]):
        for layer in range(arrays.first_layer[job], schedule.next_step[job]):
            option = schedule.option[layer]
            if arrays.role[option] == OPENS and not _is_shared(arrays, schedule, layer):
                for device in occupied_by(arrays, arrays.device[option]):
                    counts.by_task[task, device] += 1
    within_caps = True
    for device in range(arrays.num_devices):
        counts.by_device[device] += counts.by_task[task, device]
        if exceeds_cap(arrays, counts, device):
            within_caps = False
    return within_caps


@kernel
def exceeds_cap(arrays: ScheduleArrays, counts: SegmentCounts, device: int) -> bool:
    """Return whether a device holds more segments than its `max_segments`."""
    return bool(arrays.max_segments[device] != UNLIMITED and counts.by_device[device] > arrays.max_segments[device])


@kernel
def segments_left(arrays: ScheduleArrays, counts: SegmentCounts, job: int, device: int) -> int:
    """Return how many more segments a job may open on a device.

    This is an upper bound: it assumes that the job reuses every segment that its task's other jobs have there.
    """
    task = arrays.task[job]
    if arrays.max_segments[device] == UNLIMITED:
        return arrays.num_layers
    left: int = arrays.max_segments[device] - counts.by_device[device]
    if arrays.first_job[task + 1] - arrays.first_job[task] > 1:
        left += counts.by_task[task, device]
    return left
