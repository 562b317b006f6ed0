"""A Kalman filter that follows one resource's load through its sensor's lag and noise.

It has two states: the mean `load` at the present level, and the part of it that the sensor has `sensed` so far, which
follows `load` as a first-order lag. The noise is learnt from the innovations: each reading less the predicted one.

A "step" is the change of load that our own switch of level should cause, and a "jump" is a sudden change in the load of
other programs. A sensor's "speed" is the fraction of the remaining change that it shows in one sample.
"""

import math
from collections import deque

from layerplan.runtime.governor.learning.lag import LagEstimator
from layerplan.runtime.governor.tuning import GovernorTuning

LEAST_READING_VARIANCE = 0.002**2
"""No sensor is taken to be more exact than this, so that a tiny change in a flat reading is no jump."""
PRIOR_SAMPLES = 6.0
"""The samples that the first guesses at the noise count for. A larger value keeps to them for longer."""
INITIAL_VARIANCE_FACTOR = 100
"""The variance of the first estimate over that of a reading. It is large, so that the first readings decide."""
SLOPE_WEIGHT = 0.2
"""The weight of the latest change in the running mean of a reading's changes. A smaller value is smoother."""
INSTANT_POWER = 16
"""A sensor's speed to this power says how far it counts as instant: 0.44 at a speed of 0.95, and 0.03 at 0.8."""
MOST_FORGETTING = 0.3
"""The largest fraction of the filter's memory that one sample stands for.

A smaller value averages over more samples where they come seldom.
"""
TRANSIENT_DECAY = 0.8
"""How much is left after each sample of the variance that a change adds.

A larger value distrusts the sensor for longer.
"""
CORRELATED_DRIFT_SHARE = 0.6
"""The fraction of the autocovariance that adds to the drift's variance.

A larger value raises fewer alarms on a wavering load.
"""
SLOWEST_DRIFT_SPEED = 0.05
"""The least sensor speed that a drift is divided by. A larger value limits how much of the past one drift discards."""
JUMP_NOISE_GROWTH = 3
"""For learning the noise, a jump counts as an innovation whose square is (1 + this) times a reading's variance."""


