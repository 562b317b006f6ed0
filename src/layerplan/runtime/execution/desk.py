"""A job's life, whatever the policy: released, given its inputs, run step by step, and then ended in one of three ways.

It finishes, is dropped, or fails. Nothing here queues without a limit.
"""

import itertools
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from time import perf_counter

from layerplan.runtime.engines import on_host
from layerplan.runtime.execution.duties import MOST_WAITING, Family, Step
from layerplan.runtime.execution.jobs import (
    Arrival,
    InputCallback,
    Job,
    JobDroppedError,
    LiveJob,
    OutputCallback,
    promise,
)
from layerplan.runtime.execution.tally import Tally
from layerplan.runtime.models.file import Tensors


class Desk:
    def __init__(self, inputs: Mapping[str, InputCallback], outputs: Mapping[str, OutputCallback]) -> None:
        self.tally, self.origin = Tally(), perf_counter()
        self.arrived = threading.Condition()
        self._inputs, self._lock = inputs, threading.Lock()
        self._unfinished: dict[str, set[LiveJob]] = defaultdict(set)
        self._arrivals: dict[str, deque[Arrival]] = defaultdict(deque)
        self._numbers: dict[str, itertools.count[int]] = defaultdict(itertools.count)
        self._outboxes = {name: queue.SimpleQueue[tuple[Job, Tensors] | None]() for name in outputs}
        self.couriers = [
            threading.Thread(target=self._deliver, args=item, name=f"the outputs callback of {item[0]}", daemon=True)
            for item in outputs.items()
        ]

    def now(self) -> float:
        return perf_counter() - self.origin

    def arrive(self, family: Family, task: str, inputs: Tensors | None) -> Future[Tensors]:
        head = family.duties[0].name
        with self.arrived:
            arrival = Arrival(task, next(self._numbers[head]), self.now(), inputs, promise())
            if len(self._arrivals[head]) < MOST_WAITING:
                self._arrivals[head].append(arrival)
                self.arrived.notify_all()
                return arrival.outputs
        self._turn_away(family, arrival, f"{MOST_WAITING} earlier jobs are waiting")
        return arrival.outputs

    def take_arrival(self, family: Family) -> Arrival | None:
        with self.arrived:
            waiting = self._arrivals[family.duties[0].name]
            return waiting.popleft() if waiting else None

    def release(self, family: Family, number: int, arrival: Arrival | None = None) -> dict[str, LiveJob]:
        """The family's jobs, by task. One that would make its task's backlog too long is dropped at once."""
        jobs: dict[str, LiveJob] = {}
        for duty in family.duties:
            release = arrival.time if arrival else duty.release + number * duty.period
            leaders = [jobs[name] for name in duty.task.after]
            if arrival and arrival.task == duty.name:
                job = LiveJob(duty, number, release, leaders, arrival.outputs, arrival.inputs)
            else:
                job = LiveJob(duty, number, release, leaders, promise())
            with self._lock:
                self._unfinished[duty.name].add(jobs.setdefault(duty.name, job))
                too_many = len(self._unfinished[duty.name]) > family.most_unfinished(duty)
            if too_many:
                self.drop(job, "earlier jobs are still running")
        return jobs

    def fetch(self, job: LiveJob) -> bool:
        """Wait for the job's leaders, and get its inputs. False if that was the end of it."""
        if any(leader.outputs.exception() for leader in job.leaders):
            self.drop(job, "a job that it follows did not finish")
        if job.outputs.done():
            return False
        network, callback = job.duty.model.network, self._inputs.get(job.duty.name)
        try:
            if job.given is not None:
                given = job.given
            elif callback:
                given = callback(job.for_callbacks())
            else:
                given = job.duty.samples[job.number % len(job.duty.samples)]
            job.tensors = network.checked_inputs(given)
        except BaseException as error:  # even SystemExit, which would silently end the thread
            self._fail(job, "inputs", error)
        return not job.outputs.done()

    def run(self, step: Step, jobs: Sequence[LiveJob], tensors: Tensors, planned_start: float | None = None) -> bool:
        start = self.now()
        try:
            step.engine.run(tensors)
        except Exception as error:
            for job in jobs:
                self._fail(job, step.layers, error)
            return False
        self.tally.ran(step, jobs[0].number, len(jobs), start, self.now(), planned_start)
        return True

    def finish(self, job: LiveJob, tensors: Tensors) -> None:
        outputs = {name: on_host(tensors[name]) for name in job.duty.model.network.file.outputs}
        end = self.now()
        if self._ends(job):
            self.tally.finished(job.duty, job.release, end)
            if (outbox := self._outboxes.get(job.duty.name)) and outbox.qsize() < MOST_WAITING:
                outbox.put((job.for_callbacks(), outputs))
            elif outbox:
                self.tally.count(job.duty.name, "undelivered")
            job.outputs.set_result(outputs)

    def drop(self, job: LiveJob, why: str) -> None:
        if self._ends(job):
            self.tally.count(job.duty.name, "dropped")
            job.outputs.set_exception(JobDroppedError(why))

    def drop_unfinished(self) -> None:
        with self._lock:
            jobs = [job for own in self._unfinished.values() for job in own]
        for job in jobs:
            self.drop(job, "the run stopped")

    def close(self, families: list[Family]) -> None:
        """Turn away the arrivals that still wait, and let the couriers end when they are through."""
        for family in families:
            while arrival := self.take_arrival(family):
                overdue = [duty for duty in family.duties if self.now() > arrival.time + duty.deadline]
                self._turn_away(Family(overdue, family.release), arrival, "the run stopped")
        for outbox in self._outboxes.values():
            outbox.put(None)

    def _turn_away(self, family: Family, arrival: Arrival, why: str) -> None:
        for duty in family.duties:
            self.tally.count(duty.name, "dropped")
        arrival.outputs.set_exception(JobDroppedError(why))

    def _fail(self, job: LiveJob, where: str, error: BaseException) -> None:
        if self._ends(job):
            self.tally.count(job.duty.name, "failed")
            self.tally.raised(job.duty.name, where, error)
            # Not `error` itself: its traceback leads back to the job, and that cycle would hold the callback's arrays.
            job.outputs.set_exception(JobDroppedError(f"{where}: {error!r}"))

    def _ends(self, job: LiveJob) -> bool:
        """True for the first caller only."""
        with self._lock:
            if job not in (unfinished := self._unfinished[job.duty.name]):
                return False
            unfinished.remove(job)
        job.tensors = {}
        return True

    def _deliver(self, task: str, callback: OutputCallback) -> None:
        while parcel := self._outboxes[task].get():
            try:
                callback(*parcel)
            except BaseException as error:
                self.tally.raised(task, "outputs", error)
