"""A quick proof for branching networks: layers that must share a segment make a task miss its deadline."""

import numpy as np

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.arrays import CONTINUES, layer_of_edge, layers_of, predecessors_of
from layerplan.instances.scheduling.compiled import CompiledWorkload


def late_through_segments(compiled: CompiledWorkload) -> str | None:
    """Why some task is late even alone, once data passes only at the ends of the segments that it cannot avoid."""
    arrays, first = compiled.relaxed, compiled.relaxed.first_option[:-1]
    # A layer is tied to the one above if both can run only on the same device with segments.
    tied = np.logical_and.reduceat(arrays.role == CONTINUES, first)
    if not tied.any():
        return None
    segment = (~tied).cumsum() - 1
    before, waiting = arrays.predecessor, layer_of_edge(arrays)
    is_inside = tied[before + 1] | tied[waiting]
    crossing = is_inside & (segment[before] != segment[waiting]) & (arrays.job[before] == arrays.job[waiting])
    time = np.bincount(segment, np.minimum.reduceat(arrays.duration, first)).tolist()
    for task in np.unique(arrays.job[waiting[crossing]]).tolist():
        ends: dict[int, float] = {}
        for layer in layers_of(arrays, task):
            own = int(segment[layer])
            inputs = [
                ends.get(other, 0.0) for other in segment[predecessors_of(arrays, layer)].tolist() if other != own
            ]
            ends[own] = max(ends.get(own, 0.0), max(inputs, default=0.0) + time[own])
        need = max(ends.values())
        if need * (1 - 1e-12) > arrays.deadline[task]:
            edge = np.flatnonzero(crossing & (arrays.job[waiting] == task))[0]
            return _cause(compiled, task, need, int(before[edge]), int(waiting[edge]), segment)
    return None


def _cause(
    compiled: CompiledWorkload, task: int, need: float, producer: int, consumer: int, segment: np.ndarray
) -> str:
    is_output = segment[producer + 1] == segment[producer]
    members = np.flatnonzero(segment == segment[producer if is_output else consumer])
    opener, closer = (compiled.layer(layer) for layer in members[[0, -1]])
    rule = "its outputs leave only when it ends" if is_output else "it starts only when all its inputs are there"
    timing, unit = compiled.tasks[compiled.arrays.task[task]][1], compiled.workload.unit
    return (
        f"{compiled.label(consumer)} reads {quoted(compiled.layer(producer).name)}, but the layers from "
        f"{quoted(opener.name)} to {quoted(closer.name)} are one segment on {quoted(next(iter(opener.time)))}, and "
        f"{rule}. So the task needs at least {compiled.time(int(need)) + float(timing.wait):.10g} {unit}, and its "
        f"deadline is {float(timing.deadline):.10g} {unit}. Lengthen the deadline, or end the segment there by listing "
        "a layer of another device between its layers."
    )
