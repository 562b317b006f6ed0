"""What the policies share: a level runs in shifts, each of which serves the releases between two moments."""

import math
import select
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from layerplan.runtime.devices import pin
from layerplan.runtime.execution.desk import Desk
from layerplan.runtime.execution.duties import Family
from layerplan.runtime.execution.jobs import Arrival, LiveJob

SPIN_SECONDS = 2e-4
"""A sleeping thread wakes about this late, so the last of a wait is spent awake."""


class Worker(NamedTuple):
    name: str
    cores: Iterable[int]
    work: Callable[[], None]


class Shift:
    """Times are in seconds from the start of the run."""

    def __init__(self, desk: Desk, families: list[Family], opens: float, closes: float) -> None:
        self.desk, self.families, self.closes = desk, families, closes
        self.first = {family: family.releases_before(opens) for family in families}
        self.changed = threading.Condition()
        """Guards whatever the policy's workers share, and wakes those that wait for each other."""
        self.aborted = False
        self._closing, self._released = threading.Event(), Counter[Family]()
        self._threads: list[threading.Thread] = []

    def start(self, workers: Iterable[Worker]) -> None:
        for worker in workers:
            self._threads.append(threading.Thread(target=self._work, args=(worker,), name=worker.name, daemon=True))
            self._threads[-1].start()

    def await_release(self, family: Family, number: int) -> bool:
        """False for a release that is not this shift's."""
        at = family.release + number * family.period
        if number < self.first[family] or not self._is_before_the_close(family, number):
            return False
        self.sleep_until(at, self._closing)
        with self.changed:
            return self._is_before_the_close(family, number)

    def release(self, family: Family, number: int, arrival: Arrival | None = None) -> dict[str, LiveJob]:
        self._released[family] += 1
        return self.desk.release(family, arrival.number if arrival else number, arrival)

    def sleep_until(self, at: float, unless: threading.Event | None = None) -> None:
        if (rest := at - self.desk.now()) > SPIN_SECONDS and (unless or threading.Event()).wait(rest - SPIN_SECONDS):
            return
        while self.desk.now() < at:
            select.select([], [], [], 0)  # lets other threads have the interpreter, without giving up the core

    def close(self) -> None:
        """Hold all further releases."""
        with self.changed:
            self.closes = min(self.closes, self.desk.now())
        self._closing.set()
        with self.desk.arrived:
            self.desk.arrived.notify_all()

    def join(self, seconds: float) -> list[str]:
        """Wait for the jobs in flight. Returns the workers that are still busy."""
        until = self.desk.now() + seconds
        for thread in self._threads:
            if thread is not threading.current_thread():  # as when an input callback stops the run
                thread.join(max(0.0, until - self.desk.now()))
        return [thread.name for thread in self._threads if thread.is_alive()]

    def abort(self) -> None:
        """Give up on the jobs in flight, and count those that a stuck worker never came to."""
        self.close()
        with self.changed:
            if self.aborted:
                return
            self.aborted = True
            lost = {x: x.releases_before(self.closes) - self.first[x] - self._released[x] for x in self.families}
        self.desk.drop_unfinished()
        for family in (family for family in self.families if not family.is_sporadic):
            for duty in family.duties:
                self.desk.tally.count(duty.name, "dropped", max(0, lost[family]))
        with self.changed:
            self.changed.notify_all()

    def _is_before_the_close(self, family: Family, number: int) -> bool:
        return not self.aborted and (self.closes == math.inf or number < family.releases_before(self.closes))

    def _work(self, worker: Worker) -> None:
        try:
            pin(worker.cores)
            worker.work()
        except BaseException as error:  # others would wait for this worker for ever
            self.desk.tally.raised(None, worker.name, error)
            self.abort()


class Policy(ABC):
    """A level, loaded and ready to run."""

    @abstractmethod
    def workers(self, shift: Shift) -> list[Worker]: ...
