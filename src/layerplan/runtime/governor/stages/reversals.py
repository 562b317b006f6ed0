"""Stage 2, the reversal detector: it measures what a switch did to one resource, and whether that undid the last.

A switch is the governor's move from one level to another. A level's footprint is the fraction of the resource that it
takes.
"""

import math
from collections import deque
from dataclasses import dataclass

from layerplan.runtime.governor.learning.footprints import FootprintEstimator
from layerplan.runtime.governor.tuning import GovernorTuning

GROWTH_GRADES = (0.25, 0.75, 1.25)
"""Thresholds on a reversal's size over that of the change before. Its `coefficient` is how many it reaches."""
LEAST_CHANGE = 0.01
"""A smaller change of the load is never a reversal."""
OWN_CHANGE_ERRORS = 3
"""A change within this many standard errors of the expected one is all our own.

A smaller value puts more down to other programs.
"""


@dataclass(frozen=True, slots=True)
class Reversal:
    """The change of one resource's load around a switch."""

    own: float = 0.0
    """The part that the switch explains."""
    external: float = 0.0
    """The rest, which is put down to other programs."""
    coefficient: int = 0
    """How strongly our own part undid the change before: from 0, not at all, to 3, by more than that change."""


class ReversalDetector:
    """Compares the mean load in a window before each switch with that in a window after a settling delay.

    Our own part of the change also corrects the estimated footprints.
    """

    def __init__(self, footprints: FootprintEstimator, tuning: GovernorTuning) -> None:
        self.footprints = footprints
        self.tuning = tuning
        self.last = Reversal()
        """The result for the latest switch that has been measured."""
        self._window: deque[float] = deque(maxlen=tuning.window_samples)
        self._measuring_samples = tuning.settle_samples + tuning.window_samples
        self._response_samples = 1.0
        self._previous_change = 0.0  # our own part of the last change that stood out from the noise

        # The switch that is being measured.
        self._samples_left = 0  # until the window after it is full
        self._old = 0
        self._new = 0
        self._load_before = 0.0
        self._samples_before = 0
        self._disturbed = False

    def update(
        self, load: float, variance: float, jumped: bool, disturbed: bool, response_samples: float = 1.0
    ) -> bool:
        """Take a reading of the load and its variance, and return whether `last` is new.

        `jumped` says that this resource's load has jumped, and `disturbed` that any resource's has. A jump is a sudden
        change in the load of other programs. The sensor shows a switch within `response_samples`.
        """
        self._response_samples = response_samples
        measured = False
        if jumped:
            if self._samples_left and self._window and self._switch_has_shown():
                self._measure(variance)  # the readings from here on would pass others' load off as ours
                measured = True
            self._window.clear()
            self.footprints.forget_scale(self.tuning.scale_forgetting)
        self._disturbed = self._disturbed or disturbed
        self._window.append(load)
        if self._samples_left == 1:
            self._measure(variance)
            return True
        self._samples_left = max(0, self._samples_left - 1)
        return measured

    def discard_window(self) -> None:
        """Drop the recent readings, since a saturated sensor shows nothing of what a switch did."""
        self._window.clear()

    def switched(self, old: int, new: int, variance: float, calm: bool) -> bool:
        """Start to measure a switch from level `old` to `new`. `calm` says that the load had settled before it.

        Returns whether `last` is new, which it is if the previous switch was still being measured.
        """
        if not self._window:
            self._samples_left = 0
            return False
        cut_short = self._samples_left > 0
        if cut_short:
            self._measure(variance)
        self._load_before = sum(self._window) / len(self._window)
        self._samples_before = len(self._window)
        self._old = old
        self._new = new
        self._disturbed = not calm
        self._samples_left = self._measuring_samples
        self._window.clear()
        return cut_short

    def _expected_change(self) -> float:
        return self.footprints.shares[self._new] - self.footprints.shares[self._old]

    def _switch_has_shown(self) -> bool:
        """Whether the readings have followed the last switch. Until then, a jump may be that switch showing late."""
        since_switch = self._measuring_samples - self._samples_left
        expected = self._expected_change()
        change = self._window[-1] - self._load_before
        return since_switch >= self._response_samples and abs(change - expected) < abs(expected) / 2

    def _measure(self, variance: float) -> None:
        """Split the change since the switch into our own part and the rest, learn from it, and set `last`."""
        # `variances_after` is the variance of `load_after`, as a multiple of one reading's.
        if self._samples_left > 1:  # cut short, so only the last reading counts, and at half its weight
            load_after = self._window[-1]
            variances_after = 2.0
        else:
            load_after = sum(self._window) / len(self._window)
            variances_after = 1 / len(self._window)
        # The last term is for the load's own fluctuation, which a short window does not average out.
        noise = variance * (1 / self._samples_before + variances_after + 0.5)
        change = load_after - self._load_before
        expected = self._expected_change()
        leeway = max(abs(expected), OWN_CHANGE_ERRORS * math.sqrt(self.footprints.variance(self._old, self._new)))
        own = min(max(change, expected - leeway), expected + leeway)
        if self._disturbed:
            noise += self.tuning.disturbed_variance_factor * (change - expected) * (change - expected)
        # A sensor that needs longer than the window has shown only part of the switch, which would look too light.
        lateness = max(0.0, self._response_samples / self._measuring_samples - 1)
        noise += (self.tuning.late_sensor_error * lateness * expected) ** 2
        self.footprints.learn(self._old, self._new, own, noise + (change - own) ** 2, load_after)
        self.last = Reversal(own, change - own, self._coefficient(own, variance))
        self._samples_left = 0

    def _coefficient(self, change: float, variance: float) -> int:
        """Grade our own change against the one before. One that is lost in the noise is passed over."""
        if change * change < max(LEAST_CHANGE * LEAST_CHANGE, variance):
            return 0
        previous = self._previous_change
        self._previous_change = change
        if change * previous < 0:
            return sum(1 for grade in GROWTH_GRADES if abs(change) >= grade * abs(previous))
        return 0
