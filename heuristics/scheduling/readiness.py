"""When a layer may run, given what is already placed."""

from layerplan.core.jit.decorators import inlined
from layerplan.heuristics.scheduling.draft import Draft, end_of, release_of
from layerplan.heuristics.scheduling.segments import segment_end, segment_start
from layerplan.instances.scheduling.arrays import NEVER, PLAIN, ScheduleArrays
from layerplan.instances.scheduling.windows import predecessors_of, transfer_delay


@inlined
def inputs_done(arrays: ScheduleArrays, draft: Draft, layer: int) -> int:
    """When the layer's predecessors have ended, before any transfer."""
    time = release_of(arrays, draft, arrays.job[layer])
    for before in predecessors_of(arrays, layer):
        time = max(time, end_of(arrays, draft, before))
    return time


@inlined
def output_leaves(arrays: ScheduleArrays, draft: Draft, layer: int) -> int:
    """When a placed layer's output can be read from outside its segment: at the end of the whole segment."""
    if arrays.role[draft.option[layer]] != PLAIN:
        layer = segment_end(arrays, draft, layer) - 1
    return end_of(arrays, draft, layer)


@inlined
def inputs_arrive(arrays: ScheduleArrays, draft: Draft, layer: int, option: int) -> int:
    """When the layer could start with this option, if it joined no segment that is already placed."""
    time = release_of(arrays, draft, arrays.job[layer])
    for before in predecessors_of(arrays, layer):
        time = max(time, output_leaves(arrays, draft, before) + transfer_delay(arrays, draft.option[before], option))
    return time


@inlined
def between_jobs(arrays: ScheduleArrays, draft: Draft, layer: int) -> tuple[int, int]:
    """When this layer or its segment ends in the job before, and starts in the job after, if those are placed."""
    task = arrays.job[layer]
    first, last = arrays.first_job[arrays.task[task]], arrays.first_job[arrays.task[task] + 1] - 1
    offset, cycle = layer - arrays.first_layer[task], arrays.period[arrays.period_class[task]]
    earlier, later = task - 1 if task > first else last, task + 1 if task < last else first
    not_before, end_by = 0, NEVER
    if arrays.first_layer[earlier] + offset < draft.placed[earlier]:
        not_before = output_leaves(arrays, draft, arrays.first_layer[earlier] + offset) - cycle * (task == first)
    if arrays.first_layer[later] + offset < draft.placed[later]:
        end_by = draft.start[segment_start(arrays, draft, arrays.first_layer[later] + offset)] + cycle * (task == last)
    return not_before, end_by
