"""The governor's cost model: what staying, climbing and stepping down are each expected to cost.

A level is one variant for each task, and levels are numbered from the lightest. Headroom is the free fraction of a
resource, which is overdrawn when that is negative.

`level` is the level that runs now, and `other` is a candidate. `interval` is the usual time between samples. A level's
hazard is how often per second it is expected to stop fitting beside the load of other programs.
"""

import math
from statistics import NormalDist

from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.learning.hazard import HazardEstimator
from layerplan.runtime.governor.monitor import Resource
from layerplan.runtime.governor.tuning import GovernorTuning

MOST_RISK = 0.6
"""A level is not tried if its chance of being too heavy is above this. A larger value tries more levels."""
FIRST_TRY_RISK = 0.5
"""The limit on that chance for an untried level that is taken only because it has long seemed to fit."""
LATER_TRY_RISK = 0.2
"""The limit on that chance for such a level once it has been tried."""
MOST_OVERLOAD = 0.4
"""The largest fraction of the time that a level may be overdrawn, however cheap overload is said to be."""
LEAST_OVERLOAD = 1e-3
"""The fraction of the time that a level may always be overdrawn, however costly overload is said to be."""
MOSTLY_BRIEF = 0.65
"""The fraction of brief overloads above which the governor waits one out. A smaller value waits more often."""
BRIEF_SAMPLES = 1.5
"""An overload is brief if it ends within this many samples after it has cost as much as a switch."""
SAFE_DEVIATIONS = 9.0
"""A headroom of this many standard deviations counts as certain."""


def chance_negative(deviations: float) -> float:
    """The chance that a normal variable is negative, if its mean is so many standard deviations above zero."""
    return 0.5 * math.erfc(deviations * 0.7071067811865476)  # the factor is 1 / sqrt(2)


