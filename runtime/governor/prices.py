"""What staying, climbing and stepping down are each expected to cost."""

import math
from statistics import NormalDist

from layerplan.runtime.governor.ladder import Ladder
from layerplan.runtime.governor.learning.footprints import Footprints
from layerplan.runtime.governor.learning.spells import Spells
from layerplan.runtime.governor.learning.tracker import Tracker
from layerplan.runtime.governor.tuning import Tuning

Watched = list[tuple[Tracker, Footprints]]


def chance_below(deviations: float) -> float:
    """That a normal variable is negative, when its mean is so many standard deviations."""
    return 0.5 * math.erfc(deviations * 0.7071067811865476)


class Prices:
    """Scores and costs are kept in units of the scores' span, so that their scale does not matter."""

    def __init__(self, ladder: Ladder, tuning: Tuning) -> None:
        self.tuning = tuning
        self.scores = [(score - min(ladder.scores)) / ladder.span for score in ladder.scores]
        self.overload, self.switch = ladder.overload_cost / ladder.span, ladder.switch_cost / ladder.span
        self.spells = [Spells(tuning) for _ in self.scores]
        self._gaps = [
            max(0.0, self.scores[level] - self.scores[max(0, level - 1)]) for level in range(len(self.scores))
        ]
        # The standard deviations of ripple at which a level's overloads cost just what it gains over the one below.
        self._break_even = [
            -NormalDist().inv_cdf(min(0.4, max(1e-3, gap / max(self.overload, 1e-9)))) for gap in self._gaps
        ]

    def record(self, watched: Watched, level: int, seconds: float, interval: float) -> None:
        """Note which levels would fit now. One that is too close to call stays as it was."""
        kept = math.exp(-seconds / self.tuning.history_seconds)
        brief = 1.5 * interval + self.switch / max(self.overload, 1e-9)
        rooms = [
            (1 - tracker.load + own.shares[level], math.sqrt(tracker.variance) + 0.5 * tracker.ripple, own.shares)
            for tracker, own in watched
        ]
        for other, spells in enumerate(self.spells):
            fits = True
            for room, doubt, shares in rooms:
                if shares[other] > (room + doubt if spells.fits else room):
                    fits = False
                    break
            spells.record(fits, seconds, kept, brief)

    def loss(self, watched: Watched, level: int, lighten: float) -> float:
        """What a second at this level is expected to lose against the one below. It is negative while all is well."""
        least = 9.0
        for tracker, _ in watched:
            room = 1 - lighten - tracker.load - self.tuning.recent_weight * tracker.creep
            least = min(least, room / math.sqrt(tracker.variance + tracker.ripple * tracker.ripple))
        return self.overload * chance_below(least) - min(self._gaps[level], 0.4 * self.overload)

    def bearable(self, level: int, interval: float) -> float:
        """The loss to run up before stepping down: more where overloads have mostly been brief."""
        debt = self.tuning.relief_debt * self.switch
        if self.spells[level].brief_share() > 0.65:
            debt += self.switch + self.overload * interval
        return debt

    def best_climb(
        self, watched: Watched, level: int, highest: int, recover: float, interval: float
    ) -> tuple[int, float]:
        """The level that is expected to gain most, and that gain after the switch is paid for."""
        failure = self.switch + self.overload * interval
        horizon, here = self.tuning.horizon * max(1.0, failure), self._worth(level, interval)
        best, most = level, 0.0
        for other in range(level + 1, highest + 1):
            if self.spells[other].fits or other == level + 1:
                wrong = self._chance_wrong(watched, level, other, recover)
                if wrong > 0.7:
                    continue
                gain = (self._worth(other, interval) - here) * horizon
                gain -= self.switch + wrong * (
                    self.tuning.mistake_price * failure + max(0.0, min(gain, self._gaps[other] * horizon))
                )
                if gain > most:
                    best, most = other, gain
        return best, most

    def best_landing(self, watched: Watched, level: int, interval: float) -> int:
        """The lighter level that is expected to cost least. Level 0 is as good as safe: there is nowhere lower."""
        failure = self.switch + self.overload * interval
        horizon = self.tuning.landing_horizon * max(1.0, failure)
        best, most = 0, self._worth(0, interval) * horizon
        for other in range(1, level):
            wrong = self._chance_wrong(watched, level, other, 0.0)
            value = self._worth(other, interval) * horizon
            value -= wrong * (self.tuning.mistake_price * failure + self._gaps[other] * horizon)
            if wrong < 0.5 and value >= most:
                best, most = other, value
        return best

    def long_affordable(self, watched: Watched, level: int, patience: float) -> int:
        """The best level that has fitted for `patience` seconds and clearly fits now, or else `level`."""
        best = level
        for other in range(level + 1, len(self.scores)):
            spells = self.spells[other]
            lasting = spells.fits and spells.age >= patience and self.scores[other] >= self.scores[best]
            if lasting and self._chance_wrong(watched, level, other, 0.0) < 0.25:
                best = other
        return best

    def _worth(self, level: int, interval: float) -> float:
        """A level's score, less what its failures cost per second: a sample of overload, and the way down and back."""
        spells = self.spells[level]
        failure = self.overload * interval + 2 * self.switch * (1 - spells.brief_share())
        return self.scores[level] - self.tuning.failure_price * failure * spells.hazard()

    def _chance_wrong(self, watched: Watched, level: int, other: int, boundary: float) -> float:
        """That `other` would prove too heavy to keep, given our doubts about the load and the footprints."""
        clearance, least = self._break_even[other] + self.tuning.ripple_margin, 9.0
        for tracker, own in watched:
            room = 1 - boundary - tracker.load - own.shares[other] + own.shares[level] - clearance * tracker.ripple
            least = min(least, room / math.sqrt(tracker.variance + own.variance(level, other)))
        return chance_below(least)
