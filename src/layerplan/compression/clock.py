"""The time that a long job has, and what it tells of its progress."""

import math
import time
from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is being done, and the share of the job that is over, if that is known."""


def silent(_doing: str, _share: float | None) -> None:
    pass


class Clock:
    """Counts from its making. `now` may be another measure than wall time, such as `time.process_time`."""

    def __init__(self, now: Callable[[], float] = time.monotonic, spent: float = 0.0) -> None:
        self.now = now
        self.seconds = math.inf
        self._start = now() - spent

    def allow(self, minutes: float | None) -> None:
        self.seconds = math.inf if minutes is None else 60 * minutes

    def carry_over(self, seconds: float) -> None:
        """Count the time of an earlier run, which this one resumes."""
        self._start -= seconds

    @property
    def spent(self) -> float:
        return self.now() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.spent
