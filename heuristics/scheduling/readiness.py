"""The earliest and latest times at which precedence lets a layer run, given the layers that are already placed.

A *segment* is consecutive layers that a device launches as one block. An *option* is one layer on one device, and its
role is PLAIN if that device has no segments.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.segments import segment_end, segment_start
from layerplan.heuristics.scheduling.state import WorkingSchedule, end_of, release_of
from layerplan.instances.scheduling.arrays import NEVER, PLAIN, ScheduleArrays
from layerplan.instances.scheduling.windows import predecessors_of, transfer_delay


@kernel
def inputs_done(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> int:
    """Return when the layer's job is released and its predecessors have ended, before any transfer."""
    time = release_of(arrays, schedule, arrays.job[layer])
    for predecessor in predecessors_of(arrays, layer):
        time = max(time, end_of(arrays, schedule, predecessor))
    return time


@kernel
def output_ready(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> int:
    """Return when a placed layer's output can be read from outside its segment: at the end of the whole segment."""
    if arrays.role[schedule.option[layer]] != PLAIN:
        layer = segment_end(arrays, schedule, layer) - 1
    return end_of(arrays, schedule, layer)


@kernel
def inputs_arrive(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int, option: int) -> int:
    """Return when the layer's inputs reach this option's device, if it joins no segment that is already placed."""
    time = release_of(arrays, schedule, arrays.job[layer])
    for predecessor in predecessors_of(arrays, layer):
        transfer = transfer_delay(arrays, schedule.option[predecessor], option)
        time = max(time, output_ready(arrays, schedule, predecessor) + transfer)
    return time


@kernel
def between_jobs(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int) -> tuple[int, int]:
    """Return when this layer or its segment ends in the task's previous job, and when it starts in the next job.

    The jobs wrap around the hyperperiod. Where the other job's layer is not placed, the time is 0 or NEVER.
    """
    job = arrays.job[layer]
    first_job = arrays.first_job[arrays.task[job]]
    last_job = arrays.first_job[arrays.task[job] + 1] - 1
    offset = layer - arrays.first_layer[job]  # each job has its own copy of the task's layers
    hyperperiod = arrays.period[arrays.period_class[job]]  # a task with several jobs repeats once a hyperperiod
    previous_job = job - 1 if job > first_job else last_job
    next_job = job + 1 if job < last_job else first_job
    not_before = 0
    # A job's placed layers are those before its `next_step`.
    if arrays.first_layer[previous_job] + offset < schedule.next_step[previous_job]:
        not_before = output_ready(arrays, schedule, arrays.first_layer[previous_job] + offset)
        if job == first_job:
            not_before -= hyperperiod
    end_by = NEVER
    if arrays.first_layer[next_job] + offset < schedule.next_step[next_job]:
        end_by = schedule.start[segment_start(arrays, schedule, arrays.first_layer[next_job] + offset)]
        if job == last_job:
            end_by += hyperperiod
    return not_before, end_by
