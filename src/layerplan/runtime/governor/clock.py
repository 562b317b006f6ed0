"""A monotonic clock made from the times of the caller's samples, which may pause, repeat or go back."""

import math

from layerplan.core.errors import InputError

FIRST_INTERVAL = 0.001
"""The seconds that the first sample stands for, before any interval is known."""
LONGEST_STEP = 4.0
"""The longest step, as a multiple of the usual interval, so that a pause does not count as a long spell of one load."""
AVERAGED_INTERVALS = 20
"""How many intervals the usual one is averaged over. Smaller values follow a change of the sampling rate sooner."""


class SampleClock:
    """The governor's own time, which advances by a bounded step at each sample."""

    def __init__(self) -> None:
        self.given: float | None = None
        """The caller's time of the last sample."""
        self.now = 0.0
        """The sum of all the steps."""
        self.step = FIRST_INTERVAL
        """The seconds that the last sample stands for."""
        self.usual = FIRST_INTERVAL
        """The usual interval between samples: the running mean of the steps."""
        self._intervals = 0  # how many steps `usual` is the mean of

    def advance(self, seconds: float) -> None:
        """Move on to a sample at the caller's time `seconds`. One that repeats or goes back counts as a usual step."""
        if not math.isfinite(seconds):
            raise InputError(f"seconds: {seconds} is not a time")
        passed = 0.0 if self.given is None else float(seconds) - self.given
        self.given = float(seconds)
        if passed > 0:
            self.step = max(1e-6, min(passed, LONGEST_STEP * self.usual) if self._intervals else passed)
            self._intervals = min(AVERAGED_INTERVALS, self._intervals + 1)
            self.usual += (self.step - self.usual) / self._intervals
        else:
            self.step = self.usual
        self.now += self.step
