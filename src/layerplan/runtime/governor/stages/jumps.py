"""Stage 1, the jump monitor: is the outside world changing right now?"""

from layerplan.runtime.governor.tuning import Tuning

JUMP_GRADE = 3


class JumpMonitor:
    def __init__(self, tuning: Tuning) -> None:
        self._unit, self._samples = tuning.grade_deviations, tuning.episode_samples
        self._shortest, self._longest = tuning.shortest_episode, tuning.longest_episode
        self.grade = 0
        self.episode = True
        """From a jump, or from the start, until things have been quiet for a few samples."""
        self.jumped = [False, False, False]
        self._quiet = self._direction = 0

    def update(self, slopes: list[float], interval: float) -> None:
        """A slope is the rise of a headroom beyond what our own switches explain, in standard deviations."""
        unit = self._unit
        steepest, falling = 0.0, 0
        for slope in slopes:
            falling += slope <= -1.5 * unit
            if abs(slope) > abs(steepest):
                steepest = slope
        own_grade = min(JUMP_GRADE, int(abs(steepest) / unit))
        self.grade = own_grade + max(0, falling - 1)
        direction = 1 if steepest > 0 else -1
        if self.grade >= JUMP_GRADE:
            self.jumped = [abs(slope) >= unit for slope in slopes]
            self.episode, self._quiet, self._direction = True, 0, direction
        elif self.episode:
            self.jumped = [False, False, False]
            if own_grade >= JUMP_GRADE - 1 and direction != self._direction:
                self._quiet, self._direction = 0, direction
            else:
                self._quiet += 1
                self.episode = self._quiet < min(
                    max(self._samples, self._shortest / interval), self._longest / interval
                )
