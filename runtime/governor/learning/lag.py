"""How slowly a sensor follows the truth, learnt from its response to our own switches."""

import math

SPEEDS = (1.0, 0.85, 0.7, 0.55, 0.42, 0.3, 0.2, 0.12, 0.06)
"""The candidates: the share of a change that shows in one usual interval."""
SAMPLES = 6
MOST_EVIDENCE = 8.0
"""Of one switch against a candidate, as a log likelihood: the outside world may have moved at that moment."""
KEPT_EVIDENCE = 0.9


class Lag:
    def __init__(self) -> None:
        self.speed = 0.0
        self.variance = 0.0
        self.listening = False
        self._evidence = [2 * (1 - speed) for speed in SPEEDS]  # to take a quick sensor for slow would overshoot
        self._readings: list[tuple[float, float]] = []
        self._start = self._step = self._step_variance = self._elapsed = 0.0
        self._weigh()

    def listen(self, start: float, step: float, step_variance: float) -> None:
        """The reading should now move from `start` by `step`."""
        self._start, self._step, self._step_variance = start, step, step_variance
        self._readings, self._elapsed, self.listening = [], 0.0, True

    def hear(self, intervals: float, reading: float, noise: float) -> None:
        self._elapsed += intervals
        self._readings.append((self._elapsed, reading - self._start))
        if len(self._readings) == SAMPLES:
            self.conclude(noise)

    def conclude(self, noise: float) -> None:
        self.listening = False
        if not self._readings:
            return
        misfits = [self._misfit(speed, noise) for speed in SPEEDS]
        best = min(misfits)
        # A response that no candidate explains counts for little.
        scale = 2 * max(noise, best / len(self._readings))
        self._evidence = [
            KEPT_EVIDENCE * old + min(MOST_EVIDENCE, (misfit - best) / scale)
            for old, misfit in zip(self._evidence, misfits, strict=True)
        ]
        self._weigh()

    def _misfit(self, speed: float, noise: float) -> float:
        """The squared error that is left once the step's size, which is itself in doubt, has been fitted."""
        squares = along = shown_squares = 0.0
        for elapsed, moved in self._readings:
            shown = 1 - math.pow(1 - speed, elapsed)
            error = moved - shown * self._step
            squares += error * error
            along += error * shown
            shown_squares += shown * shown
        return squares - along * along / (shown_squares + noise / self._step_variance)

    def _weigh(self) -> None:
        least = min(self._evidence)
        total = mean = square = 0.0
        for speed, against in zip(SPEEDS, self._evidence, strict=True):
            weight = math.exp(least - against)
            total, mean, square = total + weight, mean + weight * speed, square + weight * speed * speed
        self.speed = mean / total
        self.variance = max(0.0, square / total - self.speed * self.speed)
