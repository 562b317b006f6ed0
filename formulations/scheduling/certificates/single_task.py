"""Infeasibility certificates about one task, which would not fit even if it had the board to itself.

An option is one layer on one device. It is *viable* if its earliest start (its head) still meets the deadline. Options
are stored layer by layer, so `reduceat` over `first_option[:-1]` gives one value for each layer.
"""

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.formulations.scheduling.certificates.segments import late_through_segments
from layerplan.instances.scheduling.arrays import NEVER, latest_starts
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.time_text import time_text


def single_task_certificate(compiled: CompiledWorkload) -> str | None:
    """Say why some task would not fit even if it had the board to itself, if that is so."""
    return (
        _layer_without_device(compiled)
        or _layer_longer_than_period(compiled)
        or _job_past_deadline(compiled)
        or late_through_segments(compiled)
    )


def _layer_without_device(compiled: CompiledWorkload) -> str | None:
    arrays = compiled.relaxed
    is_closed = arrays.max_segments[arrays.device] == 0
    layers = np.flatnonzero(np.logical_and.reduceat(is_closed, arrays.first_option[:-1]))
    if not layers.size:
        return None
    return f"{compiled.label(layers[0])} runs only where `max_segments` is 0. Raise that, or give it another device."


def _layer_longer_than_period(compiled: CompiledWorkload) -> str | None:
    arrays = compiled.relaxed
    period = arrays.period[arrays.period_class[arrays.job]]
    durations = np.where(arrays.max_segments[arrays.device] == 0, NEVER, arrays.duration)
    quickest = np.minimum.reduceat(durations, arrays.first_option[:-1])
    too_long = np.flatnonzero(quickest > period)
    if not too_long.size:
        return None
    layer = too_long[0]
    # Ticks are capped at the horizon, so the time in the file may be the longer one.
    time = max(compiled.time(quickest[layer]), min(compiled.layer(layer).time.values()) * float(compiled.stretch))
    gap = compiled.time(period[layer])
    unit = compiled.workload.unit
    return (
        f"{compiled.label(layer)} takes at least {time_text(time, gap)} {unit}, so it would overlap its own "
        f"next job, {time_text(gap, time)} {unit} later. Split the layer, or lengthen the period."
    )


def _job_past_deadline(compiled: CompiledWorkload) -> str | None:
    arrays = compiled.relaxed
    has_viable_option = np.logical_or.reduceat(arrays.head <= latest_starts(arrays), arrays.first_option[:-1])
    all_layers_viable = np.logical_and.reduceat(has_viable_option, arrays.first_layer[:-1])
    late = np.flatnonzero((arrays.shortest > arrays.deadline) | ~all_layers_viable)
    return _describe_lateness(compiled, int(late[0])) if late.size else None


def _describe_lateness(compiled: CompiledWorkload, job: int) -> str:
    task, timing = compiled.tasks[compiled.arrays.task[job]]
    shortest = compiled.relaxed.shortest[job]
    name = quoted(task.name)
    leaders = listed(task.after)
    unit = compiled.workload.unit
    deadline = float(timing.deadline)
    if shortest >= NEVER:
        return f"{name} has a layer that, with its segment's overhead, outlasts the period. Lengthen the period."
    # The job is quick enough by itself, so the cause is a layer without a viable option.
    if shortest <= compiled.relaxed.deadline[job]:
        return f"{name} cannot end within {time_text(deadline)} {unit} of any release, as it waits for {leaders}."
    need = compiled.time(shortest) + float(timing.wait)
    waits = []
    if task.after:
        waits.append(f"its wait for {leaders}")
    if timing.wait:
        waits.append(f"up to {time_text(float(timing.wait))} until its slot")
    counting = f", counting {' and '.join(waits)}" if waits else ""
    return (
        f"{name} needs at least {time_text(need, deadline)} {unit} even with the board to itself{counting}, "
        f"and its deadline is {time_text(deadline, need)} {unit}. Lengthen the deadline, or use a lighter network."
    )
