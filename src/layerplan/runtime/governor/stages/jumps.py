"""Stage 1, the jump monitor: change detection that says whether the load of other programs is changing right now.

Headroom is the free fraction of a resource. A sample's grade says how steeply that changed, in whole steps.
"""

from layerplan.runtime.governor.tuning import GovernorTuning

JUMP_GRADE = 3
"""The grade from which a sample is a jump."""
FALLING_GRADES = 1.5
"""The slope, in grades, from which a headroom counts as falling. Each falling resource after the first adds a grade."""


class JumpMonitor:
    """Grades each sample by its steepest unexplained slope, and marks the unsettled episode that follows a jump."""

    def __init__(self, tuning: GovernorTuning) -> None:
        self.tuning = tuning
        self.grade = 0
        """The grade of the last sample."""
        self.episode = True
        """Whether the load is unsettled: from a jump, or from the start, until it has been quiet for a few samples."""
        self.jumped = [False, False, False]
        """For each resource, whether it took part in a jump at the last sample."""
        self._quiet_samples = 0
        self._direction = 0  # the sign of the episode's last steep slope

    def update(self, slopes: list[float], interval: float) -> None:
        """Grade one sample. `interval` is the usual time between samples.

        `slopes` is for compute, memory and power. A slope is the rise of a headroom beyond what our own switches of
        level explain, in standard deviations.
        """
        tuning = self.tuning
        unit = tuning.grade_deviations
        steepest = 0.0
        falling = 0
        for slope in slopes:
            if slope <= -FALLING_GRADES * unit:
                falling += 1
            if abs(slope) > abs(steepest):
                steepest = slope
        slope_grade = min(JUMP_GRADE, int(abs(steepest) / unit))
        self.grade = slope_grade + max(0, falling - 1)
        direction = 1 if steepest > 0 else -1
        if self.grade >= JUMP_GRADE:
            self.jumped = [abs(slope) >= unit for slope in slopes]
            self._start_episode(direction)
        elif self.episode:
            self.jumped = [False, False, False]
            # A slope that is nearly a jump, and goes the other way, shows that the load has not settled.
            if slope_grade >= JUMP_GRADE - 1 and direction != self._direction:
                self._start_episode(direction)
            else:
                self._quiet_samples += 1
                needed = max(tuning.episode_samples, tuning.shortest_episode / interval)
                self.episode = self._quiet_samples < min(needed, tuning.longest_episode / interval)

    def _start_episode(self, direction: int) -> None:
        self.episode = True
        self._quiet_samples = 0
        self._direction = direction
