"""The life cycle of jobs, which is the same under every policy.

A job is released, gets its inputs, and runs step by step. It ends in one of four ways: it finishes, a function
ends it early with `SKIP`, it is dropped, or it fails. Every queue here is bounded.

A step is some consecutive layers of a task that run without a break. A group is the tasks that `after` ties together,
whose jobs are released together. A job's leaders are the jobs that it runs after. A sporadic job starts on request.
"""

import itertools
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from time import perf_counter

from layerplan.runtime.execution.clocks import Clock
from layerplan.runtime.execution.jobs import (
    Arrival,
    InputCallback,
    Job,
    JobDroppedError,
    JobSkippedError,
    LiveJob,
    OutputCallback,
    running_future,
)
from layerplan.runtime.execution.latest_outputs import LatestOutputs, ages
from layerplan.runtime.execution.loaded_tasks import MOST_WAITING, ExecutionStep, PrecedenceGroup
from layerplan.runtime.execution.run_statistics import RunStatistics
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.pipelines.function_thread import HungFunctionError
from layerplan.runtime.pipelines.program import CallOperation
from layerplan.runtime.pipelines.skip import SKIP


class JobTracker:
    """Moves jobs through their life cycle, records what happens to them, and keeps the run's clock.

    A policy's workers call it from their own threads. It lasts for the whole run, across changes of level.
    """

    def __init__(self, inputs: Mapping[str, InputCallback], outputs: Mapping[str, OutputCallback]) -> None:
        self.statistics = RunStatistics()
        self.origin = perf_counter()
        """The reading of `perf_counter` at which the run starts."""
        self.clock = Clock(self.now)
        self.arrived = threading.Condition()
        """Guards the queues of sporadic arrivals, and wakes the workers that wait for one."""
        self._inputs = inputs
        self._latest = LatestOutputs()
        self._lock = threading.Lock()
        self._unfinished: dict[str, set[LiveJob]] = defaultdict(set)
        self._arrivals: dict[str, deque[Arrival]] = defaultdict(deque)
        """The sporadic requests that wait to be released, by the first task of their group."""
        self._numbers: dict[str, itertools.count[int]] = defaultdict(itertools.count)
        self._output_queues = {name: queue.SimpleQueue[tuple[Job, Tensors] | None]() for name in outputs}
        self.callback_threads = [
            threading.Thread(
                target=self._deliver, args=(name, callback), name=f"the outputs callback of {name}", daemon=True
            )
            for name, callback in outputs.items()
        ]
        """One thread for each outputs callback, so that a slow callback holds up no worker."""

    def now(self) -> float:
        """Return the seconds since the start of the run."""
        return perf_counter() - self.origin

    def arrive(self, group: PrecedenceGroup, task_name: str, inputs: Tensors | None) -> Future[Tensors]:
        """Queue a request for a sporadic job, or reject it if the queue is full. Return the future of its outputs."""
        head = group.tasks[0].name
        with self.arrived:
            arrival = Arrival(task_name, next(self._numbers[head]), self.now(), inputs, running_future())
            if len(self._arrivals[head]) < MOST_WAITING:
                self._arrivals[head].append(arrival)
                self.arrived.notify_all()
                return arrival.outputs
        self._reject(group, arrival, f"{MOST_WAITING} earlier jobs are waiting")
        return arrival.outputs

    def take_arrival(self, group: PrecedenceGroup) -> Arrival | None:
        """Remove and return the group's oldest waiting request, or None if there is none."""
        with self.arrived:
            waiting = self._arrivals[group.tasks[0].name]
            return waiting.popleft() if waiting else None

    def release(self, group: PrecedenceGroup, number: int, arrival: Arrival | None = None) -> dict[str, LiveJob]:
        """Create job `number` of each task in the group, and return these jobs by task name.

        A job that would make its task's backlog too long is dropped at once.
        """
        jobs: dict[str, LiveJob] = {}
        start = arrival.time if arrival else self.clock.run_time(group.release + number * group.period)
        for task in group.tasks:
            release = start if group.is_sporadic else start + (task.release - group.release)
            leaders = [jobs[name] for name in task.spec.after]
            if arrival and arrival.task_name == task.name:
                job = LiveJob(task, number, release, leaders, arrival.outputs, arrival.inputs)
            else:
                job = LiveJob(task, number, release, leaders, running_future())
            with self._lock:
                jobs[task.name] = job
                self._unfinished[task.name].add(job)
                too_many = len(self._unfinished[task.name]) > group.most_unfinished(task)
            if too_many:
                self.drop(job, "earlier jobs are still running")
        return jobs

    def fetch(self, job: LiveJob) -> bool:
        """Wait for the jobs that this one follows, and get its inputs. Return False if the job has ended instead."""
        # `exception()` waits until that leader has ended.
        errors = [error for leader in job.leaders if (error := leader.outputs.exception())]
        if not all(isinstance(error, JobSkippedError) for error in errors):
            self.drop(job, "a job that it follows did not finish")
        elif errors:
            self._end_early(job)
        if job.has_ended:
            return False
        callback = self._inputs.get(job.task.name)
        try:
            if job.given is not None:
                given: object = job.given
            elif callback:
                self._latest.read(job)
                given = callback(job.for_callbacks())
            else:
                given = job.task.samples[job.number % len(job.task.samples)]
            if given is SKIP:
                self._end_early(job)
            else:
                job.tensors = job.task.program.checked_inputs(given)
        except BaseException as error:  # even SystemExit, which would silently end the thread
            self._fail(job, "inputs", error)
        return not job.has_ended

    def run(
        self, step: ExecutionStep, jobs: Sequence[LiveJob], tensors: Tensors, planned_start: float | None = None
    ) -> bool:
        """Run one step for a job or a batch, leaving its outputs in `tensors`. Return False if the jobs have ended."""
        first = jobs[0]  # stands for a batch. Only tasks without functions are batched, so a function has one job.
        if all(job.has_ended for job in jobs):
            return False
        start = self.now()
        for job in jobs:
            if job.reads is None:  # its first step, and no inputs callback has read for it
                self._latest.read(job)
        try:
            for operation in step.operations:
                first.calling = operation.function.name if isinstance(operation, CallOperation) else None
                if not operation.run(tensors, first.for_callbacks):
                    self._end_early(first)
                    break
        except BaseException as error:  # even SystemExit, which would silently end the thread
            where = error.function if isinstance(error, HungFunctionError) else first.calling or step.layers
            for job in jobs:
                self._fail(job, where, error)
            return False
        first.calling = None
        end = self.now()
        first.busy += end - start
        self.statistics.ran(step, first.number, len(jobs), start, end, planned_start)
        return not all(job.has_ended for job in jobs)

    def finish(self, job: LiveJob, tensors: Tensors) -> None:
        """Record a job's response time, and pass its outputs to its readers, its callback and its future."""
        outputs = job.task.program.outputs(tensors)
        end = self.now()
        if self._mark_ended(job):
            self._latest.publish(job, outputs)
            # A job that started ahead of its release has a response too: at least the time for which it ran.
            release = min(job.release, end - job.busy) if job.task.lead else job.release
            self.statistics.finished(job.task, release, end)
            for chain, age in ages(job, end):
                self.statistics.aged(chain, age)
            output_queue = self._output_queues.get(job.task.name)
            if output_queue and output_queue.qsize() < MOST_WAITING:
                output_queue.put((job.for_callbacks(), outputs))
            elif output_queue:
                self.statistics.count(job.task.name, "undelivered")
            job.outputs.set_result(outputs)

    def drop(self, job: LiveJob, why: str) -> None:
        """End a job without outputs, unless it has ended already. Its future raises `JobDroppedError(why)`."""
        if self._mark_ended(job):
            self.statistics.lost(job.task.name, "dropped", job.release)
            job.outputs.set_exception(JobDroppedError(why))

    def drop_unfinished(self) -> None:
        """Drop every job that has been released and has not ended. One that is inside a function fails."""
        with self._lock:
            jobs = [job for own in self._unfinished.values() for job in own]
        for job in jobs:
            if function := job.calling:
                self._fail(job, function, HungFunctionError(function, "had not returned when the run stopped"))
            else:
                self.drop(job, "the run stopped")

    def close(self, groups: list[PrecedenceGroup]) -> None:
        """Reject the arrivals that still wait, and let the callback threads end once their queues are empty."""
        for group in groups:
            while arrival := self.take_arrival(group):
                # A request counts as dropped only for the tasks whose deadline it has already missed.
                overdue = [task for task in group.tasks if self.now() > arrival.time + task.deadline]
                self._reject(PrecedenceGroup(overdue, group.release), arrival, "the run stopped")
        for output_queue in self._output_queues.values():
            output_queue.put(None)

    def _reject(self, group: PrecedenceGroup, arrival: Arrival, why: str) -> None:
        for task in group.tasks:
            self.statistics.lost(task.name, "dropped", self.now())
        arrival.outputs.set_exception(JobDroppedError(why))

    def _end_early(self, job: LiveJob) -> None:
        if self._mark_ended(job):
            self.statistics.count(job.task.name, "ended_early")
            job.outputs.set_exception(JobSkippedError("a function returned SKIP"))

    def _fail(self, job: LiveJob, where: str, error: BaseException) -> None:
        if self._mark_ended(job):
            self.statistics.lost(job.task.name, "failed", job.release)
            self.statistics.raised(job.task.name, where, error)
            # Not `error` itself: its traceback leads back to the job, and that cycle would hold the callback's arrays.
            job.outputs.set_exception(JobDroppedError(f"{where}: {error!r}"))

    def _mark_ended(self, job: LiveJob) -> bool:
        """Mark a job as ended. Return True to the first caller only, so that each job is counted once."""
        with self._lock:
            unfinished = self._unfinished[job.task.name]
            if job not in unfinished:
                return False
            unfinished.remove(job)
            job.has_ended = True
        job.tensors = {}
        return True

    def _deliver(self, task_name: str, callback: OutputCallback) -> None:
        while delivery := self._output_queues[task_name].get():
            try:
                callback(*delivery)
            except BaseException as error:
                self.statistics.raised(task_name, "outputs", error)
