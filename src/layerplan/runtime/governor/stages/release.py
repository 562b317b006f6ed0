"""Stage 5, staged release: how many levels of recovery has the recent calm earned?"""

from layerplan.runtime.governor.tuning import Tuning

FIRST_RANGE, TIGHT_RANGE = 3.5, 2.5
"""Of slopes, in standard deviations."""
RISING = 2.0


class StagedRelease:
    def __init__(self, tuning: Tuning) -> None:
        self._samples = tuning.release_samples
        self.calm = self.still = 0
        """Samples in a row within the first range, and within the tight one."""

    def update(self, steepest: float, pressure: float, flipped: bool) -> None:
        """`pressure` is how fast the external load is rising, in standard deviations."""
        if flipped or steepest > FIRST_RANGE or pressure > RISING:
            self.restart()
        else:
            self.calm += 1
            self.still = self.still + 1 if steepest <= TIGHT_RANGE else 0

    def restart(self) -> None:
        self.calm = self.still = 0

    def granted(self, instability: int, most: int) -> int:
        needed = instability * self._samples
        return most if self.still >= needed else int(self.calm >= needed)
