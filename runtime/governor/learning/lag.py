"""How late and how slowly a sensor follows the truth, learnt from its response to our own switches."""

import math

SAMPLES = 8
MOST_EVIDENCE = 8.0
"""Of one switch against a candidate, as a log likelihood: the outside world may have moved at that moment."""
KEPT_EVIDENCE = 0.97
CANDIDATES = [(0, speed) for speed in (1.0, 0.87, 0.75, 0.63, 0.52, 0.42, 0.33, 0.25, 0.17, 0.1, 0.04)] + [
    (delay, speed) for delay in (1, 2, 3, 5) for speed in (0.95, 0.6, 0.35)
]


class Candidate:
    """A guess at the sensor, and how well it explains the readings."""

    def __init__(self, delay: int, speed: float) -> None:
        self.delay, self.speed = delay, speed
        # To take a quick sensor for a slow one would overshoot, so the quick ones start ahead.
        self.evidence_against = 2 * (1 - speed) + (2.0 if delay else 0.0)
        self.squares = self.along = self.shown_squares = self.misfit = 0.0


class Lag:
    def __init__(self) -> None:
        self.delay = 0
        """Samples that pass before a change starts to show."""
        self.speed = self.variance = 0.0
        """The share of the remaining change that then shows in each usual interval, and our doubt about it."""
        self.destination = 0.0
        """Where the last response was heading."""
        self.listening = self.known = False
        self._candidates = [Candidate(delay, speed) for delay, speed in CANDIDATES]
        self._start = self._step = self._step_variance = self._elapsed = 0.0
        self._heard = 0
        self._weigh()

    def listen(self, start: float, step: float, step_variance: float) -> None:
        """The reading should now move from `start` by `step`."""
        self._start, self._step, self._step_variance = start, step, step_variance
        self._heard, self._elapsed, self.listening = 0, 0.0, True
        for candidate in self._candidates:
            candidate.squares = candidate.along = candidate.shown_squares = 0.0

    def hear(self, intervals: float, reading: float, noise: float) -> None:
        self._elapsed += intervals
        self._heard += 1
        for candidate in self._candidates:
            since = self._elapsed - candidate.delay
            shown = 1 - math.pow(1 - candidate.speed, since) if since > 0 else 0.0
            error = reading - self._start - shown * self._step
            candidate.squares += error * error
            candidate.along += error * shown
            candidate.shown_squares += shown * shown
        if self._heard == SAMPLES:
            self.conclude(noise)

    def conclude(self, noise: float) -> None:
        self.listening = False
        if not self._heard:
            return
        best = math.inf
        for x in self._candidates:  # the error that is left once the step's size, itself in doubt, has been fitted
            x.misfit = x.squares - x.along * x.along / (x.shown_squares + noise / self._step_variance)
            best = min(best, x.misfit)
        scale = 2 * max(noise, best / self._heard)  # a response that no candidate explains counts for little
        for x in self._candidates:
            x.evidence_against = KEPT_EVIDENCE * x.evidence_against + min(MOST_EVIDENCE, (x.misfit - best) / scale)
        fitted = min(self._candidates, key=lambda candidate: candidate.misfit)
        self.destination = (
            self._start + self._step + fitted.along / (fitted.shown_squares + noise / self._step_variance)
        )
        self.known = True
        self._weigh()

    def _weigh(self) -> None:
        likeliest = min(self._candidates, key=lambda candidate: candidate.evidence_against)
        total = mean = square = 0.0
        for x in self._candidates:
            if x.delay == likeliest.delay:
                weight = math.exp(likeliest.evidence_against - x.evidence_against)
                total, mean, square = total + weight, mean + weight * x.speed, square + weight * x.speed * x.speed
        self.delay, self.speed = likeliest.delay, mean / total
        self.variance = max(0.0, square / total - self.speed * self.speed)
