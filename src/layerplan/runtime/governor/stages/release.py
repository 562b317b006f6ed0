"""Stage 5, staged release: after oscillation, the governor may climb again only as calm samples add up.

To climb is to switch to a heavier level. Instability grades the recent oscillation from 0 to 3, and a slope is a change
of the load that our own switches do not explain.
"""

from layerplan.runtime.governor.tuning import GovernorTuning

CALM_RANGE = 3.5
"""The steepest slope of a calm sample, in standard deviations. A larger value releases the first step sooner."""
STILL_RANGE = 2.5
"""The steepest slope of a still sample, in standard deviations. A larger value releases the further steps sooner."""
RISING_DRIFT = 2.0
"""The upward drift of the load, in standard deviations, above which a sample is not calm."""


class StagedRelease:
    """Counts calm samples, and grants first a climb of one level and then longer ones."""

    def __init__(self, tuning: GovernorTuning) -> None:
        self._samples_per_grade = tuning.release_samples
        self.calm = 0
        """The calm samples in a row."""
        self.still = 0
        """The still samples in a row. A still sample is calm too."""

    def update(self, steepest: float, drift_score: float, flipped: bool) -> None:
        """Count one sample, by its steepest slope, the load's drift, and whether it showed a switch undoing another."""
        if flipped or steepest > CALM_RANGE or drift_score > RISING_DRIFT:
            self.restart()
        else:
            self.calm += 1
            self.still = self.still + 1 if steepest <= STILL_RANGE else 0

    def restart(self) -> None:
        """Start the counts again, as after a switch."""
        self.calm = 0
        self.still = 0

    def granted(self, instability: int, most: int) -> int:
        """How many levels the governor may climb now: 0, 1 or `most`. Each grade of instability needs more calm."""
        needed = instability * self._samples_per_grade
        if self.still >= needed:
            return most
        return 1 if self.calm >= needed else 0
