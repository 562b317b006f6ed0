"""How long a level stays affordable, and how long it stays out of reach. Every level learns this, in use or not."""

import math

from layerplan.runtime.governor.tuning import Tuning


class Spells:
    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self.fits = False
        self.age = 0.0
        """Seconds since it last began or ceased to fit."""
        self._failures = self._fitting_seconds = 0.0
        self._overloads = self._brief_overloads = 0.0

    def record(self, fits: bool, seconds: float, kept: float, brief: float) -> None:
        """`kept` is the share of the past to remember. An overload of up to `brief` seconds is cheap to sit out."""
        self.age += seconds
        self._failures *= kept
        self._fitting_seconds = self._fitting_seconds * kept + (seconds if self.fits else 0.0)
        if fits != self.fits:
            if not fits:
                self._failures += 1
            elif self._failures:
                self._overloads = 0.9 * self._overloads + 1
                self._brief_overloads = 0.9 * self._brief_overloads + (1.0 if self.age <= brief else 0.0)
            self.fits, self.age = fits, 0.0

    def hazard(self) -> float:
        """Failures to expect per second. A spell that outlasts those before it suggests that times have changed."""
        tuning = self.tuning
        usual = (tuning.prior_failures + self._failures) / (tuning.prior_seconds + self._fitting_seconds)
        age = self.age if self.fits else 0.0
        afresh = tuning.prior_failures / (tuning.prior_seconds + age)
        if usual <= afresh:
            return usual
        as_usual = math.exp((afresh - usual) * age)
        return afresh + (usual - afresh) * as_usual / (as_usual + tuning.regime_change)

    def brief_share(self) -> float:
        """The chance that an overload will be over before leaving could pay."""
        return self._brief_overloads / (self._overloads + 1)
