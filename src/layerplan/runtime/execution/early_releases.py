"""How far ahead of its planned release the `plan` policy may start a task that only waits for data.

Stated times have a margin, so a producer usually ends well before the release that the schedule chose for its reader.
Sleeping until then would only let the data age. The time by which a task may start early is its *lead*.

The table's order and waits stay as they are, so an earlier start makes no job later, and gives no reader older data
than planned. The schedule's ages and its tolerance, which count from the planned releases, therefore still hold.

A task's producers are the tasks that it `reads` or runs `after`. A chain is a path of tasks from a sensor to an output,
and its age is how old the sensor's data is at that output. `jobs[name][0]` is the first job of a task in the schedule.
"""

from collections.abc import Collection

import numpy as np

from layerplan.instances.scheduling.checker.chains import job_times, jobs_read
from layerplan.instances.scheduling.checker.jobs import Jobs, resolution_of
from layerplan.instances.scheduling.dispatch import count_jobs
from layerplan.runtime.levels import ScheduledWorkload


def release_leads(level: ScheduledWorkload, jobs: Jobs, fixed: Collection[str]) -> dict[str, float]:
    """Return the time, in the workload's unit, by which each task's jobs may start before their planned releases.

    A lead reaches back to when the task's planned producers may start, and is at most one period. So a job is part of
    a run only if its producers are. The tasks in `fixed` get none.
    """
    leads = dict.fromkeys(jobs, 0.0)
    gaps = {name: _gaps_to_producers(name, level, jobs) for name in _data_driven(level, jobs) if name not in fixed}
    for _ in gaps:  # each pass hands a lead on by at least one task
        for name, own in gaps.items():
            to_last_producer = min(gap + leads[producer] for producer, gap in own.items())
            leads[name] = min(max(0.0, to_last_producer), float(jobs[name][0].timing.period))
    return leads


def _data_driven(level: ScheduledWorkload, jobs: Jobs) -> list[str]:
    """Return the tasks on a chain whose release the schedule chose, and whose every job gets new data.

    The first task of a chain samples a sensor, so its data would be older if it started earlier. A task that is faster
    than all its producers would lose its even pace.
    """
    chains = level.workload.chains
    later_on_a_chain = {name for chain in chains for name in chain.path[1:]} - {chain.path[0] for chain in chains}

    def has_new_data(name: str) -> bool:
        job = jobs[name][0]
        producers = {*job.task.reads, *job.task.after} - {name}
        return any(jobs[producer][0].timing.period <= job.timing.period for producer in producers)

    # `phase_of` is set only where the schedule chose the release.
    return [name for name in jobs if name in later_on_a_chain and jobs[name][0].timing.phase_of and has_new_data(name)]


def _gaps_to_producers(name: str, level: ScheduledWorkload, jobs: Jobs) -> dict[str, float]:
    """For each producer of a task, return the least time from its job's release to that of a job which uses it."""
    first = jobs[name][0]
    own = job_times(jobs[name], level.stretch)
    numbers = np.arange(count_jobs(level.workload)[name])
    resolution = resolution_of(level.workload)
    # If job i uses the producer's job j, the lag is i * period - j * the producer's period. The least lag counts.
    lags = {
        producer: float(jobs_read(own, job_times(jobs[producer], level.stretch), numbers, resolution)[1].min())
        for producer in first.task.reads
    }
    lags |= dict.fromkeys(first.task.after, 0.0)
    return {producer: lag + first.release - jobs[producer][0].release for producer, lag in lags.items()}
