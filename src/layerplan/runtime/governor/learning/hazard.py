"""The hazard rate of a level: how often it stops fitting beside the load of other programs.

Since our own share of the load is known, the rate is learnt for every level, whether it is in use or not.

A level is one variant for each task. It fails when it stops fitting.
"""

import math
from collections import deque

from layerplan.runtime.governor.tuning import GovernorTuning

KEPT_OVERLOADS = 0.9
"""The fraction of the count of earlier overloads that is kept at each new one. A smaller value adapts sooner."""
REMEMBERED_INTERVALS = 8
"""How many of the last intervals of fitting the hazard is estimated from."""


class HazardEstimator:
    """Estimates one level's rate of failure from its last intervals of fitting, and keeps its exponential back-off."""

    def __init__(self, tuning: GovernorTuning, patience: float) -> None:
        self.tuning = tuning
        self.fits = False
        """Whether the level fits now."""
        self.age = 0.0
        """The seconds since it last began or ceased to fit."""
        self.backoff = 0.0
        """The seconds for which it must have fitted before it is tried again."""
        self.tried = False
        """Whether the governor has ever climbed to it."""
        self._patience = patience  # the seconds of fitting after which the governor takes a level whatever its cost
        self._failed_early = False  # whether its last failure came soon after it was taken
        self._age_when_taken = -1.0  # negative while it is not in use
        self._now = 0.0
        self._censored = True
        """Whether it has fitted since the first reading, and so for an unknown time before that."""
        self._intervals: deque[tuple[float, float]] = deque(maxlen=REMEMBERED_INTERVALS)
        """When each of the last intervals of fitting ended and how long it was, the latest first."""
        # Decaying counts of the spells in which it did not fit, and of the brief ones among them.
        self._overloads = 0.0
        self._brief_overloads = 0.0

    def record(self, fits: bool, seconds: float, brief: float) -> None:
        """Note whether the level fits, `seconds` after the last call.

        An overload of up to `brief` seconds is cheaper to wait out than to leave.
        """
        self.age += seconds
        self._now += seconds
        if not fits:
            self.fail()
            self._censored = False
        elif not self.fits:
            if self._intervals:
                self._overloads = KEPT_OVERLOADS * self._overloads + 1
                self._brief_overloads = KEPT_OVERLOADS * self._brief_overloads + (1.0 if self.age <= brief else 0.0)
            self.fits = True
            self.age = 0.0

    def use(self, taken: bool) -> None:
        """Note that the governor has climbed to this level or past it, or if not `taken`, stepped down below it."""
        self.tried = self.tried or taken
        self._age_when_taken = self.age if taken and self.fits else -1.0

    def fail(self) -> None:
        """End the present interval of fitting, if there is one."""
        if not self.fits:
            return
        # A level that fits for long while unused, yet soon fails in use, causes its own failure, as by heating the
        # board. Once may be chance, so the back-off starts the second time.
        seconds_in_use = self.age - self._age_when_taken
        failed_early = seconds_in_use < min(self._age_when_taken, self._patience)  # never true of a level not in use
        if failed_early and self._failed_early:
            self.backoff = min(2 * self._age_when_taken, self.tuning.longest_wait * self._patience)
        else:
            self.backoff = 0.0
        self._failed_early = failed_early
        self._age_when_taken = -1.0
        unobserved = self.tuning.prior_seconds if self._censored else 0.0
        self._intervals.appendleft((self._now, self.age + unobserved))
        self._censored = False
        self.fits = False
        self.age = 0.0

    def hazard(self) -> float:
        """The failures to expect per second: a weighted mean of the rates that earlier intervals and the prior suggest.

        An earlier interval counts less the older it is, and hardly at all once the present one has outlasted it. So a
        run of short intervals keeps us off a level while it goes on, and is soon disregarded when it stops.
        """
        tuning = self.tuning
        age = self.age if self.fits else 0.0
        weights = 1.0  # the prior's
        weighted_rates = tuning.prior_failures / (tuning.prior_seconds + age)
        recency = tuning.interval_weight
        for ended_at, length in self._intervals:
            seconds = length + tuning.interval_padding
            outlasted = age / (tuning.outlasting_factor * seconds)
            forgotten = (self._now - ended_at) / tuning.history_seconds
            weight = recency / ((1 + math.pow(outlasted, 4)) * (1 + forgotten * forgotten))
            weights += weight
            weighted_rates += weight / seconds
            recency *= tuning.interval_decay
        return weighted_rates / weights

    def brief_share(self) -> float:
        """The chance that an overload will be over before leaving could pay."""
        return self._brief_overloads / (self._overloads + 1)
