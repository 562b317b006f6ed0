"""How late and how slowly a sensor follows the truth, learnt from its response to our own switches."""

import math

SAMPLES = 8
MOST_EVIDENCE = 8.0
"""Of one switch against a candidate, as a log likelihood: the outside world may have moved at that moment."""
KEPT_EVIDENCE = 0.97
SPEEDS = (1.0, 0.87, 0.75, 0.63, 0.52, 0.42, 0.33, 0.25, 0.17, 0.11, 0.07, 0.045, 0.025, 0.012, 0.005)
"""The slowest are those of temperatures, which take minutes to settle."""
CANDIDATES = [(0, speed) for speed in SPEEDS] + [
    (delay, speed) for delay in (1, 2, 3, 5) for speed in (0.95, 0.6, 0.35)
]
LONGEST_TIME_CONSTANT = 36.0
"""In samples. A few readings after a switch cannot tell longer ones apart."""
HALF_SMOOTHING = 4.3
"""The time constant, in samples, at which a sensor is taken to hide half of the load's ripple."""
LEAST_DRIFT = 1e-6
"""Keeps the fit defined where the reading was flat before the switch."""


class Candidate:
    """A guess at the sensor, and how well it explains the readings."""

    def __init__(self, delay: int, speed: float) -> None:
        self.delay, self.speed = delay, speed
        # To take a quick sensor for a slow one would overshoot, so the quick ones start ahead.
        self.evidence_against = 2 * (1 - speed) + (2.0 if delay else 0.0)
        self.squares = self.along = self.shown_squares = 0.0
        self.error_by_time = self.shown_by_time = 0.0
        """With the three above, the sums of products that a least-squares fit needs."""
        self.misfit = self.step_error = 0.0


class Lag:
    def __init__(self) -> None:
        self.delay = 0
        """Samples that pass before a change starts to show."""
        self.speed = self.variance = 0.0
        """The share of the remaining change that then shows in each usual interval, and our doubt about it."""
        self.time_constant = 0.0
        """The same as a number of samples."""
        self.response_samples = 0.0
        """Samples that pass until nearly all of a change shows."""
        self.smoothing = 0.0
        """From 0, for a sensor that shows the load's ripple, to 1, for one that hides all of it."""
        self.destination = 0.0
        """Where the last response was heading."""
        self.listening = self.known = False
        self._candidates = [Candidate(delay, speed) for delay, speed in CANDIDATES]
        self._start = self._step = self._step_variance = self._elapsed = 0.0
        self._drift_variance = self._time_squares = 0.0
        self._heard = 0
        self._weigh()

    def listen(self, start: float, step: float, step_variance: float, slope: float = 0.0) -> None:
        """The reading should now move from `start` by `step`. It was already changing by `slope` in each sample."""
        self._drift_variance = slope * slope + LEAST_DRIFT * LEAST_DRIFT
        self._time_squares = 0.0
        self._start, self._step, self._step_variance = start, step, step_variance
        self._heard, self._elapsed, self.listening = 0, 0.0, True
        for candidate in self._candidates:
            candidate.squares = candidate.along = candidate.shown_squares = 0.0
            candidate.error_by_time = candidate.shown_by_time = 0.0

    def hear(self, intervals: float, reading: float, noise: float) -> None:
        self._elapsed += intervals
        self._heard += 1
        self._time_squares += self._elapsed * self._elapsed
        for candidate in self._candidates:
            since = self._elapsed - candidate.delay
            shown = 1 - math.pow(1 - candidate.speed, since) if since > 0 else 0.0
            error = reading - self._start - shown * self._step
            candidate.squares += error * error
            candidate.along += error * shown
            candidate.shown_squares += shown * shown
            candidate.error_by_time += error * self._elapsed
            candidate.shown_by_time += shown * self._elapsed
        if self._heard == SAMPLES:
            self.conclude(noise)

    def conclude(self, noise: float) -> None:
        self.listening = False
        if not self._heard:
            return
        for x in self._candidates:
            self._fit(x, noise)
        fitted = min(self._candidates, key=lambda candidate: candidate.misfit)
        best = fitted.misfit
        scale = 2 * max(noise, best / self._heard)  # a response that no candidate explains counts for little
        for x in self._candidates:
            x.evidence_against = KEPT_EVIDENCE * x.evidence_against + min(MOST_EVIDENCE, (x.misfit - best) / scale)
        self.destination = self._start + self._step + fitted.step_error
        self.known = True
        self._weigh()

    def _fit(self, candidate: Candidate, noise: float) -> None:
        """Find the error that is left once the step's size and a steady drift, both in doubt, have been fitted.

        Without the drift, a slow sensor that is still catching up with others' load would pass for a quick one.
        """
        time_squares = self._time_squares + noise / self._drift_variance
        drift = candidate.error_by_time / time_squares
        along = candidate.along - drift * candidate.shown_by_time
        shown_squares = candidate.shown_squares - candidate.shown_by_time**2 / time_squares
        candidate.step_error = along / (shown_squares + noise / self._step_variance)
        candidate.misfit = candidate.squares - drift * candidate.error_by_time - along * candidate.step_error

    def _weigh(self) -> None:
        likeliest = min(self._candidates, key=lambda candidate: candidate.evidence_against)
        total = mean = square = 0.0
        for x in self._candidates:
            if x.delay == likeliest.delay:
                weight = math.exp(likeliest.evidence_against - x.evidence_against)
                total, mean, square = total + weight, mean + weight * x.speed, square + weight * x.speed * x.speed
        self.delay, self.speed = likeliest.delay, mean / total
        self.variance = max(0.0, square / total - self.speed * self.speed)
        self.time_constant = min(LONGEST_TIME_CONSTANT, (1 - self.speed) / self.speed)
        self.response_samples = 1 + self.delay + 2 * self.time_constant
        self.smoothing = self.time_constant**2 / (self.time_constant**2 + HALF_SMOOTHING**2)