class CostModel:
    """Chooses levels by expected cost, from the estimates of the load and each level's rate of failure.

    Scores and costs are kept in units of the scores' span, so that their scale does not matter. A level "fails" when it
    stops fitting. `reaction` is always the seconds of overload that pass before we can step down.
    """

    def __init__(self, ladder: GovernorLadder, tuning: GovernorTuning, patience: float) -> None:
        self.tuning = tuning
        self.patience = patience
        worst = min(ladder.scores)
        span = ladder.span
        self.scores = [(score - worst) / span for score in ladder.scores]
        self.overload_cost = max(1e-9, ladder.overload_cost / span)
        self.switch_cost = ladder.switch_cost / span
        self.hazards = [HazardEstimator(tuning, patience) for _ in self.scores]
        # What each level scores above the one below.
        self._gaps = [max(0.0, score - self.scores[max(0, level - 1)]) for level, score in enumerate(self.scores)]
        # The headroom, in standard deviations of the load, at which a level's overloads cost just its gap.
        self._break_even = [
            -NormalDist().inv_cdf(min(MOST_OVERLOAD, max(LEAST_OVERLOAD, gap / self.overload_cost)))
            for gap in self._gaps
        ]

    def record(self, resources: list[Resource], level: int, seconds: float, interval: float) -> None:
        """Tell each level's hazard estimator whether that level would fit now, `seconds` after the last call.

        For hysteresis, a level that fits may take up to `to_stay` of a resource, and any other only `to_return`.
        """
        tuning = self.tuning
        brief = BRIEF_SAMPLES * interval + self.switch_cost / self.overload_cost
        limits = []
        for resource in resources:
            tracker = resource.tracker
            shares = resource.footprints.shares
            available = 1 - tracker.load + shares[level]  # what other programs leave to us
            allowance = tuning.fail_standard_errors * math.sqrt(tracker.variance)
            to_stay = available - tuning.fail_deviations * tracker.deviation + allowance
            to_return = available - tuning.refit_deviations * tracker.deviation
            limits.append((to_stay, to_return, shares))
        for other, estimator in enumerate(self.hazards):
            fits = True
            for to_stay, to_return, shares in limits:
                if shares[other] > (to_stay if estimator.fits else to_return):
                    fits = False
                    break
            estimator.record(fits, seconds, brief)

    def switched(self, old: int, new: int) -> None:
        """Tell the hazard estimators of a switch. A step down counts as a failure of the level that was left."""
        if new < old:
            self.hazards[old].fail()
        for level in range(min(old, new) + 1, max(old, new) + 1):
            self.hazards[level].use(taken=new > old)

    def loss(self, resources: list[Resource], level: int, lighten: float) -> float:
        """What a second at this level is expected to lose against the one below. It is negative while all is well.

        A headroom below `lighten` counts as an overload.
        """
        tuning = self.tuning
        least = SAFE_DEVIATIONS  # the tightest resource's headroom, in standard deviations
        for resource in resources:
            tracker = resource.tracker
            headroom = 1 - lighten - tracker.load - tuning.stay_drift_weight * tracker.drift
            headroom -= tuning.stay_excursion_weight * tracker.excursion
            variance = tuning.stay_variance_weight * tracker.variance + tracker.deviation * tracker.deviation
            least = min(least, headroom / math.sqrt(variance))
        return self.overload_cost * chance_negative(least) - min(self._gaps[level], MOST_OVERLOAD * self.overload_cost)

    def tolerated_loss(self, level: int, interval: float) -> float:
        """The loss that may accumulate before stepping down: more where overloads have mostly been brief."""
        tolerated = self.tuning.tolerated_loss * self.switch_cost
        if self.hazards[level].brief_share() > MOSTLY_BRIEF:
            tolerated += self.switch_cost + self.overload_cost * interval
        return tolerated

    def highest_eligible(self, level: int, highest: int) -> int:
        """The highest level up to `highest` that fits, without passing a level that is still in its back-off.

        A back-off is the extra wait before a level that keeps failing is tried again.
        """
        eligible = level
        for other in range(level + 1, highest + 1):
            estimator = self.hazards[other]
            if estimator.fits:
                if estimator.age < estimator.backoff:
                    break
                eligible = other
        return eligible

    def best_climb(self, resources: list[Resource], level: int, highest: int, recover: float, reaction: float) -> int:
        """The level that is expected to gain most once the switch is paid for, or else `level`.

        A climb must leave a headroom of `recover`.
        """
        failure_cost = self.switch_cost + self.overload_cost * reaction
        horizon = self.tuning.horizon * max(1.0, failure_cost)
        present_score = self._net_score(level, reaction)
        best = level
        best_gain = 0.0
        for other in range(level + 1, highest + 1):
            if not self.hazards[other].fits:
                continue
            gain = (self._net_score(other, reaction) - present_score) * horizon
            if gain > self.switch_cost:
                risk = self._chance_too_heavy(resources, level, other, recover, variance_weight=1.0)
                mistake_cost = self.tuning.mistake_weight * failure_cost + min(gain, self._gaps[other] * horizon)
                gain -= self.switch_cost + risk * mistake_cost
                if gain > best_gain and risk < MOST_RISK:
                    best = other
                    best_gain = gain
        return best

    def long_affordable(self, resources: list[Resource], level: int, highest: int) -> int:
        """The best level that has fitted for `patience` seconds, or else `level`."""
        best = level
        for other in range(level + 1, highest + 1):
            estimator = self.hazards[other]
            lasting = estimator.fits and estimator.age >= self.patience and self.scores[other] >= self.scores[best]
            most_risk = LATER_TRY_RISK if estimator.tried else FIRST_TRY_RISK
            if lasting and self._chance_too_heavy(resources, level, other, 0.0, variance_weight=1.0) < most_risk:
                best = other
        return best

    def best_step_down(self, resources: list[Resource], level: int, reaction: float) -> int:
        """The lighter level that is expected to cost least. Level 0 is as good as safe: there is nowhere lower."""
        tuning = self.tuning
        failure_cost = self.switch_cost + self.overload_cost * reaction
        horizon = tuning.step_down_horizon * max(1.0, failure_cost)
        best = 0
        best_value = self._net_score(0, reaction) * horizon
        for other in range(1, level):
            risk = self._chance_too_heavy(resources, level, other, 0.0, tuning.step_down_variance_weight)
            value = self._net_score(other, reaction) * horizon
            value -= risk * (tuning.step_down_mistake_weight * failure_cost + self._gaps[other] * horizon)
            if risk < MOST_RISK and value >= best_value:
                best = other
                best_value = value
        return best

    def _net_score(self, level: int, reaction: float) -> float:
        """A level's score, less what its failures cost per second: some overload, and the way down and back."""
        estimator = self.hazards[level]
        failure_cost = self.overload_cost * reaction + 2 * self.switch_cost * (1 - estimator.brief_share())
        return self.scores[level] - self.tuning.failure_weight * failure_cost * estimator.hazard()

    def _chance_too_heavy(
        self, resources: list[Resource], level: int, other: int, boundary: float, variance_weight: float
    ) -> float:
        """The chance that `other` would prove too heavy to keep, if it must leave a headroom of `boundary`.

        The doubt comes from two estimates: the load, whose variance is multiplied by `variance_weight`, and the levels'
        footprints, which are their shares of each resource.
        """
        clearance = self._break_even[other] + self.tuning.deviation_margin
        least = SAFE_DEVIATIONS
        for resource in resources:
            tracker = resource.tracker
            margin = resource.headroom(level, other) - boundary - clearance * tracker.deviation
            variance = variance_weight * tracker.variance + resource.footprints.variance(level, other)
            least = min(least, margin / math.sqrt(variance))
        return chance_negative(least)
