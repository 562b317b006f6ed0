"""The time limit of a training or pruning run, and its progress callback."""

import math
import time
from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""A callback that takes what is being done, and the fraction of the job that is over, if that is known."""


def silent(_doing: str, _share: float | None) -> None:
    """Ignore progress. This is the default callback."""
    pass


class Clock:
    """A stopwatch with a time limit, `seconds`. It starts when it is made, with `spent` seconds already on it.

    `now` may be another measure than wall time, such as `time.process_time`.
    """

    def __init__(self, now: Callable[[], float] = time.monotonic, spent: float = 0.0) -> None:
        self.now = now
        self.seconds = math.inf
        self._start = now() - spent

    def allow(self, minutes: float | None) -> None:
        """Set the time limit. None means no limit."""
        self.seconds = math.inf if minutes is None else 60 * minutes

    def carry_over(self, seconds: float) -> None:
        """Count the time of an earlier run, which this one resumes."""
        self._start -= seconds

    @property
    def spent(self) -> float:
        """The seconds used so far, including those carried over."""
        return self.now() - self._start

    @property
    def left(self) -> float:
        """The seconds until the limit: infinite if there is none, and negative once it has passed."""
        return self.seconds - self.spent
