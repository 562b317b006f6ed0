"""The caller's times as a clock that only runs forward, and in which a pause is evidence of nothing."""

import math

from layerplan.core.errors import InputError

FIRST_INTERVAL = 0.001
LONGEST_STEP = 4.0
"""In usual intervals."""


class Clock:
    def __init__(self) -> None:
        self.given: float | None = None
        self.now = 0.0
        self.step = self.usual = FIRST_INTERVAL
        """The seconds that the last sample stands for, and that samples usually do."""
        self._intervals = 0

    def advance(self, seconds: float) -> None:
        """A time that repeats or goes back, as when a clock is set, counts as one usual interval."""
        if not math.isfinite(seconds):
            raise InputError(f"seconds: {seconds} is not a time")
        passed = 0.0 if self.given is None else float(seconds) - self.given
        self.given = float(seconds)
        if passed > 0:
            self.step = max(1e-6, min(passed, LONGEST_STEP * self.usual) if self._intervals else passed)
            self._intervals = min(20, self._intervals + 1)
            self.usual += (self.step - self.usual) / self._intervals
        else:
            self.step = self.usual
        self.now += self.step
