"""How long a level stays affordable, and how long it stays out of reach. Every level learns this, in use or not."""

import math

from layerplan.runtime.governor.tuning import Tuning

KEPT_OVERLOADS = 0.9


class Spells:
    def __init__(self, tuning: Tuning, patience: float) -> None:
        self.tuning, self._patience = tuning, patience
        self.fits = False
        self.age = 0.0
        """Seconds since it last began or ceased to fit."""
        self.wait = 0.0
        """The age that it must reach before it is tried again."""
        self.tried = self._suspect = False
        self._age_when_taken = -1.0
        self._failures = self._fitting_seconds = self._recent_failures = self._recent_seconds = 0.0
        self._overloads = self._brief_overloads = self._hazard_at_first = 0.0

    def record(self, fits: bool, seconds: float, brief: float) -> None:
        """An overload of up to `brief` seconds is cheaper to sit out than to leave."""
        self.age += seconds
        kept, recent = 1 / (1 + seconds / self.tuning.history_seconds), 1 / (1 + seconds / self.tuning.recent_seconds)
        fitted = seconds if self.fits else 0.0
        self._failures *= kept
        self._recent_failures *= recent
        self._fitting_seconds = self._fitting_seconds * kept + fitted
        self._recent_seconds = self._recent_seconds * recent + fitted
        if not fits:
            self.fail()
        elif not self.fits:
            if self._failures:
                self._overloads = KEPT_OVERLOADS * self._overloads + 1
                self._brief_overloads = KEPT_OVERLOADS * self._brief_overloads + (1.0 if self.age <= brief else 0.0)
            self.fits, self.age, self._hazard_at_first = True, 0.0, self._long_run()

    def use(self, taken: bool) -> None:
        self.tried = self.tried or taken
        self._age_when_taken = self.age if taken and self.fits else -1.0

    def fail(self) -> None:
        if self.fits:
            # A level that fits for long unused, yet soon fails in use, is its own undoing, as by heating the board.
            # Once may be chance.
            suspect = self.age - self._age_when_taken < min(self._age_when_taken, self._patience)
            wait = min(2 * self._age_when_taken, self.tuning.longest_wait * self._patience)
            self.wait, self._suspect, self._age_when_taken = wait if suspect and self._suspect else 0.0, suspect, -1.0
            self._failures += 1
            self._recent_failures += 1
            self.fits, self.age = False, 0.0

    def hazard(self) -> float:
        """Failures to expect per second: their long-run rate, drawn towards the recent one, since they come in runs."""
        tuning = self.tuning
        recent_seconds = tuning.recent_prior / self._long_run() + self._recent_seconds
        usual = (tuning.recent_prior + self._recent_failures) / recent_seconds
        age = self.age if self.fits else 0.0
        afresh = tuning.prior_failures / (tuning.prior_seconds + age)
        if usual <= afresh:
            return usual
        # A spell that outlasts those before it suggests that times have changed.
        as_usual = math.exp(min(0.0, afresh - self._hazard_at_first) * age)
        return afresh + (usual - afresh) * as_usual / (as_usual + tuning.regime_change)

    def _long_run(self) -> float:
        return (self.tuning.prior_failures + self._failures) / (self.tuning.prior_seconds + self._fitting_seconds)

    def brief_share(self) -> float:
        """The chance that an overload will be over before leaving could pay."""
        return self._brief_overloads / (self._overloads + 1)
