"""Stage 2, the reversal detector: what did a switch do to one resource, and did it undo the switch before?"""

import math
from collections import deque
from dataclasses import dataclass

from layerplan.runtime.governor.learning.footprints import Footprints
from layerplan.runtime.governor.tuning import Tuning

GROWTH_GRADES = (0.25, 0.75, 1.25)
"""A reversal earns one point for each of these that its size, over that of the change before, reaches."""
LEAST_CHANGE = 0.01


@dataclass(frozen=True, slots=True)
class Reversal:
    """The change of one resource's load around a switch."""

    own: float = 0.0
    external: float = 0.0
    coefficient: int = 0
    """From 0, no reversal, to 3, a reversal that grows."""


class ReversalDetector:
    def __init__(self, footprints: Footprints, tuning: Tuning) -> None:
        self.footprints, self.tuning = footprints, tuning
        self.last = Reversal()
        self._window: deque[float] = deque(maxlen=tuning.window_samples)
        self._waiting = 0  # samples until the window after the switch is full
        self._old = self._new = self._before_samples = 0
        self._before = self._previous_change = 0.0
        self._disturbed = False
        self._response_samples = 1.0

    def update(self, load: float, scatter: float, jumped: bool, disturbed: bool, response_samples: float = 1.0) -> bool:
        """Take a reading, whose variance is `scatter`. Returns whether `last` is new.

        `jumped` is of this resource, and `disturbed` of any. The sensor shows a switch within `response_samples`.
        """
        self._response_samples = response_samples
        compared = False
        if jumped:
            if self._waiting and self._window and self._switch_has_shown():
                compared = self._compare(scatter)  # the readings from here on would pass others' load off as ours
            self._window.clear()
            self.footprints.doubt(self.tuning.scale_drift)
        self._disturbed = self._disturbed or disturbed
        self._window.append(load)
        if self._waiting == 1:
            return self._compare(scatter)
        self._waiting = max(0, self._waiting - 1)
        return compared

    def blind(self) -> None:
        """A reading that may hide an overdraw shows nothing of what a switch did."""
        self._window.clear()

    def switched(self, old: int, new: int, scatter: float, calm: bool) -> bool:
        """Returns whether `last` is new, as it is when this switch cuts short the window of the one before."""
        if not self._window:
            self._waiting = 0
            return False
        compared = self._waiting > 0 and self._compare(scatter)
        self._before, self._before_samples = sum(self._window) / len(self._window), len(self._window)
        self._old, self._new, self._disturbed = old, new, not calm
        self._waiting = self.tuning.settle_samples + self.tuning.window_samples
        self._window.clear()
        return compared

    def _switch_has_shown(self) -> bool:
        """Whether the readings have followed the last switch. Until then, a jump may be that switch showing late."""
        since_switch = self.tuning.settle_samples + self.tuning.window_samples - self._waiting
        expected = self.footprints.shares[self._new] - self.footprints.shares[self._old]
        change = self._window[-1] - self._before
        return since_switch >= self._response_samples and abs(change - expected) < abs(expected) / 2

    def _compare(self, scatter: float) -> bool:
        footprints, old, new = self.footprints, self._old, self._new
        after = self._window[-1] if self._waiting > 1 else sum(self._window) / len(self._window)
        noise = scatter * (1 / self._before_samples + (2 if self._waiting > 1 else 1 / len(self._window)) + 0.5)
        change, expected = after - self._before, footprints.shares[new] - footprints.shares[old]
        leeway = max(abs(expected), 3 * math.sqrt(footprints.variance(old, new)))
        own = min(max(change, expected - leeway), expected + leeway)
        if self._disturbed:
            noise += self.tuning.disturbed_doubt * (change - expected) * (change - expected)
        # A sensor that needs longer than the window has shown only part of the switch, which would look too light.
        lateness = max(0.0, self._response_samples / (self.tuning.settle_samples + self.tuning.window_samples) - 1)
        noise += (self.tuning.late_doubt * lateness * expected) ** 2
        footprints.learn(old, new, own, noise + (change - own) ** 2, after)
        self.last = Reversal(own, change - own, self._coefficient(own, noise=scatter))
        self._waiting = 0
        return True

    def _coefficient(self, change: float, noise: float) -> int:
        if change * change < max(LEAST_CHANGE * LEAST_CHANGE, noise):
            return 0
        previous, self._previous_change = self._previous_change, change
        return sum(abs(change) >= grade * abs(previous) for grade in GROWTH_GRADES) if change * previous < 0 else 0
