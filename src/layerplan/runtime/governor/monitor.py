"""The governor's view of the board: each resource's estimated load, and the first three stages.

Those stages detect jumps in the load of other programs, measure whether a switch undid the one before, and sum such
reversals up as the swing index. A level is one variant for each task, and headroom is the free fraction of a resource.
"""

import math

from layerplan.runtime.governor.clock import SampleClock
from layerplan.runtime.governor.ladder import RESOURCES, GovernorLadder
from layerplan.runtime.governor.learning.footprints import FootprintEstimator
from layerplan.runtime.governor.learning.kalman import LoadTracker
from layerplan.runtime.governor.stages.jumps import JUMP_GRADE, JumpMonitor
from layerplan.runtime.governor.stages.reversals import ReversalDetector
from layerplan.runtime.governor.stages.swing import SwingIndex
from layerplan.runtime.governor.tuning import GovernorTuning


class Resource:
    """The estimators of one resource: compute, memory or power."""

    def __init__(self, index: int, ladder: GovernorLadder, tuning: GovernorTuning) -> None:
        self.index = index
        self.tracker = LoadTracker(tuning)
        self.footprints = FootprintEstimator(ladder, index, tuning)
        self.reversals = ReversalDetector(self.footprints, tuning)
        self.read_at = 0.0
        self.has_sensor = index == 0 and any(footprint[0] for footprint in ladder.footprints)
        """Whether readings are expected: after the first one, or from the start for compute if the levels use any."""

    def headroom(self, level: int, other: int) -> float:
        """The fraction that would be free at level `other`, now that `level` is running."""
        return 1 - self.tracker.load + self.footprints.shares[level] - self.footprints.shares[other]


class LoadMonitor:
    """Passes each sample through the Kalman filters, the jump monitor, the reversal detectors and the swing index."""

    def __init__(self, ladder: GovernorLadder, tuning: GovernorTuning) -> None:
        self.clock = SampleClock()
        self.resources = [Resource(index, ladder, tuning) for index in range(len(RESOURCES))]
        self.jumps = JumpMonitor(tuning)
        self.swing = SwingIndex(tuning)
        self.read: list[Resource] = []
        """The resources that the last sample had a reading of."""
        self.missing: Resource | None = None
        """A resource whose reading the last sample lacked, although it has a sensor."""
        self.jumped = False
        """Whether the last sample showed a sudden change in the load of other programs."""
        self.flipped = False
        """Whether the last sample showed that our last switch undid the one before."""
        self.steepest = 0.0
        """The largest change of any resource at the last sample that was not predicted, in standard deviations."""
        self.drift_score = 0.0
        """The largest upward drift of any resource's load at the last sample, in standard deviations."""

    def update(self, seconds: float, headrooms: list[float | None]) -> None:
        """Take one sample: its time, and each resource's free fraction or None."""
        clock = self.clock
        clock.advance(seconds)
        slopes = [0.0, 0.0, 0.0]  # by resource: its headroom less the predicted one, in standard deviations
        self.read = []
        self.missing = None
        for resource in self.resources:
            headroom = headrooms[resource.index]
            if headroom is not None:
                innovation = resource.tracker.predict(1 - headroom, clock.now - resource.read_at, clock.usual)
                slopes[resource.index] = -innovation  # the headroom falls as the load rises
                resource.read_at = clock.now
                resource.has_sensor = True
                self.read.append(resource)
            elif resource.has_sensor:
                self.missing = resource
        if not self.read:
            self.missing = self.missing or self.resources[0]
            return
        self.jumps.update(slopes, clock.usual)
        self.jumped = self.jumps.grade >= JUMP_GRADE
        self.flipped = False
        self.steepest = 0.0
        self.drift_score = 0.0
        for resource in self.read:
            self._correct(resource, slopes[resource.index])
        self.swing.update(clock.now)

    def _correct(self, resource: Resource, slope: float) -> None:
        """Correct one resource's filter with its reading, and pass the reading on to its reversal detector."""
        tracker = resource.tracker
        detector = resource.reversals
        jumped = self.jumps.jumped[resource.index]  # this resource did, while `self.jumped` says that any did
        tracker.correct(jumped, self.jumped)
        variance = tracker.reading_variance + tracker.variance
        if tracker.saturated:
            detector.discard_window()
        elif detector.update(tracker.settled_reading(), variance, jumped, self.jumped, tracker.lag.response_samples):
            self.swing.add(self.clock.now, resource.index, detector.last)
            self.flipped = self.flipped or detector.last.coefficient > 0
        self.steepest = max(self.steepest, abs(slope))
        self.drift_score = max(self.drift_score, tracker.drift_score)

    def switched(self, old: int, new: int) -> None:
        """Tell each resource's estimators to expect the change that our switch of level causes."""
        for resource in self.resources:
            tracker = resource.tracker
            if not tracker.started:
                continue
            step = resource.footprints.shares[new] - resource.footprints.shares[old]
            variance = resource.footprints.variance(old, new)
            settled = not self.jumps.episode and tracker.is_settled(step)
            if resource.reversals.switched(old, new, tracker.reading_variance, settled):
                self.swing.add(self.clock.now, resource.index, resource.reversals.last)
            tracker.apply_switch(step, variance, settled)

    def tightest(self, level: int, other: int) -> Resource:
        """The resource that would have the least headroom at level `other`, now that `level` is running."""
        return min(
            self.resources,
            key=lambda resource: resource.headroom(level, other) if resource.tracker.started else math.inf,
        )
