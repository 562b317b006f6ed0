"""One resource's load, followed through its sensor's lag and noise.

A Kalman filter with two states: the mean `load` at the present level, and what the sensor has `seen` of it so far.
"""

import math
from collections import deque

from layerplan.runtime.governor.learning.lag import Lag
from layerplan.runtime.governor.tuning import Tuning

LEAST_NOISE = 0.002**2
FIRST_SAMPLES = 6.0
"""The weight of the first guesses at noise and ripple."""
SLOPE_WEIGHT = 0.2
"""Of the latest change in the running mean of a reading's changes."""
INSTANT_POWER = 16
"""A sensor's speed to this power says how far it counts as instant: 0.44 at a speed of 0.95, and 0.03 at 0.8."""


class Tracker:
    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self.lag = Lag()
        self.started = False
        self.load = self.seen = 0.0
        self.variance = 0.0
        """Of `load`."""
        self.full = False
        """Whether the last reading was exactly full, where many sensors stop."""
        self.ripple = tuning.first_ripple
        """The standard deviation of the true load about its mean."""
        self.creep = 0.0
        """How far recent readings have been above those expected."""
        self.pressure = 0.0
        """The same in standard deviations."""
        self.departure = 0.0
        """How far the true load was above its mean at the last reading: the part of the surprise that is no noise."""
        self.scatter = tuning.first_noise**2 + tuning.first_ripple**2
        """The variance of a reading about the mean."""
        self._lasting = tuning.first_ripple**2  # the part of the scatter that carries over to the next sample
        self._seen_variance = self._covariance = 0.0
        self._reading = self._surprise = self._last_surprise = self._speed = self._intervals = 0.0
        self._slope = 0.0
        self._count = 0
        self._coming: deque[tuple[int, float, float]] = deque()  # our steps that a late sensor has yet to show
        self._ahead = self._ahead_variance = 0.0
        self._samples, self._unsettled = FIRST_SAMPLES, 0.0

    def compare(self, reading: float, seconds: float, usual_seconds: float) -> float:
        """Move `seconds` on. Returns how far the reading is above the one expected, in standard deviations."""
        if not self.started:
            self.started, self.load, self.seen = True, reading, reading
            self.variance = self._seen_variance = self._covariance = 100 * self.scatter
        tuning, lag = self.tuning, self.lag
        self._count += 1
        while self._coming and self._coming[0][0] < self._count:
            _, step, variance = self._coming.popleft()
            self._ahead, self._ahead_variance, self._unsettled = (
                self._ahead - step,
                self._ahead_variance - variance,
                1.0,
            )
        self._intervals = seconds / usual_seconds
        caution = tuning.speed_caution + lag.smoothing * (tuning.slow_speed_caution - tuning.speed_caution)
        kept = math.pow(1 - lag.speed, self._intervals * caution)
        speed, gap = 1 - kept, self.load - self._ahead - self.seen
        # A slow sensor shrinks the ripple that it shows, so the load behind it wanders more than the readings suggest.
        hidden = tuning.hidden_drift * lag.smoothing * lag.time_constant
        drift = min(0.3, seconds / tuning.memory_seconds) * (1 + hidden)
        self.variance += self._noise() * drift * drift
        self.seen += speed * gap
        shown_variance = max(0.0, self.variance - self._ahead_variance)
        self._seen_variance = (
            kept * (kept * self._seen_variance + 2 * speed * self._covariance)
            + speed * speed * shown_variance
            + self._unsettled * gap * gap * (lag.variance + tuning.lag_doubt * tuning.lag_doubt)
        )
        self._covariance = kept * self._covariance + speed * shown_variance
        self._unsettled *= 0.8
        self.full = reading == 1
        if self.full:
            reading = max(self.seen, 1 + tuning.hidden_overdraw * (1 - self.seen) + math.sqrt(self.scatter) / 2)
        if self._count > 1:
            self._slope += SLOPE_WEIGHT * (reading - self._reading - self._slope)
        self._reading, self._surprise, self._speed = reading, reading - self.seen, speed
        return self._surprise / math.sqrt(self._seen_variance + self.scatter)

    def absorb(self, jumped: bool, disturbed: bool) -> None:
        """Take in the reading just compared. After a jump, the past says little about the load.

        `disturbed` says that some resource has jumped, if not this one.
        """
        tuning, surprise = self.tuning, self._surprise
        self._learn_noise(jumped)
        if jumped:
            full_size = abs(surprise) / max(tuning.slowest_jump_speed, self._speed)
            size = min(full_size, 2 * abs(surprise) + tuning.largest_hidden_jump)
            self._doubt(tuning.jump_doubt * size * size)
            self.creep, self._unsettled = 0.0, 1.0
        else:
            weight = tuning.creep_weight
            self.creep += weight * (surprise * self.scatter / (self.scatter + self._seen_variance) - self.creep)
            self.pressure = self.creep / math.sqrt(self.scatter * weight / (2 - weight) + 0.6 * max(0.0, self._lasting))
            if abs(self.pressure) > tuning.creep_deviations:
                self._doubt(2 * self.creep * self.creep / max(0.05, self._speed))
                self.creep = 0.0
        total = self._seen_variance + (self.scatter if jumped else self._noise())
        seen_gain, load_gain = self._seen_variance / total, self._covariance / total
        self.seen += seen_gain * surprise
        # No single reading moves the load by more than the whole resource, however slow its sensor is taken to be.
        self.load += max(-1.0, min(1.0, load_gain * surprise))
        self.variance = max(1e-12, self.variance - load_gain * self._covariance)
        self._covariance *= 1 - seen_gain
        self._seen_variance *= 1 - seen_gain
        if self.lag.listening and (self.full or (disturbed and self.lag.known)):
            self.lag.conclude(self.scatter)
        elif self.lag.listening:
            assumed = self.lag.speed
            self.lag.hear(self._intervals, self._reading, self.scatter)
            if self.lag.speed < assumed / 2:  # what passed for a small step was the start of a slow one
                self.load = self.lag.destination

    def settled(self, step: float) -> bool:
        """Whether the load is known well enough to measure a step of ours against it."""
        at_rest = abs(self.load - self.seen) < self.tuning.settled_share * abs(step)
        return at_rest and self.variance < self._noise() and not self._coming and not self.full

    def shift(self, step: float, step_variance: float, settled: bool) -> None:
        """We have switched, which should change the load by `step`."""
        if self.lag.listening:
            self.lag.conclude(self.scatter)
        self.load += step
        self.variance += step_variance
        self._coming.append((self._count + self.lag.delay, step, step_variance))
        self._ahead += step
        self._ahead_variance += step_variance
        # Only a climb shows the sensor's lag fairly: we step down because others are moving.
        if settled and step > 2 * math.sqrt(self.scatter):
            # While a slow sensor is taken for a quick one, `seen` strays from the readings.
            leeway = math.sqrt(self.scatter)
            start = min(max(self.seen, self._reading - leeway), self._reading + leeway)
            self.lag.listen(start, self.load - self.seen, self.variance, self.tuning.slope_doubt * self._slope)

    def awaits_relief(self) -> bool:
        """Whether the sensor has clearly yet to show all of a fall in the load."""
        return self.seen - self.load > math.sqrt(self.scatter)

    def settled_reading(self) -> float:
        """The last reading, had the sensor caught up."""
        return self._reading + self.load - self.seen

    def _noise(self) -> float:
        return self.scatter + self.tuning.ripple_samples * max(0.0, self._lasting)

    def _doubt(self, variance: float) -> None:
        self.variance += variance
        self._covariance += self._speed * variance
        self._seen_variance += self._speed * self._speed * variance

    def _learn_noise(self, jumped: bool) -> None:
        """Sensor noise is new in each sample; what carries over from one to the next is the load's own ripple."""
        tuning = self.tuning
        self._samples = min(tuning.noise_samples, self._samples + 1)
        if jumped:  # one jump must not pass for noise, but a run of them is noise
            self.scatter += 3 * self.scatter / self._samples
            self._last_surprise = self.departure = 0.0
            return
        trust = self.scatter / (self.scatter + self._seen_variance)
        surprise, weight = self._surprise * math.sqrt(trust), trust / self._samples
        self.scatter = max(LEAST_NOISE, self.scatter + weight * (surprise * surprise - self.scatter))
        self._lasting += weight * (surprise * self._last_surprise - self._lasting)
        self._last_surprise = surprise
        lasting = min(self.scatter, max(0.0, self._lasting))
        fresh = self.scatter - lasting
        # A sensor that smooths cannot pass on a quick change of the load, but one that answers at once does.
        believable = tuning.believable_noise / (1 + tuning.instant_trust * math.pow(self.lag.speed, INSTANT_POWER))
        shown = lasting + fresh * fresh / (fresh + believable * believable)
        hidden = tuning.hidden_ripple * self.lag.smoothing
        self.departure = surprise * shown / self.scatter
        self.ripple = math.sqrt(shown + hidden * hidden)
