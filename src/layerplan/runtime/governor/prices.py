"""What staying, climbing and stepping down are each expected to cost."""

import math
from statistics import NormalDist

from layerplan.runtime.governor.ladder import Ladder
from layerplan.runtime.governor.learning.spells import Spells
from layerplan.runtime.governor.tuning import Tuning
from layerplan.runtime.governor.watch import Resource

MOST_RISK = 0.6
"""The chance of being too heavy above which a level is not tried."""
FIRST_TRY_RISK, LATER_TRY_RISK = 0.5, 0.2
"""The same for a level that is taken only because it has long seemed to fit."""
MOST_OVERLOAD = 0.4
"""The share of the time that a level may be overdrawn, however cheap overload is said to be."""
MOSTLY_BRIEF = 0.65


def chance_negative(deviations: float) -> float:
    """Of a normal variable whose mean is so many standard deviations."""
    return 0.5 * math.erfc(deviations * 0.7071067811865476)


class Prices:
    """Scores and costs are kept in units of the scores' span, so that their scale does not matter.

    `reaction` is always the seconds of overload that pass before we can step down.
    """

    def __init__(self, ladder: Ladder, tuning: Tuning, patience: float) -> None:
        self.tuning, self.patience = tuning, patience
        worst, span = min(ladder.scores), ladder.span
        self.scores = [(score - worst) / span for score in ladder.scores]
        self.overload, self.switch = max(1e-9, ladder.overload_cost / span), ladder.switch_cost / span
        self.spells = [Spells(tuning, patience) for _ in self.scores]
        self._gaps = [max(0.0, score - self.scores[max(0, level - 1)]) for level, score in enumerate(self.scores)]
        # The standard deviations of ripple at which a level's overloads cost just what it gains over the one below.
        self._break_even = [
            -NormalDist().inv_cdf(min(MOST_OVERLOAD, max(1e-3, gap / self.overload))) for gap in self._gaps
        ]

    def record(self, resources: list[Resource], level: int, seconds: float, interval: float) -> None:
        """Note which levels would fit now. One that is too close to call stays as it was."""
        tuning, brief = self.tuning, 1.5 * interval + self.switch / self.overload
        rooms = []
        for resource in resources:
            tracker, shares = resource.tracker, resource.footprints.shares
            room = 1 - tracker.load + shares[level]
            to_stay = room - tuning.fail_ripples * tracker.ripple + tuning.fail_doubts * math.sqrt(tracker.variance)
            rooms.append((to_stay, room - tuning.refit_ripples * tracker.ripple, shares))
        for other, spells in enumerate(self.spells):
            fits = True
            for to_stay, to_return, shares in rooms:
                if shares[other] > (to_stay if spells.fits else to_return):
                    fits = False
                    break
            spells.record(fits, seconds, brief)

    def switched(self, old: int, new: int) -> None:
        if new < old:
            self.spells[old].fail()
        for level in range(min(old, new) + 1, max(old, new) + 1):
            self.spells[level].use(taken=new > old)

    def loss(self, resources: list[Resource], level: int, lighten: float) -> float:
        """What a second at this level is expected to lose against the one below. It is negative while all is well."""
        tuning, least = self.tuning, 9.0
        for resource in resources:
            tracker = resource.tracker
            room = 1 - lighten - tracker.load - tuning.recent_weight * tracker.creep
            room -= tuning.departure_weight * tracker.departure
            least = min(least, room / math.sqrt(tuning.stay_doubt * tracker.variance + tracker.ripple * tracker.ripple))
        return self.overload * chance_negative(least) - min(self._gaps[level], MOST_OVERLOAD * self.overload)

    def bearable(self, level: int, interval: float) -> float:
        """The loss to run up before stepping down: more where overloads have mostly been brief."""
        debt = self.tuning.relief_debt * self.switch
        if self.spells[level].brief_share() > MOSTLY_BRIEF:
            debt += self.switch + self.overload * interval
        return debt

    def highest_due(self, level: int, highest: int) -> int:
        """The highest level up to `highest` that fits, short of any that is still serving a wait."""
        due = level
        for other in range(level + 1, highest + 1):
            spells = self.spells[other]
            if spells.fits:
                if spells.age < spells.wait:
                    break
                due = other
        return due

    def best_climb(self, resources: list[Resource], level: int, highest: int, recover: float, reaction: float) -> int:
        """The level that is expected to gain most once the switch is paid for, or else `level`."""
        tuning, failure = self.tuning, self.switch + self.overload * reaction
        horizon, here = tuning.horizon * max(1.0, failure), self._worth(level, reaction)
        best, most = level, 0.0
        for other in range(level + 1, highest + 1):
            if self.spells[other].fits and (gain := (self._worth(other, reaction) - here) * horizon) > self.switch:
                wrong = self._chance_wrong(resources, level, other, recover, 1.0)
                gain -= self.switch + wrong * (tuning.mistake_price * failure + min(gain, self._gaps[other] * horizon))
                if gain > most and wrong < MOST_RISK:
                    best, most = other, gain
        return best

    def long_affordable(self, resources: list[Resource], level: int, highest: int) -> int:
        """The best level that has fitted for as long as our patience, or else `level`."""
        best = level
        for other in range(level + 1, highest + 1):
            spells = self.spells[other]
            lasting = spells.fits and spells.age >= self.patience and self.scores[other] >= self.scores[best]
            risk = LATER_TRY_RISK if spells.tried else FIRST_TRY_RISK
            if lasting and self._chance_wrong(resources, level, other, 0.0, 1.0) < risk:
                best = other
        return best

    def best_landing(self, resources: list[Resource], level: int, reaction: float) -> int:
        """The lighter level that is expected to cost least. Level 0 is as good as safe: there is nowhere lower."""
        tuning, failure = self.tuning, self.switch + self.overload * reaction
        horizon = tuning.landing_horizon * max(1.0, failure)
        best, most = 0, self._worth(0, reaction) * horizon
        for other in range(1, level):
            wrong = self._chance_wrong(resources, level, other, 0.0, tuning.landing_doubt)
            value = self._worth(other, reaction) * horizon
            value -= wrong * (tuning.landing_price * failure + self._gaps[other] * horizon)
            if wrong < MOST_RISK and value >= most:
                best, most = other, value
        return best

    def _worth(self, level: int, reaction: float) -> float:
        """A level's score, less what its failures cost per second: some overload, and the way down and back."""
        spells = self.spells[level]
        failure = self.overload * reaction + 2 * self.switch * (1 - spells.brief_share())
        return self.scores[level] - self.tuning.failure_price * failure * spells.hazard()

    def _chance_wrong(self, resources: list[Resource], level: int, other: int, boundary: float, doubt: float) -> float:
        """That `other` would prove too heavy to keep, given our doubts about the load and the footprints."""
        clearance, least = self._break_even[other] + self.tuning.ripple_margin, 9.0
        for resource in resources:
            tracker = resource.tracker
            room = resource.headroom(level, other) - boundary - clearance * tracker.ripple
            least = min(least, room / math.sqrt(doubt * tracker.variance + resource.footprints.variance(level, other)))
        return chance_negative(least)
