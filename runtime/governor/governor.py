"""The governor: one level for each sample of the board's headroom."""

import math
from collections.abc import Iterable

from layerplan.instances.errors import InputError
from layerplan.runtime.governor.clock import Clock
from layerplan.runtime.governor.decision import Cause, Decision
from layerplan.runtime.governor.ladder import LARGEST_SHARE, RESOURCES, Ladder
from layerplan.runtime.governor.learning.footprints import Footprints
from layerplan.runtime.governor.learning.tracker import Tracker
from layerplan.runtime.governor.prices import Prices, Watched
from layerplan.runtime.governor.stages.jumps import JumpMonitor
from layerplan.runtime.governor.stages.release import StagedRelease
from layerplan.runtime.governor.stages.reversals import ReversalDetector
from layerplan.runtime.governor.stages.suppression import suppression
from layerplan.runtime.governor.stages.swing import MOST_INSTABILITY, SwingIndex
from layerplan.runtime.governor.tuning import Tuning

DEEPEST_OVERDRAW = -3.0
PATIENCE_SWITCHES = 30
LEVELS_PER_SAMPLE = 8
"""A longer ladder is reviewed only every few samples, and at each jump, so that a sample costs the same."""


class Governor:
    """Chooses among levels, listed lightest first, and starts at level 0.

    A footprint is a level's estimated share of compute, memory and power. A score is what a second at that level is
    worth. In the same unit, `overload_cost` is the cost of a second of overload and `switch_cost` that of one switch.
    By default they are 10 and 3.3 times the span of the scores.
    """

    def __init__(
        self,
        footprints: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        overload_cost: float | None = None,
        switch_cost: float | None = None,
        *,
        tuning: Tuning | None = None,
    ) -> None:
        self.ladder = ladder = Ladder.of(footprints, scores, overload_cost, switch_cost)
        self.tuning = tuning = tuning or Tuning()
        self.patience = max(tuning.patience_seconds, PATIENCE_SWITCHES * ladder.switch_cost / ladder.span)
        """A level that has clearly fitted for this many seconds is taken, whatever the prices say."""
        self._level = self._previous = 0
        self._top = len(ladder.scores) - 1
        self._clock = Clock()
        self._trackers = [Tracker(tuning) for _ in RESOURCES]
        self._footprints = [Footprints(ladder, resource, tuning) for resource in range(len(RESOURCES))]
        self._prices = Prices(ladder, tuning)
        self._jumps = JumpMonitor(tuning)
        self._reversals = [ReversalDetector(own, tuning) for own in self._footprints]
        self._swing = SwingIndex(tuning)
        self._suppressions = [suppression(grade, self._top + 1, tuning) for grade in range(MOST_INSTABILITY + 1)]
        self._release = StagedRelease(tuning)
        self._cause = Cause.START
        self._missing: int | None = None
        self._read_at = [0.0, 0.0, 0.0]
        self._debt = self._overdrawn_seconds = self._unreviewed_seconds = 0.0
        self._unreviewed = self._blamed = 0
        self._needs_compute = any(footprint[0] for footprint in ladder.footprints)

    @property
    def level(self) -> int:
        return self._level

    @property
    def swing_index(self) -> float:
        return self._swing.index

    def observe(
        self, seconds: float, compute: float | None, memory: float | None = None, power: float | None = None
    ) -> int:
        """Take the free share of each resource, which is below 0 when overdrawn, and return the level to run.

        None or NaN is a missing reading. Memory or power that has never been read is taken to have no sensor.
        """
        headrooms = [_checked(compute, "compute"), _checked(memory, "memory"), _checked(power, "power")]
        self._clock.advance(seconds)
        self._previous = self._level
        watched = self._follow(headrooms)
        if not watched:
            self._cause, self._missing = Cause.MISSING, self._missing or 0
            return self._level
        reviewed = self._review(watched)
        level = self._relief(watched, headrooms)
        if level is None:
            level = self._recovery(watched, reviewed)
        if level != self._level:
            self._switch(level)
        return level

    def _follow(self, headrooms: list[float | None]) -> Watched:
        """Run the first three stages, and count the calm for the fifth. Returns the resources that were read."""
        clock, jumps, slopes = self._clock, self._jumps, [0.0, 0.0, 0.0]
        self._missing = None
        for resource, tracker in enumerate(self._trackers):
            headroom = headrooms[resource]
            if headroom is not None:
                slopes[resource] = -tracker.compare(1 - headroom, clock.now - self._read_at[resource], clock.usual)
                self._read_at[resource] = clock.now
            elif tracker.started or (resource == 0 and self._needs_compute):
                self._missing = resource
        if headrooms[0] is not None or headrooms[1] is not None or headrooms[2] is not None:
            jumps.update(slopes)
        watched: Watched = []
        steepest, pressure, flipped = 0.0, 0.0, False
        for resource, tracker in enumerate(self._trackers):
            if headrooms[resource] is None:
                continue
            jumped, detector = jumps.jumped[resource], self._reversals[resource]
            tracker.absorb(jumped)
            if detector.update(tracker.settled_reading(), tracker.scatter, jumped):
                self._swing.add(clock.now, resource, detector.last)
                flipped = flipped or detector.last.coefficient > 0
            steepest, pressure = max(steepest, abs(slopes[resource])), max(pressure, tracker.pressure)
            watched.append((tracker, detector.footprints))
        self._swing.update(clock.now)
        if self._missing is None:
            self._release.update(steepest, pressure, flipped)
        return watched

    def _review(self, watched: Watched) -> bool:
        """Note which levels fit. Time without all the readings is no evidence for any of them."""
        if self._missing is not None:
            return False
        self._unreviewed += LEVELS_PER_SAMPLE
        self._unreviewed_seconds += self._clock.step
        if self._unreviewed <= self._top and True not in self._jumps.jumped:
            return False
        seconds, self._unreviewed, self._unreviewed_seconds = self._unreviewed_seconds, 0, 0.0
        for tracker, own in watched:
            own.age(self._level, tracker.load, seconds, self.patience / 2)
        self._prices.record(watched, self._level, seconds, self._clock.usual)
        return True

    def _relief(self, watched: Watched, headrooms: list[float | None]) -> int | None:
        """A lighter level, or this one while it is in trouble, or None if all is well."""
        prices, level, clock = self._prices, self._level, self._clock
        lighten = self._suppressions[self._swing.instability].lighten
        overdrawn = False
        for headroom in headrooms:
            overdrawn = overdrawn or (headroom is not None and headroom < 0)
        if overdrawn:
            self._overdrawn_seconds += clock.step
        elif self._missing is None:
            self._overdrawn_seconds = 0.0
        if not level:
            self._cause = Cause.BOTTOM
            return 0 if overdrawn else None
        loss = prices.loss(watched, level, lighten)
        self._debt = max(0.0, self._debt + loss * clock.step)
        if loss > 0 and self._debt > prices.bearable(level, clock.usual):
            self._cause = Cause.OVERDRAWN
        elif overdrawn and self._overdrawn_seconds >= max(self.tuning.relief_seconds, 4.5 * clock.usual):
            self._cause = Cause.LASTING
        else:
            self._cause = Cause.BEARING
            return level if overdrawn or loss > 0 else None
        return prices.best_landing(watched, level, clock.usual)

    def _recovery(self, watched: Watched, reviewed: bool) -> int:
        level, instability = self._level, self._swing.instability
        limits = self._suppressions[instability]
        if level == self._top:
            self._cause = Cause.TOP
        elif self._missing is not None:
            self._cause = Cause.MISSING
        elif self._jumps.episode:
            self._cause = Cause.EPISODE
        elif not (steps := self._release.granted(instability, limits.steps)):
            self._cause = Cause.HELD
        else:
            self._cause = Cause.UNPAID if self._prices.spells[level + 1].fits else Cause.NO_ROOM
            if reviewed:
                highest = min(self._top, level + steps)
                better, _ = self._prices.best_climb(watched, level, highest, limits.recover, self._clock.usual)
                if better > level:
                    self._cause = Cause.PAYS
                    return better
                if not instability and (better := self._prices.long_affordable(watched, level, self.patience)) > level:
                    self._cause = Cause.PATIENCE
                    return better
        return level

    def _switch(self, new: int) -> None:
        old, calm = self._level, not self._jumps.episode
        self._blamed = self._tightest(old)
        for resource, tracker in enumerate(self._trackers):
            own, detector = self._footprints[resource], self._reversals[resource]
            if detector.switched(old, new, tracker.scatter, calm):
                self._swing.add(self._clock.now, resource, detector.last)
            if tracker.started:
                tracker.shift(own.shares[new] - own.shares[old], own.variance(old, new), calm)
        self._level, self._debt, self._overdrawn_seconds = new, 0.0, 0.0
        self._release.restart()

    def _headrooms(self, level: int) -> list[float | None]:
        return [
            1 - tracker.load - own.shares[level] + own.shares[self._level] if tracker.started else None
            for tracker, own in zip(self._trackers, self._footprints, strict=True)
        ]

    def _tightest(self, level: int) -> int:
        rooms = [math.inf if room is None else room for room in self._headrooms(level)]
        return rooms.index(min(rooms))

    def explain(self) -> Decision:
        """The last decision, with its reason and each stage's value."""
        level, swing, cause = self._level, self._swing, self._cause
        tightest = self._blamed if level < self._previous else self._tightest(level + (cause is Cause.NO_ROOM))
        names = {"tightest": RESOURCES[tightest], "missing": RESOURCES[self._missing or 0]}
        limits = self._suppressions[swing.instability]
        return Decision(
            seconds=self._clock.given,
            level=level,
            previous_level=self._previous,
            reason=cause.value.format(level=level, above=level + 1, **names),
            cause=cause,
            headroom=tuple(self._headrooms(level)),
            jump_grade=self._jumps.grade,
            episode=self._jumps.episode,
            reversals=tuple(detector.last for detector in self._reversals),
            dominant=None if swing.dominant is None else RESOURCES[swing.dominant],
            flips=swing.flips,
            swing_index=swing.index,
            instability=swing.instability,
            suppression=limits,
            released_steps=self._release.granted(swing.instability, limits.steps),
            expected_seconds=1 / self._prices.spells[level].hazard(),
        )


def _checked(headroom: float | None, resource: str) -> float | None:
    if headroom is None or headroom != headroom:
        return None
    if headroom > LARGEST_SHARE:
        raise InputError(f"{resource}: {headroom:g} is not a free share; pass 0.4 for 40%")
    return max(DEEPEST_OVERDRAW, float(headroom))
