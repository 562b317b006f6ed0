"""A Kalman estimate of what each level really takes of one resource, from the changes that our switches cause.

A level is one variant for each task, and its footprint is the fraction of the resource that it takes.
"""

from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.tuning import GovernorTuning

UNDECLARED_SCALE = 0.1
"""Where a resource's footprints are not declared, they are first taken to be this fraction of those of compute."""
UNDECLARED_ERROR = 0.2
"""The standard error of that guess. A larger value climbs more warily."""
LEAST_LEVEL_ERROR = 0.002
"""The standard error that every level's footprint has at first, however small the footprint is."""
CLEAR_DIFFERENCE = 0.05
"""The fraction of the resource by which `age` takes one load or footprint to differ clearly from another.

A smaller value forgets learnt footprints more often.
"""


class FootprintEstimator:
    """Estimates each level's footprint on one resource: the declared one times a common scale, plus its own offset."""

    def __init__(self, ladder: GovernorLadder, resource: int, tuning: GovernorTuning) -> None:
        self._declared = [footprint[resource] for footprint in ladder.footprints]
        self._prior_scale = 1.0
        self._scale_error = tuning.scale_error
        self._level_error = tuning.level_error
        if min(self._declared) == max(self._declared):
            # Equal fractions mostly mean unknown ones. Guess them from compute (resource 0), or else from the rank.
            self._declared = [footprint[0] for footprint in ladder.footprints]
            if min(self._declared) == max(self._declared):
                self._declared = [level / len(self._declared) for level in range(len(self._declared))]
            self._prior_scale = UNDECLARED_SCALE
            self._scale_error = UNDECLARED_ERROR
            self._level_error *= UNDECLARED_SCALE
        self.shares: list[float] = []
        """The estimate for each level. Only the differences between them mean anything."""
        self._scale_variance = 0.0
        self._level_variances: list[float] = []
        self._external_load = 0.0  # the load of other programs when the footprints were last corrected
        self._lighter_seconds = 0.0  # for how long their load has been clearly below `_external_load`
        self._reset()

    def variance(self, old: int, new: int) -> float:
        """The variance of the estimated difference between two levels."""
        apart = self._declared[new] - self._declared[old]
        return self._scale_variance * apart * apart + self._level_variances[old] + self._level_variances[new]

    def learn(self, old: int, new: int, change: float, noise: float, load: float) -> None:
        """Correct the estimates: going from `old` to `new` changed the load by `change`, to `load`.

        `noise` is the variance of that measurement.
        """
        shares = self.shares
        variances = self._level_variances
        apart = self._declared[new] - self._declared[old]
        innovation = change - (shares[new] - shares[old])
        prior_variance = self.variance(old, new)
        # An innovation of more than two standard deviations shows that the variance was too small. Inflate it until
        # innovation² = 4 * (inflation * prior_variance + noise).
        inflation = max(1.0, (innovation * innovation / 4 - noise) / prior_variance)
        gain = inflation / (inflation * prior_variance + noise)
        # Correct the common scale, which moves every level, and then the two levels' own offsets.
        scaling = gain * self._scale_variance * apart * innovation
        for level, share in enumerate(self._declared):
            shares[level] += scaling * share
        self._scale_variance *= 1 - gain * self._scale_variance * apart * apart
        for level, sign in (new, 1), (old, -1):
            shares[level] += sign * gain * variances[level] * innovation
            variances[level] *= 1 - gain * variances[level]
        self._external_load = load - shares[new]
        self._lighter_seconds = 0.0

    def forget_scale(self, share: float) -> None:
        """Move the variance of the scale back towards its prior, by `share` of the way."""
        self._scale_variance += (self._scale_error * self._scale_error - self._scale_variance) * share

    def age(self, level: int, load: float, seconds: float, patience: float) -> None:
        """Forget footprints that were learnt to be heavier than declared, once the board may have cooled down.

        That is when the load of other programs has been clearly lower than at the last correction for `patience`
        seconds. `level` runs now, `load` includes it, and `seconds` have passed since the last call.
        """
        if load - self.shares[level] < self._external_load - CLEAR_DIFFERENCE:
            self._lighter_seconds += seconds
        else:
            self._lighter_seconds = 0.0
        if self._lighter_seconds > patience:
            self._lighter_seconds = 0.0
            learnt_step = self.shares[-1] - self.shares[level]
            prior_step = self._prior_scale * (self._declared[-1] - self._declared[level])
            if learnt_step > prior_step + CLEAR_DIFFERENCE:
                self._reset()

    def _reset(self) -> None:
        self.shares[:] = [self._prior_scale * share for share in self._declared]
        self._scale_variance = self._scale_error * self._scale_error
        self._level_variances = [(self._level_error * share) ** 2 + LEAST_LEVEL_ERROR**2 for share in self._declared]
        self._external_load = -1e9  # no load is below this, so `age` waits for the next correction
