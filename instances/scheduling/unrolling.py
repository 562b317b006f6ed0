"""A strictly periodic schedule is also a per-job one, in which every job does the same as the first."""

import numpy as np

from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload


def strictly_periodic(per_job: CompiledWorkload) -> CompiledWorkload | None:
    """The same tasks under the strictly periodic rule, in the same ticks.

    None if that is the same problem, as each task has one job, or if a period is no whole number of ticks.
    """
    has_one_job_each = per_job.arrays.num_jobs == len(per_job.tasks)
    if has_one_job_each or any(timing.period % per_job.tick for _, timing in per_job.tasks):
        return None
    goal = per_job.goal.model_copy(update={"per_job": False})
    names = frozenset(task.name for task, _ in per_job.tasks)
    return compile_workload(per_job.workload, goal, stretch=per_job.stretch, only=names, clock=per_job.clock)


def unrolled(placement: Placement, periodic: CompiledWorkload, per_job: CompiledWorkload) -> Placement:
    """Repeat a placement on `periodic` for each job of `per_job`."""
    periodic_arrays = periodic.arrays
    per_job_arrays = per_job.arrays
    # These are all by layer of `per_job`. In `periodic` each task has one job, so a task's number is also its job's.
    job = per_job_arrays.job
    task = per_job_arrays.task[per_job_arrays.job]
    same_layer = periodic_arrays.first_layer[task] + np.arange(len(job)) - per_job_arrays.first_layer[job]
    # An option is a layer on one device. Each layer takes the same position among its options as its periodic self.
    option = per_job_arrays.first_option[:-1] + (placement.option - periodic_arrays.first_option[:-1])[same_layer]
    return Placement(option, placement.start[same_layer] + per_job_arrays.release[job] - periodic_arrays.release[task])
