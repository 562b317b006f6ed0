"""Infeasibility certificates from segments: consecutive layers that a device launches as one engine."""

from collections.abc import Iterator

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.formulations.scheduling.certificates.choices import LayerChoices, task_names
from layerplan.instances.scheduling.arrays import CONTINUES, UNLIMITED, layer_of_edge, layers_of, predecessors_of
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.time_text import time_text


def late_through_segments(compiled: CompiledWorkload) -> str | None:
    """Say why some task is late even alone, because data enters a segment only at its start and leaves at its end.

    Only the segments that every schedule has are considered.
    """
    arrays = compiled.relaxed
    first = compiled.relaxed.first_option[:-1]
    # A layer is tied to the one before it in the file if both can run only on the same device with segments.
    tied = np.logical_and.reduceat(arrays.role == CONTINUES, first)
    if not tied.any():
        return None
    segment = (~tied).cumsum() - 1  # by layer: its segment's number, where a layer with no ties is a segment too
    # By edge: its two layers, whether it leaves or enters a segment midway, and whether it does so between two
    # segments of one job.
    predecessor = arrays.predecessor
    waiting = layer_of_edge(arrays)
    is_inside = tied[predecessor + 1] | tied[waiting]
    crossing = is_inside & (segment[predecessor] != segment[waiting]) & (arrays.job[predecessor] == arrays.job[waiting])
    time = np.bincount(segment, np.minimum.reduceat(arrays.duration, first)).tolist()  # by segment, at least
    for job in np.unique(arrays.job[waiting[crossing]]).tolist():
        ends: dict[int, float] = {}  # by segment: its earliest end
        for layer in layers_of(arrays, job):
            current = int(segment[layer])
            inputs = [
                ends.get(other, 0.0) for other in segment[predecessors_of(arrays, layer)].tolist() if other != current
            ]
            ends[current] = max(ends.get(current, 0.0), max(inputs, default=0.0) + time[current])
        need = max(ends.values())
        if need * (1 - 1e-12) > arrays.deadline[job]:
            edge = np.flatnonzero(crossing & (arrays.job[waiting] == job))[0]
            return _cause(compiled, job, need, int(predecessor[edge]), int(waiting[edge]), segment)
    return None


def _cause(compiled: CompiledWorkload, job: int, need: float, producer: int, consumer: int, segment: np.ndarray) -> str:
    """Word the certificate for an edge, from `producer` to `consumer`, that enters or leaves a segment midway."""
    is_output = segment[producer + 1] == segment[producer]
    members = np.flatnonzero(segment == segment[producer if is_output else consumer])
    first_layer, last_layer = (compiled.layer(layer) for layer in members[[0, -1]])
    device = next(iter(first_layer.time))
    rule = "its outputs leave only when it ends" if is_output else "it starts only when all its inputs are there"
    timing = compiled.tasks[compiled.arrays.task[job]][1]
    unit = compiled.workload.unit
    response = compiled.time(int(need)) + float(timing.wait)
    deadline = float(timing.deadline)
    return (
        f"{compiled.label(consumer)} reads {quoted(compiled.layer(producer).name)}, but the layers from "
        f"{quoted(first_layer.name)} to {quoted(last_layer.name)} are one segment on {quoted(device)}, and "
        f"{rule}. So the task needs at least {time_text(response, deadline)} {unit}, and its "
        f"deadline is {time_text(deadline, response)} {unit}. Lengthen the deadline, or end the segment there by "
        "listing a layer of another device between its layers."
    )


def too_many_segments(compiled: CompiledWorkload, choices: LayerChoices) -> Iterator[str]:
    """Describe each device whose `max_segments` is too low for the layers that can run nowhere else.

    Take a run of consecutive layers that could all go on the device. If one of them must, the run needs a segment.
    """
    arrays = compiled.relaxed
    # A task's jobs can share their segments, so only its first job is counted.
    in_first_job = arrays.first_job[arrays.task[arrays.job]] == arrays.job
    for device in np.flatnonzero(arrays.max_segments != UNLIMITED).tolist():
        forced = np.flatnonzero((choices.devices == 1 << device) & in_first_job)
        # A new run begins at each job, and at each layer that the device cannot take.
        run = np.cumsum((choices.devices >> device & 1) == 0) + arrays.job
        count = len(np.unique(run[forced]))
        if count > arrays.max_segments[device]:
            yield (
                f"{listed(task_names(compiled, forced))} need at least {count} segments on "
                f"{quoted(compiled.workload.device_names()[device])}, which holds {arrays.max_segments[device]}. "
                "Raise its `max_segments`, or let those layers run on another device."
            )
