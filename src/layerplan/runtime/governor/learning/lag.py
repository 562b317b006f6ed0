"""How late and how slowly a sensor follows the truth, identified from its step response to our own switches.

A sensor is modelled as a dead time and a first-order lag. A fixed grid of such models is fitted to each response by
least squares, and each model's log likelihood is accumulated over the responses.

A model's delay is its dead time in samples, and its speed is the fraction of the remaining change that it then shows in
each sample.
"""

import math
from dataclasses import dataclass

RESPONSE_SAMPLES = 8
"""The readings after a switch that make one step response.

A larger value tells slow sensors apart, but risks a disturbance.
"""
MOST_EVIDENCE = 8.0
"""The most log likelihood that one response can count against a model, since other loads may have moved meanwhile."""
KEPT_EVIDENCE = 0.97
"""The fraction of the earlier evidence that is kept at each response.

A smaller value adapts sooner to a sensor that changes.
"""
SPEEDS = (1.0, 0.87, 0.75, 0.63, 0.52, 0.42, 0.33, 0.25, 0.17, 0.11, 0.07, 0.045, 0.025, 0.012, 0.005)
"""The speeds that are tried without a delay. The slowest are those of temperatures, which take minutes to settle."""
MODELS = [(0, speed) for speed in SPEEDS] + [(delay, speed) for delay in (1, 2, 3, 5) for speed in (0.95, 0.6, 0.35)]
"""The delay and the speed of every model that is tried."""
LONGEST_TIME_CONSTANT = 36.0
"""The longest time constant that is reported, in samples. A few readings cannot tell longer ones apart."""
HALF_SMOOTHING = 4.3
"""The time constant, in samples, at which a sensor is taken to smooth away half of the load's fluctuation."""
LEAST_TREND = 1e-6
"""The least standard error of a response's trend. It keeps the fit defined where the reading was flat before."""


@dataclass(slots=True)
class SensorModel:
    """One hypothesis about the sensor's delay and speed, and how well it explains the readings."""

    delay: int
    """The samples that pass before a change starts to show."""
    speed: float
    """The fraction of the remaining change that then shows in each sample."""
    evidence_against: float
    """Its negative log likelihood, up to a constant."""

    # The sums of products over the present response that a least-squares fit needs. "Shown" is the fraction of the step
    # that the model expects to have shown by a reading, and "error" is that reading less the model's prediction.
    error_squares: float = 0.0
    error_by_shown: float = 0.0
    shown_squares: float = 0.0
    error_by_time: float = 0.0
    shown_by_time: float = 0.0

    residual: float = 0.0
    """The sum of squares that the last fit left unexplained."""
    step_error: float = 0.0
    """How much larger than expected the step was, by the last fit."""

    def clear_sums(self) -> None:
        """Start the sums for a new response."""
        self.error_squares = 0.0
        self.error_by_shown = 0.0
        self.shown_squares = 0.0
        self.error_by_time = 0.0
        self.shown_by_time = 0.0


