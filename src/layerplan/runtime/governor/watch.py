"""The governor's view of the board: each resource's load, and the first three stages."""

import math

from layerplan.runtime.governor.clock import Clock
from layerplan.runtime.governor.ladder import RESOURCES, Ladder
from layerplan.runtime.governor.learning.footprints import Footprints
from layerplan.runtime.governor.learning.tracker import Tracker
from layerplan.runtime.governor.stages.jumps import JUMP_GRADE, JumpMonitor
from layerplan.runtime.governor.stages.reversals import ReversalDetector
from layerplan.runtime.governor.stages.swing import SwingIndex
from layerplan.runtime.governor.tuning import Tuning


class Resource:
    def __init__(self, index: int, ladder: Ladder, tuning: Tuning) -> None:
        self.index = index
        self.tracker = Tracker(tuning)
        self.footprints = Footprints(ladder, index, tuning)
        self.reversals = ReversalDetector(self.footprints, tuning)
        self.read_at = 0.0
        self.expected = index == 0 and any(footprint[0] for footprint in ladder.footprints)
        """Whether it has a sensor, as it has once it has been read. Every machine can measure compute."""

    def headroom(self, level: int, other: int) -> float:
        """What would be free at `other`, now that `level` is running."""
        return 1 - self.tracker.load + self.footprints.shares[level] - self.footprints.shares[other]


class Watch:
    def __init__(self, ladder: Ladder, tuning: Tuning) -> None:
        self.clock = Clock()
        self.resources = [Resource(index, ladder, tuning) for index in range(len(RESOURCES))]
        self.jumps = JumpMonitor(tuning)
        self.swing = SwingIndex(tuning)
        # Of the last sample:
        self.read: list[Resource] = []
        self.missing: Resource | None = None
        self.jumped = self.flipped = False
        self.steepest = self.pressure = 0.0

    def take(self, seconds: float, headrooms: list[float | None]) -> None:
        clock, slopes = self.clock, [0.0, 0.0, 0.0]
        clock.advance(seconds)
        self.read, self.missing = [], None
        for resource in self.resources:
            if (headroom := headrooms[resource.index]) is not None:
                slopes[resource.index] = -resource.tracker.compare(
                    1 - headroom, clock.now - resource.read_at, clock.usual
                )
                resource.read_at, resource.expected = clock.now, True
                self.read.append(resource)
            elif resource.expected:
                self.missing = resource
        if not self.read:
            self.missing = self.missing or self.resources[0]
            return
        self.jumps.update(slopes, clock.usual)
        self.jumped, self.flipped, self.steepest, self.pressure = self.jumps.grade >= JUMP_GRADE, False, 0.0, 0.0
        for resource in self.read:
            self._absorb(resource, slopes[resource.index])
        self.swing.update(clock.now)

    def _absorb(self, resource: Resource, slope: float) -> None:
        tracker, detector, jumped = resource.tracker, resource.reversals, self.jumps.jumped[resource.index]
        tracker.absorb(jumped, self.jumped)
        variance = tracker.scatter + tracker.variance
        if tracker.full:
            detector.blind()
        elif detector.update(tracker.settled_reading(), variance, jumped, self.jumped, tracker.lag.response_samples):
            self.swing.add(self.clock.now, resource.index, detector.last)
            self.flipped = self.flipped or detector.last.coefficient > 0
        self.steepest, self.pressure = max(self.steepest, abs(slope)), max(self.pressure, tracker.pressure)

    def switched(self, old: int, new: int) -> None:
        for resource in self.resources:
            tracker, own = resource.tracker, resource.footprints
            if tracker.started:
                settled = not self.jumps.episode and tracker.settled(own.shares[new] - own.shares[old])
                step, variance = own.shares[new] - own.shares[old], own.variance(old, new)
                if resource.reversals.switched(old, new, tracker.scatter, settled):
                    self.swing.add(self.clock.now, resource.index, resource.reversals.last)
                tracker.shift(step, variance, settled)

    def tightest(self, level: int, other: int) -> Resource:
        return min(self.resources, key=lambda x: x.headroom(level, other) if x.tracker.started else math.inf)
