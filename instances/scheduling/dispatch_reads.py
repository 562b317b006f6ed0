"""The dispatch table's `reads_from`, which keeps a job that starts early from reading older data than planned.

A *reader* is a task that `reads` the latest output of another task, its *producer*. A *row* is some layers of one job
on one device. Each row has one *turn* in every hyperperiod, `lap` hyperperiods after its job's own.
"""

from collections import defaultdict

import numpy as np

from layerplan.core import limits
from layerplan.instances.scheduling.checker.chains import job_times, jobs_read
from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.dispatch_rows import DispatchRow, JobKey, RowWait


def link_readers(
    rows: list[DispatchRow],
    reads_for: dict[DispatchRow, list[str]],
    jobs: Jobs,
    counts: dict[str, int],
    resolution: float,
) -> None:
    """Fill in `reads_from` with the last rows of the producers' jobs that the schedule gives each reader.

    `counts` holds the number of each task's jobs in the hyperperiod, and `reads_for` the tasks whose `reads` a row must
    wait for. All first rows of a job wait for the same jobs, since the job reads when the earliest of them starts.
    """
    readers: dict[JobKey, list[DispatchRow]] = defaultdict(list)
    for row, names in reads_for.items():
        for name in names:
            readers[name, row.job].append(row)
    last_rows = _last_rows(rows)
    times = {name: job_times(own) for name, own in jobs.items()}
    waits: dict[DispatchRow, dict[RowWait, None]] = {}
    count = 0
    for name, task_jobs in jobs.items():
        task = task_jobs[0].task
        for producer in (each for each in dict.fromkeys(task.reads) if each not in task.after):
            numbers, _ = jobs_read(times[name], times[producer], np.arange(counts[name]), resolution)
            for job, read in enumerate(numbers.tolist()):
                for row in readers[name, job]:
                    own = _waits_for_job(row, producer, read, counts[producer], last_rows)
                    waits.setdefault(row, {}).update(dict.fromkeys(own))
                    count += len(own)
                    limits.require_at_most(count, limits.WAITS, "pairs of rows that read from each other")
    for row, distinct in waits.items():
        row.reads_from = list(distinct)


def _last_rows(rows: list[DispatchRow]) -> dict[JobKey, list[DispatchRow]]:
    """The rows that must have ended for each job to have ended: those in no `waits_for` of that job.

    Every row that takes no time is among them, since no `waits_for` names it. It must be awaited itself, because the
    transfer into it may end after all the job's other rows.
    """
    awaited = {other for row in rows for other in row.waits_for if other.task == row.task}
    last_rows: dict[JobKey, list[DispatchRow]] = defaultdict(list)
    for row in rows:
        if row not in awaited:
            last_rows[row.task, row.job].append(row)
    return last_rows


def _waits_for_job(
    row: DispatchRow, producer: str, number: int, count: int, last_rows: dict[JobKey, list[DispatchRow]]
) -> list[RowWait]:
    """The row's waits for the producer's job `number`, where `count` jobs make a hyperperiod.

    A negative number is a job of an earlier hyperperiod. If the job does not run before the row, the one before it is
    taken.
    """
    hyperperiod, job = divmod(number, count)
    waits = [RowWait(last, row.lap - hyperperiod - last.lap) for last in last_rows[producer, job]]
    if all(_comes_before(row, wait) for wait in waits):
        return waits
    return _waits_for_job(row, producer, number - 1, count, last_rows)


def _comes_before(row: DispatchRow, wait: RowWait) -> bool:
    """Whether the awaited row, which runs `wait.back` hyperperiods earlier, has its turn before `row`.

    A job that is shorter than the resolution counts as ended when it starts. It must not wait for itself.
    """
    if wait.back == 0 and wait.row.takes_time:
        return wait.row.start < row.start
    return wait.back >= 0
