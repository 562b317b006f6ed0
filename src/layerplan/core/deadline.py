"""The clock of a solve: how much time is left, and whether it was cancelled."""

import math
import time
from threading import Event


class Deadline:
    """A wall-clock limit, less the time that is reserved for later steps, together with a cancellation flag."""

    def __init__(self, time_limit: float | None, cancel: Event | None = None, began: float | None = None) -> None:
        """`time_limit` is in seconds, or None for no limit. It counts from `began`, a `perf_counter` time, or now."""
        self.time_limit = time_limit
        self.cancel = cancel or Event()
        self.began = time.perf_counter() if began is None else began
        self._reserved = 0.0

    @property
    def elapsed(self) -> float:
        """Seconds since the start."""
        return time.perf_counter() - self.began

    @property
    def remaining(self) -> float:
        """Seconds left before the reserved time begins. It is negative after that, and infinite without a limit."""
        return math.inf if self.time_limit is None else self.time_limit - self._reserved - self.elapsed

    @property
    def interrupted(self) -> bool:
        """Whether the time has run out, or the solve was cancelled."""
        return self.remaining <= 0 or self.cancel.is_set()

    def reserve(self, seconds: float) -> None:
        """Keep back this much more time for a later step, such as checking the answer. A negative time releases it."""
        self._reserved += seconds
