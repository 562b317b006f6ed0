"""What each level really takes of one resource: the declared shares times a scale, plus an offset for each level."""

from layerplan.runtime.governor.ladder import Ladder
from layerplan.runtime.governor.tuning import Tuning

UNDECLARED_SCALE, UNDECLARED_ERROR = 0.1, 0.2
LEAST_LEVEL_ERROR = 0.002
LIGHTER = 0.05


class Footprints:
    def __init__(self, ladder: Ladder, resource: int, tuning: Tuning) -> None:
        self._shape = [footprint[resource] for footprint in ladder.footprints]
        self._first_scale, self._scale_error, self._level_error = 1.0, tuning.scale_error, tuning.level_error
        if min(self._shape) == max(self._shape):
            # Equal shares mostly mean unknown ones, so expect them to follow compute a little, or else the rank.
            self._shape = [footprint[0] for footprint in ladder.footprints]
            if min(self._shape) == max(self._shape):
                self._shape = [level / len(self._shape) for level in range(len(self._shape))]
            self._first_scale, self._scale_error = UNDECLARED_SCALE, UNDECLARED_ERROR
            self._level_error *= UNDECLARED_SCALE
        self.shares: list[float] = []
        """Only their differences mean anything."""
        self._scale_variance = self._outside = self._lighter_seconds = 0.0
        self._level_variances: list[float] = []
        self._forget()

    def variance(self, old: int, new: int) -> float:
        """Of the difference between two levels."""
        apart = self._shape[new] - self._shape[old]
        return self._scale_variance * apart * apart + self._level_variances[old] + self._level_variances[new]

    def learn(self, old: int, new: int, change: float, noise: float, load: float) -> None:
        """Going from `old` to `new` was seen to change the load by `change`, with variance `noise`, to `load`."""
        apart, shares, variances = self._shape[new] - self._shape[old], self.shares, self._level_variances
        surprise, doubt = change - (shares[new] - shares[old]), self.variance(old, new)
        # A surprise that our doubts cannot explain shows that they were too small.
        widening = max(1.0, (surprise * surprise / 4 - noise) / doubt)
        gain = widening / (widening * doubt + noise)
        scaling = gain * self._scale_variance * apart * surprise
        for level, share in enumerate(self._shape):
            shares[level] += scaling * share
        self._scale_variance *= 1 - gain * self._scale_variance * apart * apart
        for level, sign in (new, 1), (old, -1):
            shares[level] += sign * gain * variances[level] * surprise
            variances[level] *= 1 - gain * variances[level]
        self._outside, self._lighter_seconds = load - shares[new], 0.0

    def doubt(self, share: float) -> None:
        """Bring back a share of the first doubt about the scale."""
        self._scale_variance += (self._scale_error * self._scale_error - self._scale_variance) * share

    def age(self, level: int, load: float, seconds: float, patience: float) -> None:
        """Forget heavy footprints once the board has long been lighter than it was then: it may have cooled."""
        self._lighter_seconds = (
            self._lighter_seconds + seconds if load - self.shares[level] < self._outside - LIGHTER else 0.0
        )
        if self._lighter_seconds > patience:
            self._lighter_seconds = 0.0
            if (
                self.shares[-1] - self.shares[level]
                > self._first_scale * (self._shape[-1] - self._shape[level]) + LIGHTER
            ):
                self._forget()

    def _forget(self) -> None:
        self.shares[:] = [self._first_scale * share for share in self._shape]
        self._scale_variance = self._scale_error * self._scale_error
        self._level_variances = [(self._level_error * share) ** 2 + LEAST_LEVEL_ERROR**2 for share in self._shape]
        self._outside = -1e9
