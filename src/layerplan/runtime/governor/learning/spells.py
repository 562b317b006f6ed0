"""How long a level stays affordable, and how long it stays out of reach. Every level learns this, in use or not."""

import math
from collections import deque

from layerplan.runtime.governor.tuning import Tuning

KEPT_OVERLOADS = 0.9
REMEMBERED_SPELLS = 8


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
        self._now = 0.0
        self._began_unseen = True
        """Whether it has fitted since the first reading, and so for an unknown time before that."""
        self._ended: deque[tuple[float, float]] = deque(maxlen=REMEMBERED_SPELLS)
        """When each of the last spells of fitting ended and how long it was, the latest first."""
        self._overloads = self._brief_overloads = 0.0

    def record(self, fits: bool, seconds: float, brief: float) -> None:
        """An overload of up to `brief` seconds is cheaper to sit out than to leave."""
        self.age += seconds
        self._now += seconds
        if not fits:
            self.fail()
            self._began_unseen = False
        elif not self.fits:
            if self._ended:
                self._overloads = KEPT_OVERLOADS * self._overloads + 1
                self._brief_overloads = KEPT_OVERLOADS * self._brief_overloads + (1.0 if self.age <= brief else 0.0)
            self.fits, self.age = True, 0.0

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
            unseen = self.tuning.prior_seconds if self._began_unseen else 0.0
            self._ended.appendleft((self._now, self.age + unseen))
            self._began_unseen = False
            self.fits, self.age = False, 0.0

    def hazard(self) -> float:
        """Failures to expect per second, as a weighted mean of the rates that earlier spells and the prior suggest.

        An earlier spell counts less the older it is, and hardly at all once the present one has outlasted it. So a run
        of short spells keeps us off a level while it goes on, and is soon disregarded when it stops.
        """
        tuning = self.tuning
        age = self.age if self.fits else 0.0
        weights = 1.0
        weighted_rates = tuning.prior_failures / (tuning.prior_seconds + age)
        recency = tuning.spell_weight
        for ended_at, length in self._ended:
            seconds = length + tuning.spell_padding
            outlasted = age / (tuning.outlasting_factor * seconds)
            forgotten = (self._now - ended_at) / tuning.history_seconds
            weight = recency / ((1 + math.pow(outlasted, 4)) * (1 + forgotten * forgotten))
            weights += weight
            weighted_rates += weight / seconds
            recency *= tuning.spell_decay
        return weighted_rates / weights

    def brief_share(self) -> float:
        """The chance that an overload will be over before leaving could pay."""
        return self._brief_overloads / (self._overloads + 1)