class LoadTracker:
    """The Kalman filter of one resource. Call `predict` and then `correct` for each reading."""

    def __init__(self, tuning: GovernorTuning) -> None:
        self.tuning = tuning
        self.lag = LagEstimator()
        self.started = False
        """Whether there has been a reading."""
        self.load = 0.0
        """The estimated mean load, as a fraction of the resource."""
        self.sensed = 0.0
        """What the sensor would read now, without its noise."""
        self.variance = 0.0
        """The variance of the estimate `load`."""
        self.saturated = False
        """Whether the last reading was exactly full, where many sensors stop."""
        self.deviation = tuning.initial_deviation
        """The standard deviation of the true load about its mean."""
        self.drift = 0.0
        """The running mean of the innovations: how far recent readings have been above those predicted."""
        self.drift_score = 0.0
        """The drift in standard deviations."""
        self.excursion = 0.0
        """How far the true load was above its mean at the last reading: the part of the innovation that is no noise."""
        self.reading_variance = tuning.initial_noise**2 + tuning.initial_deviation**2
        """The variance of a reading about the mean."""
        self._autocovariance = tuning.initial_deviation**2  # of successive innovations
        self._sensed_variance = 0.0
        self._covariance = 0.0  # of `load` and `sensed`
        self._noise_samples = PRIOR_SAMPLES  # how many samples `reading_variance` is the mean of
        self._transient = 0.0  # 1 just after a change, while an error in the sensor's speed matters most

        # The last reading.
        self._count = 0  # its number, from 1
        self._reading = 0.0
        self._innovation = 0.0
        self._previous_innovation = 0.0
        self._intervals = 0.0  # its distance from the reading before, in usual intervals
        self._speed = 0.0  # the fraction of a change that the sensor showed in that time
        self._slope = 0.0  # the running mean of the change from one reading to the next

        # Our own steps that a delayed sensor has yet to start showing, each as the number of the last reading that
        # hides it, its size and its variance. Then the sums of those sizes and variances.
        self._pending: deque[tuple[int, float, float]] = deque()
        self._pending_step = 0.0
        self._pending_variance = 0.0

    def predict(self, reading: float, seconds: float, usual_seconds: float) -> float:
        """Move the filter `seconds` on, and return the innovation of `reading` in standard deviations."""
        if not self.started:
            self._start(reading)
        self._count += 1
        while self._pending and self._pending[0][0] < self._count:
            _, step, variance = self._pending.popleft()
            self._pending_step -= step
            self._pending_variance -= variance
            self._transient = 1.0
        self._intervals = seconds / usual_seconds
        self._propagate(seconds)
        self.saturated = reading == 1
        if self.saturated:
            # The true load is probably above 1, and the more so the further the reading has just risen.
            guess = 1 + self.tuning.saturation_overdraw * (1 - self.sensed) + math.sqrt(self.reading_variance) / 2
            reading = max(self.sensed, guess)
        if self._count > 1:
            self._slope += SLOPE_WEIGHT * (reading - self._reading - self._slope)
        self._reading = reading
        self._innovation = reading - self.sensed
        return self._innovation / math.sqrt(self._sensed_variance + self.reading_variance)

    def correct(self, jumped: bool, disturbed: bool) -> None:
        """Update the estimate with the reading that `predict` was given.

        `jumped` says that this resource's load has jumped, so that the past says little about it. `disturbed` says that
        the load of any resource has jumped.
        """
        innovation = self._innovation
        self._learn_noise(jumped)
        if jumped:
            self._allow_for_jump()
        else:
            self._follow_drift()
        total = self._sensed_variance + (self.reading_variance if jumped else self._measurement_noise())
        sensed_gain = self._sensed_variance / total
        load_gain = self._covariance / total
        self.sensed += sensed_gain * innovation
        # No single reading moves the load by more than the whole resource, however slow its sensor is taken to be.
        self.load += max(-1.0, min(1.0, load_gain * innovation))
        self.variance = max(1e-12, self.variance - load_gain * self._covariance)
        self._covariance *= 1 - sensed_gain
        self._sensed_variance *= 1 - sensed_gain
        if self.lag.measuring:
            self._learn_lag(disturbed)

    def is_settled(self, step: float) -> bool:
        """Whether the load is known well enough to measure a step of ours against it."""
        at_rest = abs(self.load - self.sensed) < self.tuning.settled_share * abs(step)
        return at_rest and self.variance < self._measurement_noise() and not self._pending and not self.saturated

    def apply_switch(self, step: float, step_variance: float, settled: bool) -> None:
        """Add to the load the `step` that our switch should cause. From a `settled` load, also measure the lag."""
        if self.lag.measuring:
            self.lag.finish(self.reading_variance)
        self.load += step
        self.variance += step_variance
        self._pending.append((self._count + self.lag.delay, step, step_variance))
        self._pending_step += step
        self._pending_variance += step_variance
        noise = math.sqrt(self.reading_variance)
        # Only a step up shows the sensor's lag fairly: we step down because the load of other programs is changing.
        if settled and step > 2 * noise:
            # While a slow sensor is taken for a quick one, `sensed` strays from the readings.
            start = min(max(self.sensed, self._reading - noise), self._reading + noise)
            self.lag.begin(start, self.load - self.sensed, self.variance, self.tuning.slope_error * self._slope)

    def sensor_is_falling(self) -> bool:
        """Whether the sensor has clearly yet to show all of a fall in the load."""
        return self.sensed - self.load > math.sqrt(self.reading_variance)

    def settled_reading(self) -> float:
        """What the last reading would have been, had the sensor caught up."""
        return self._reading + self.load - self.sensed

    def _start(self, reading: float) -> None:
        self.started = True
        self.load = reading
        self.sensed = reading
        self.variance = INITIAL_VARIANCE_FACTOR * self.reading_variance
        self._sensed_variance = self.variance
        self._covariance = self.variance

    def _propagate(self, seconds: float) -> None:
        """Do the time update: the load wanders, and the sensor closes a fraction of its gap to the load."""
        tuning = self.tuning
        lag = self.lag
        # `lag.smoothing` goes from 0 for an instant sensor to 1 for a very slow one.
        factor = tuning.speed_factor + lag.smoothing * (tuning.slow_speed_factor - tuning.speed_factor)
        kept = math.pow(1 - lag.speed, self._intervals * factor)  # the fraction of the gap that stays open
        speed = 1 - kept
        gap = self.load - self._pending_step - self.sensed
        # A slow sensor smooths what it shows, so the load behind it wanders more than the readings suggest.
        smoothed_away = tuning.slow_process_noise * lag.smoothing * lag.time_constant
        wander = min(MOST_FORGETTING, seconds / tuning.memory_seconds) * (1 + smoothed_away)
        self.variance += self._measurement_noise() * wander * wander
        self.sensed += speed * gap
        # The new `sensed` is kept * sensed + speed * load, without the pending steps. Its variance follows from that,
        # plus a term for the error in the speed.
        shown_variance = max(0.0, self.variance - self._pending_variance)
        self._sensed_variance = (
            kept * (kept * self._sensed_variance + 2 * speed * self._covariance)
            + speed * speed * shown_variance
            + self._transient * gap * gap * (lag.variance + tuning.speed_error * tuning.speed_error)
        )
        self._covariance = kept * self._covariance + speed * shown_variance
        self._transient *= TRANSIENT_DECAY
        self._speed = speed

    def _allow_for_jump(self) -> None:
        """Widen the variance by the jump's full size, of which a slow sensor has shown only the start."""
        tuning = self.tuning
        shown = abs(self._innovation)
        full_size = shown / max(tuning.slowest_jump_speed, self._speed)
        size = min(full_size, 2 * shown + tuning.largest_extrapolated_jump)
        self._add_variance(tuning.jump_variance_factor * size * size)
        self.drift = 0.0
        self._transient = 1.0

    def _follow_drift(self) -> None:
        """Keep an EWMA control chart of the innovations, and widen the variance when it passes its limit."""
        weight = self.tuning.drift_weight
        noise = self.reading_variance
        self.drift += weight * (self._innovation * noise / (noise + self._sensed_variance) - self.drift)
        drift_variance = noise * weight / (2 - weight) + CORRELATED_DRIFT_SHARE * max(0.0, self._autocovariance)
        self.drift_score = self.drift / math.sqrt(drift_variance)
        if abs(self.drift_score) > self.tuning.drift_threshold:
            self._add_variance(2 * self.drift * self.drift / max(SLOWEST_DRIFT_SPEED, self._speed))
            self.drift = 0.0

    def _learn_lag(self, disturbed: bool) -> None:
        """Add the reading to the step response that is being measured, or end a measurement that it would spoil."""
        if self.saturated or (disturbed and self.lag.known):
            self.lag.finish(self.reading_variance)
            return
        assumed_speed = self.lag.speed
        self.lag.add_reading(self._intervals, self._reading, self.reading_variance)
        if self.lag.speed < assumed_speed / 2:  # what passed for a small step was the start of a slow one
            self.load = self.lag.final_value

    def _measurement_noise(self) -> float:
        """The variance of a reading, raised because neighbouring readings are not independent."""
        return self.reading_variance + self.tuning.correlation_samples * max(0.0, self._autocovariance)

    def _add_variance(self, variance: float) -> None:
        """Add to the variance of `load`, for a change of which the sensor has shown the fraction `_speed`."""
        self.variance += variance
        self._covariance += self._speed * variance
        self._sensed_variance += self._speed * self._speed * variance

    def _learn_noise(self, jumped: bool) -> None:
        """Split the readings' variance: sensor noise is new in each sample, and what carries over is the load's own."""
        tuning = self.tuning
        self._noise_samples = min(tuning.noise_samples, self._noise_samples + 1)
        if jumped:  # one jump must not pass for noise, but a run of them is noise
            self.reading_variance += JUMP_NOISE_GROWTH * self.reading_variance / self._noise_samples
            self._previous_innovation = 0.0
            self.excursion = 0.0
            return
        variance = self.reading_variance
        # Part of an innovation is the error of our own prediction, so only the reading's share of it counts.
        reading_share = variance / (variance + self._sensed_variance)
        innovation = self._innovation * math.sqrt(reading_share)
        weight = reading_share / self._noise_samples
        self.reading_variance = max(LEAST_READING_VARIANCE, variance + weight * (innovation * innovation - variance))
        self._autocovariance += weight * (innovation * self._previous_innovation - self._autocovariance)
        self._previous_innovation = innovation
        correlated = min(self.reading_variance, max(0.0, self._autocovariance))
        white = self.reading_variance - correlated
        # A sensor that smooths cannot pass on a quick change of the load, but one that answers at once does.
        plausible = tuning.plausible_noise / (1 + tuning.instant_sensor_trust * math.pow(self.lag.speed, INSTANT_POWER))
        # White noise counts as the load's own as far as it is too large to be the sensor's.
        load_variance = correlated + white * white / (white + plausible * plausible)
        smoothed_away = tuning.smoothed_deviation * self.lag.smoothing
        self.excursion = innovation * load_variance / self.reading_variance
        self.deviation = math.sqrt(load_variance + smoothed_away * smoothed_away)
