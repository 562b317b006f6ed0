"""Mode intervals, and the interface of an execution policy.

A mode interval is the time for which a run stays at one level of its ladder. A run without a change of level has one.
A ladder is a list of levels, each with one variant for each task. A group is the tasks that `after` ties together,
whose jobs are released together.
"""

import math
import select
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from layerplan.runtime.devices import pin
from layerplan.runtime.execution.clocks import SPIN_SECONDS, CameraClock
from layerplan.runtime.execution.job_tracker import JobTracker
from layerplan.runtime.execution.jobs import Arrival, LiveJob
from layerplan.runtime.execution.loaded_tasks import PrecedenceGroup


class Worker(NamedTuple):
    """The description of a thread: its name, the cores that it is pinned to, and the function that it runs."""

    name: str
    cores: Iterable[int]
    work: Callable[[], None]


class ModeInterval:
    """The worker threads that serve one level's releases from the time `opens` to the time `closes`.

    Those two are in table time, which is the time that the schedule states. It differs from the seconds since the start
    of the run only if a camera's frames set the clock.
    """

    def __init__(self, tracker: JobTracker, groups: list[PrecedenceGroup], opens: float, closes: float) -> None:
        self.tracker = tracker
        self.groups = groups
        self.closes = closes
        self.first = {group: group.releases_before(opens) for group in groups}
        """The number of each group's first release within this interval."""
        self.changed = threading.Condition()
        """Guards whatever the policy's workers share, and wakes those that wait for each other."""
        self.aborted = False
        self.on_abort: list[Callable[[], None]] = []
        """Functions that `abort` calls, to wake the workers that wait on something other than `changed`."""
        self._closing = threading.Event()
        self._released = Counter[PrecedenceGroup]()
        """How many releases of each group this interval has made."""
        self._threads: list[threading.Thread] = []

    def start(self, workers: Iterable[Worker]) -> None:
        """Start a thread for each worker."""
        for worker in workers:
            self._threads.append(threading.Thread(target=self._work, args=(worker,), name=worker.name, daemon=True))
            self._threads[-1].start()

    @property
    def is_open(self) -> bool:
        """Whether jobs are still being released."""
        return not self._closing.is_set() and self.tracker.clock.position() < self.closes

    def await_release(self, group: PrecedenceGroup, number: int) -> bool:
        """Sleep until the group's release `number` is due. Return False if it lies outside this interval."""
        at = group.release + number * group.period
        if number < self.first[group] or not self._is_before_the_close(group, number):
            return False
        self.tracker.clock.await_frames(at, self._closing)
        self.sleep_until(self.tracker.clock.run_time(at), self._closing)
        with self.changed:
            return self._is_before_the_close(group, number)

    def release(self, group: PrecedenceGroup, number: int, arrival: Arrival | None = None) -> dict[str, LiveJob]:
        """Release the group's next jobs, and return them by task name. A missing frame gives none."""
        self._released[group] += 1
        clock = self.tracker.clock
        if isinstance(clock, CameraClock) and any(task.name == clock.task for task in group.tasks):
            arrival = clock.take_frame(number)
            if not arrival:
                for task in group.tasks:
                    self.tracker.statistics.count(task.name, "skipped")
                return {}
        return self.tracker.release(group, arrival.number if arrival else number, arrival)

    def sleep_until(self, at: float, unless: threading.Event | None = None) -> None:
        """Wait until `at` seconds after the start of the run, or until the event `unless` is set.

        The last `SPIN_SECONDS` are spent busy, since a sleeping thread wakes late.
        """
        rest = at - self.tracker.now()
        if rest > SPIN_SECONDS and (unless or threading.Event()).wait(rest - SPIN_SECONDS):
            return
        while self.tracker.now() < at:
            select.select([], [], [], 0)  # lets other threads have the interpreter, without giving up the core

    def close(self) -> None:
        """End the interval now, so that no further job is released. Jobs in flight go on."""
        with self.changed:
            self.closes = min(self.closes, self.tracker.clock.position())
        self._closing.set()
        self.tracker.clock.wake()
        with self.tracker.arrived:
            self.tracker.arrived.notify_all()

    def join(self, seconds: float) -> list[str]:
        """Wait up to `seconds` for the workers to end, and return the names of those that are still busy."""
        until = self.tracker.now() + seconds
        for thread in self._threads:
            if thread is not threading.current_thread():  # as when an input callback stops the run
                thread.join(max(0.0, until - self.tracker.now()))
        return [thread.name for thread in self._threads if thread.is_alive()]

    def abort(self) -> None:
        """Drop the jobs in flight, and count as dropped those that a stuck worker never released."""
        self.close()
        with self.changed:
            if self.aborted:
                return
            self.aborted = True
            unreleased = {
                group: group.releases_before(self.closes) - self.first[group] - self._released[group]
                for group in self.groups
            }
        self.tracker.drop_unfinished()
        for group in self.groups:
            if group.is_sporadic or unreleased[group] <= 0:
                continue
            for task in group.tasks:
                self.tracker.statistics.lost(task.name, "dropped", self.tracker.now(), unreleased[group])
        with self.changed:
            self.changed.notify_all()
        for wake in self.on_abort:
            wake()

    def _is_before_the_close(self, group: PrecedenceGroup, number: int) -> bool:
        return not self.aborted and (self.closes == math.inf or number < group.releases_before(self.closes))

    def _work(self, worker: Worker) -> None:
        try:
            pin(worker.cores)
            worker.work()
        except BaseException as error:  # others would wait for this worker for ever
            self.tracker.statistics.raised(None, worker.name, error)
            self.abort()


class ExecutionPolicy(ABC):
    """A rule that decides which step runs next, with one level's engines loaded and ready."""

    @abstractmethod
    def workers(self, interval: ModeInterval) -> list[Worker]:
        """Return the threads that serve the releases of `interval`. They end when its last job has ended."""
