"""The threads that release jobs under the `priority` and `threads` policies, one for each task."""

import itertools
import queue
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.loaded_tasks import PrecedenceGroup
from layerplan.runtime.execution.mode_interval import ModeInterval, Worker

JobQueue = queue.SimpleQueue[LiveJob | None]
"""A task's released jobs, on their way to its thread. None marks the end."""


def release_workers(interval: ModeInterval, cores: set[int], on_ready: Callable[[LiveJob], None]) -> list[Worker]:
    """Return a worker for each task, which waits for each job's release, gets its inputs, and calls `on_ready(job)`.

    A precedence group is the tasks that `after` ties together. A group of several tasks gets one more worker, which
    releases the jobs of all of them.
    """

    def prepare_jobs(jobs: Iterable[LiveJob]) -> None:
        for job in jobs:
            interval.sleep_until(job.release)
            if interval.tracker.now() > job.release + job.task.drop_after:
                interval.tracker.drop(job, "a newer frame is due")
            if interval.tracker.fetch(job):
                on_ready(job)

    workers = []
    for group in interval.groups:
        head = group.tasks[0].name
        jobs_by_task = dict[str, Iterable[LiveJob]]()
        if len(group.tasks) == 1:  # the task's own thread waits for the releases, which saves waking a second one
            jobs_by_task[head] = itertools.chain.from_iterable(map(dict.values, _releases(interval, group)))
        else:
            queues = {task.name: JobQueue() for task in group.tasks}
            jobs_by_task = {name: iter(job_queue.get, None) for name, job_queue in queues.items()}
            workers.append(
                Worker(f"the clock of {head}", cores, partial(_distribute, _releases(interval, group), queues))
            )
        workers += [Worker(f"task {name}", cores, partial(prepare_jobs, jobs)) for name, jobs in jobs_by_task.items()]
    return workers


def _releases(interval: ModeInterval, group: PrecedenceGroup) -> Iterator[dict[str, LiveJob]]:
    """Yield the group's jobs by task name at each release or sporadic arrival, until the interval closes."""
    tracker = interval.tracker
    for number in itertools.count(interval.first[group]):
        arrival = None
        if group.is_sporadic:
            with tracker.arrived:
                while interval.is_open:
                    arrival = tracker.take_arrival(group)
                    if arrival:
                        break
                    tracker.arrived.wait()
            if not arrival:
                return
        elif not interval.await_release(group, number):
            return
        yield interval.release(group, number, arrival)


def _distribute(releases: Iterable[dict[str, LiveJob]], queues: dict[str, JobQueue]) -> None:
    """Put each released job into its task's queue, and mark the end of each queue after the last release."""
    for jobs in releases:
        for name, job in jobs.items():
            if not job.outputs.done():
                queues[name].put(job)
    for job_queue in queues.values():
        job_queue.put(None)