class LagEstimator:
    """Estimates one sensor's delay and speed. Call `begin` at a switch, and `add_reading` while it is `measuring`."""

    def __init__(self) -> None:
        self.delay = 0
        """The samples that pass before a change starts to show."""
        self.speed = 0.0
        """The fraction of the remaining change that then shows in each usual interval."""
        self.variance = 0.0
        """The variance of the estimate `speed`."""
        self.time_constant = 0.0
        """The speed as a time constant, in samples."""
        self.response_samples = 0.0
        """The samples that pass until nearly all of a change shows."""
        self.smoothing = 0.0
        """How much of the load's fluctuation the sensor smooths away, from 0 to 1."""
        self.final_value = 0.0
        """The reading at which the last response would have settled."""
        self.measuring = False
        """Whether a response is being recorded."""
        self.known = False
        """Whether any response has been fitted."""
        # To take a quick sensor for a slow one would overshoot, so the first evidence is against slowness and delay.
        self._models = [SensorModel(delay, speed, 2 * (1 - speed) + (2.0 if delay else 0.0)) for delay, speed in MODELS]

        # The present response.
        self._start = 0.0
        self._step = 0.0
        self._step_variance = 0.0
        self._trend_variance = 0.0
        self._readings = 0
        self._elapsed = 0.0  # in usual intervals between samples
        self._time_squares = 0.0  # the sum of `_elapsed` squared over the readings
        self._update_estimates()

    def begin(self, start: float, step: float, step_variance: float, slope: float = 0.0) -> None:
        """Start to record a response, in which the reading should move from `start` by `step`.

        The reading was already changing by `slope` in each sample.
        """
        self.measuring = True
        self._start = start
        self._step = step
        self._step_variance = step_variance
        self._trend_variance = slope * slope + LEAST_TREND * LEAST_TREND
        self._readings = 0
        self._elapsed = 0.0
        self._time_squares = 0.0
        for model in self._models:
            model.clear_sums()

    def add_reading(self, intervals: float, reading: float, noise: float) -> None:
        """Record a reading, of variance `noise`, that came so many usual intervals after the last."""
        self._elapsed += intervals
        self._readings += 1
        self._time_squares += self._elapsed * self._elapsed
        for model in self._models:
            since = self._elapsed - model.delay
            shown = 1 - math.pow(1 - model.speed, since) if since > 0 else 0.0
            error = reading - self._start - shown * self._step
            model.error_squares += error * error
            model.error_by_shown += error * shown
            model.shown_squares += shown * shown
            model.error_by_time += error * self._elapsed
            model.shown_by_time += shown * self._elapsed
        if self._readings == RESPONSE_SAMPLES:
            self.finish(noise)

    def finish(self, noise: float) -> None:
        """End the response, fit every model to its readings, and update the estimates."""
        self.measuring = False
        if not self._readings:
            return
        for model in self._models:
            self._fit(model, noise)
        best = min(self._models, key=lambda model: model.residual)
        scale = 2 * max(noise, best.residual / self._readings)  # a response that no model explains counts for little
        for model in self._models:
            evidence = min(MOST_EVIDENCE, (model.residual - best.residual) / scale)
            model.evidence_against = KEPT_EVIDENCE * model.evidence_against + evidence
        self.final_value = self._start + self._step + best.step_error
        self.known = True
        self._update_estimates()

    def _fit(self, model: SensorModel, noise: float) -> None:
        """Fit the step's size and a steady trend by ridge regression, and find the residual.

        Without the trend, a slow sensor that is still catching up with others' load would pass for a quick one.
        """
        # The fit is error = step_error * shown + trend * time. Eliminate the trend first, and solve for step_error.
        time_squares = self._time_squares + noise / self._trend_variance
        trend = model.error_by_time / time_squares
        error_by_shown = model.error_by_shown - trend * model.shown_by_time
        shown_squares = model.shown_squares - model.shown_by_time**2 / time_squares
        model.step_error = error_by_shown / (shown_squares + noise / self._step_variance)
        model.residual = model.error_squares - trend * model.error_by_time - error_by_shown * model.step_error

    def _update_estimates(self) -> None:
        """Take the likeliest delay, and the posterior mean and variance of the speed among the models with it."""
        likeliest = min(self._models, key=lambda model: model.evidence_against)
        weights = 0.0
        speeds = 0.0
        squares = 0.0
        for model in self._models:
            if model.delay == likeliest.delay:
                weight = math.exp(likeliest.evidence_against - model.evidence_against)
                weights += weight
                speeds += weight * model.speed
                squares += weight * model.speed * model.speed
        self.delay = likeliest.delay
        self.speed = speeds / weights
        self.variance = max(0.0, squares / weights - self.speed * self.speed)
        self.time_constant = min(LONGEST_TIME_CONSTANT, (1 - self.speed) / self.speed)
        self.response_samples = 1 + self.delay + 2 * self.time_constant
        self.smoothing = self.time_constant**2 / (self.time_constant**2 + HALF_SMOOTHING**2)
