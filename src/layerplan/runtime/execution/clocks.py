"""The clocks that turn the times of the table, which is the schedule that a run repeats, into times of the run.

*Table time* is the time that the schedule states, counted on from one hyperperiod to the next. *Run time* is the
seconds since the start of the run. The two are equal unless a camera is the clock.
"""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from layerplan.runtime.execution.jobs import Arrival, JobDroppedError, running_future
from layerplan.runtime.execution.loaded_tasks import MOST_WAITING
from layerplan.runtime.execution.run_statistics import RunStatistics
from layerplan.runtime.models.file import Tensors

SPIN_SECONDS = 2e-4
"""The last part of a wait, which is spent busy, since a sleeping thread wakes about this late.

More makes releases more punctual, and uses more of the core.
"""
MOST_AWAITED_IN_VAIN = 2
"""After this many missing frames in a row, the camera counts as stopped, and the table waits for no frame.

Each wait delays other tasks by half a period. With only 1, the frame after a missing one could not be a little late.
"""
REMEMBERED_TICKS = 1_000
"""How many ticks are kept for workers that run behind. Earlier ones are worked out from the oldest."""
ROUNDING = 1e-6
"""The share of a period by which a table time may fall short of a tick, through rounding, and still belong to it."""


class Clock:
    """The machine's own clock, under which table time is run time."""

    task: str | None = None
    """The task whose frames the table follows, if any."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now

    def position(self) -> float:
        """Return the table time that the run has reached."""
        return self._now()

    def run_time(self, at: float) -> float:
        """Return the run time for the table time `at`. For the future, it is an estimate."""
        return at

    def await_frames(self, at: float, unless: threading.Event) -> None:
        """Wait until no frame can change `run_time(at)` any more, or until `unless` is set and `wake` is called."""

    def wake(self) -> None:
        """Make each `await_frames` look at its event."""


class _Tick(NamedTuple):
    """One release of the clock's task, in run time."""

    phase: float
    """When its frame arrived, or was expected. The table's next period counts from here."""
    known: float
    """When its frame arrived, or was given up. Nothing in that period is released before."""


class CameraClock(Clock):
    """A clock that a camera's frames set. Each release of the clock's task in the table is a *tick*.

    A frame is the next tick, and the table goes on from its arrival. If none has come half a period after it was
    expected, the tick passes without a job, and the table goes on at its last phase.
    """

    task: str

    def __init__(
        self, now: Callable[[], float], statistics: RunStatistics, task: str, first_release: float, period: float
    ) -> None:
        super().__init__(now)
        self.task = task
        self._statistics = statistics
        self._first_release = first_release
        self._period = period
        self._changed = threading.Condition()
        self._ticks = deque([_Tick(first_release - period, -math.inf)], maxlen=REMEMBERED_TICKS)
        """The last ticks that have passed. At the start, it holds a tick -1."""
        self._next = 0
        """The number of the first tick that has not passed."""
        self._missing = 0
        """How many ticks have passed since the last frame."""
        self._last_arrival = -math.inf
        self._frames: dict[int, Arrival] = {}
        """The frames that wait for a worker to release their jobs, by tick."""
        self._served = range(0)
        """The ticks whose frames get jobs. Any other frame is turned away."""

    def arrive(self, inputs: Tensors | None) -> Future[Tensors]:
        """Take a frame as the next tick, and return the future of its job's outputs.

        A frame within half a period of the last is "doubled": it is turned away, and is no tick.
        """
        outputs = running_future()
        with self._changed:
            now = max(0.0, self._pass_missing_ticks())
            if now - self._last_arrival < self._period / 2:
                self._statistics.count(self.task, "doubled")
                outputs.set_exception(JobDroppedError("it came within half a period of the frame before it"))
                return outputs
            if self._next not in self._served:
                outputs.set_exception(JobDroppedError("the run is changing its level, or has ended"))
            elif len(self._frames) >= MOST_WAITING:
                self._statistics.lost(self.task, "dropped", now)
                outputs.set_exception(JobDroppedError(f"{MOST_WAITING} earlier frames are waiting"))
            else:
                self._frames[self._next] = Arrival(self.task, self._next, now, inputs, outputs)
            self._last_arrival = now
            self._missing = 0
            self._pass(_Tick(now, now))
            self._changed.notify_all()
        return outputs

    def take_frame(self, number: int) -> Arrival | None:
        """Remove and return the frame of a tick that has passed, or None if it had none."""
        with self._changed:
            return self._frames.pop(number, None)

    def serve(self, numbers: range) -> None:
        """Keep the frames of these ticks from now on, and turn away all others, including those that wait."""
        with self._changed:
            self._served = numbers
            unserved = [self._frames.pop(number) for number in list(self._frames) if number not in numbers]
        for frame in unserved:
            frame.outputs.set_exception(JobDroppedError("the run is changing its level, or has ended"))

    def move_first_release(self, first_release: float) -> float:
        """Follow a table that releases the clock's task at another time. Return by how much table time jumps."""
        with self._changed:
            jump = first_release - self._first_release
            self._first_release = first_release
        return jump

    def position(self) -> float:
        """Return the table time that the run has reached. It stands still while a frame is overdue."""
        with self._changed:
            since_tick = self._pass_missing_ticks() - self._ticks[-1].phase
            return self._first_release + (self._next - 1) * self._period + min(since_tick, self._period)

    def run_time(self, at: float) -> float:
        """Return the run time for the table time `at`, counted from the tick before it.

        A frame that comes early releases at once all that the table has before it.
        """
        with self._changed:
            number = min(self._tick_before(at), self._next - 1)  # the tick before `at`, or the last that has passed
            remembered = max(number, self._next - len(self._ticks))  # that tick, or the oldest that is still kept
            index = remembered - self._next  # negative: -1 is the last tick that has passed
            tick = self._ticks[index]
            time = tick.phase + (at - self._first_release - remembered * self._period)
            if number < remembered:  # its own tick is forgotten
                return time
            next_known = self._ticks[index + 1].known if index < -1 else math.inf
            return min(max(time, tick.known), next_known)

    def await_frames(self, at: float, unless: threading.Event) -> None:
        """Wait until the tick before `at` has passed and `at` is about to come, or until `unless` is set."""
        with self._changed:
            while not unless.is_set():
                now = self._pass_missing_ticks()
                is_known = self._tick_before(at) < self._next
                until = self.run_time(at) - SPIN_SECONDS if is_known else self._give_up_time()
                if until <= now:
                    return
                self._changed.wait(until - now)

    def wake(self) -> None:
        """Make each `await_frames` look at its event."""
        with self._changed:
            self._changed.notify_all()

    def _tick_before(self, at: float) -> int:
        """Return the number of the last tick at or before the table time `at`."""
        return math.floor((at - self._first_release) / self._period + ROUNDING)

    def _give_up_time(self) -> float:
        """The run time at which the next tick passes if no frame comes."""
        expected = self._ticks[-1].phase + self._period
        return expected + self._period / 2 if self._missing < MOST_AWAITED_IN_VAIN else expected

    def _pass_missing_ticks(self) -> float:
        """Let the ticks pass whose frames have not come in time, and return the run time. The caller holds the lock."""
        now = self._now()
        while self._give_up_time() <= now:
            self._pass(_Tick(self._ticks[-1].phase + self._period, self._give_up_time()))
            self._missing += 1
        return now

    def _pass(self, tick: _Tick) -> None:
        self._ticks.append(tick)
        self._next += 1
