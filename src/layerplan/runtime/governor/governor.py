"""The governor: a controller that chooses one level for each sample of the board's headroom.

For each sample it updates its estimates (`LoadMonitor`), steps down if staying is expected to cost more than a switch,
and otherwise climbs if that is expected to pay (`CostModel`) and the stages that damp oscillation allow it.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task. Headroom is the
free fraction of a resource, which is overdrawn when that is negative.

The stages are in `stages/`. They detect jumps, which are sudden changes in the load of other programs, and grade our
recent oscillation as an instability from 0 to 3. The higher that grade, the shorter and later the climbs.
"""

import math
from collections.abc import Iterable

from layerplan.core.errors import InputError
from layerplan.runtime.governor.cost_model import CostModel
from layerplan.runtime.governor.decision import Cause, Decision
from layerplan.runtime.governor.ladder import LARGEST_SHARE, RESOURCES, GovernorLadder
from layerplan.runtime.governor.monitor import LoadMonitor
from layerplan.runtime.governor.stages.release import StagedRelease
from layerplan.runtime.governor.stages.suppression import suppression
from layerplan.runtime.governor.stages.swing import MOST_INSTABILITY
from layerplan.runtime.governor.tuning import GovernorTuning

DEEPEST_OVERDRAW = -3.0
"""A headroom below this is taken as this, so that one wild reading cannot upset the estimates."""
PATIENCE_SWITCHES = 30
"""The patience is at least the time in which the best level's gain over the worst pays for this many switches.

The patience is how long a level must have fitted before it is taken whatever the cost model says.
"""
LEVELS_PER_SAMPLE = 8
"""How many levels are reviewed, to see whether they would fit, for each sample on average.

A longer ladder is reviewed only every few samples, and at each jump in the load, so that a sample costs about the same.
"""


class Governor:
    """Chooses among levels, listed lightest first, and starts at level 0.

    A footprint is a level's estimated fraction of compute, memory and power. A score is what a second at that level is
    worth. In the same unit, `overload_cost` is the cost of a second of overload and `switch_cost` that of one switch.
    By default they are 10 and 3.3 times the span of the scores. `tuning` replaces the constants of the method.
    """

    def __init__(
        self,
        footprints: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        overload_cost: float | None = None,
        switch_cost: float | None = None,
        *,
        tuning: GovernorTuning | None = None,
    ) -> None:
        ladder = GovernorLadder.of(footprints, scores, overload_cost, switch_cost)
        tuning = tuning or GovernorTuning()
        self.ladder = ladder
        self.tuning = tuning
        self.patience = max(tuning.patience_seconds, PATIENCE_SWITCHES * ladder.switch_cost / ladder.span)
        """A level that has clearly fitted for this many seconds is taken, whatever the cost model says."""
        self._top = len(ladder.scores) - 1
        self._monitor = LoadMonitor(ladder, tuning)
        self._costs = CostModel(ladder, tuning, self.patience)
        self._suppressions = [suppression(grade, self._top + 1, tuning) for grade in range(MOST_INSTABILITY + 1)]
        self._release = StagedRelease(tuning)

        # The last decision.
        self._level = 0
        self._previous = 0
        self._cause = Cause.START
        self._bottleneck = self._monitor.resources[0]  # the resource that caused the last step down
        self._held_until = 0.0  # no climb comes before this time

        # The case for stepping down.
        self._accumulated_loss = 0.0
        self._overdrawn_seconds = 0.0
        self._overdrawn_samples = 0
        self._awaits_relief = False  # every reading since our last step down has been overdrawn
        self._last_overdrawn = 0  # the index of the resource that was last read as overdrawn

        # Since the last review of which levels fit.
        self._unreviewed_seconds = 0.0
        self._review_credit = 0  # in levels

    @property
    def level(self) -> int:
        """The level to run now."""
        return self._level

    @property
    def swing_index(self) -> float:
        """How much the recent switches have gone back and forth. It is 0 if none has undone another."""
        return self._monitor.swing.index

    def observe(
        self, seconds: float, compute: float | None, memory: float | None = None, power: float | None = None
    ) -> int:
        """Take the free fraction of each resource, which is below 0 when overdrawn, and return the level to run.

        `seconds` is the time of the sample, on any clock. None or NaN is a missing reading. Memory or power that has
        never been read is taken to have no sensor.
        """
        headrooms = [_checked(compute, "compute"), _checked(memory, "memory"), _checked(power, "power")]
        monitor = self._monitor
        monitor.update(seconds, headrooms)
        self._previous = self._level
        if not monitor.read:
            self._cause = Cause.MISSING
            return self._level
        reviewed = monitor.missing is None and self._review()
        level = self._consider_step_down(headrooms)
        if level is None:
            level = self._consider_climb(reviewed)
        if level != self._level:
            self._switch(level)
        return level

    def _review(self) -> bool:
        """Count whether the sample was calm, and review which levels fit. Returns False if the review is put off."""
        monitor = self._monitor
        self._release.update(monitor.steepest, monitor.drift_score, monitor.flipped)
        self._review_credit += LEVELS_PER_SAMPLE
        self._unreviewed_seconds += monitor.clock.step
        if self._review_credit <= self._top and not monitor.jumped:
            return False
        seconds = self._unreviewed_seconds
        self._review_credit = 0
        self._unreviewed_seconds = 0.0
        for resource in monitor.read:
            resource.footprints.age(self._level, resource.tracker.load, seconds, self.patience / 2)
        self._costs.record(monitor.read, self._level, seconds, monitor.clock.usual)
        return True

    def _consider_step_down(self, headrooms: list[float | None]) -> int | None:
        """Return a lighter level, or this one if a shortage does not yet justify a switch, or None if all is well.

        The expected loss is accumulated as in a CUSUM test, until it is about the cost of a switch.
        """
        monitor = self._monitor
        level = self._level
        overdrawn = self._count_overdraw(headrooms)
        if level == 0:
            self._cause = Cause.BOTTOM
            return 0 if overdrawn else None
        loss = self._costs.loss(monitor.read, level, self._suppressions[monitor.swing.instability].lighten)
        self._accumulated_loss = max(0.0, self._accumulated_loss + loss * monitor.clock.step)
        if loss > 0 and self._accumulated_loss > self._costs.tolerated_loss(level, monitor.clock.usual):
            self._cause = Cause.OVERDRAWN
        elif (
            overdrawn
            and self._overdrawn_seconds >= self.tuning.overdraw_seconds
            and self._overdrawn_samples >= self.tuning.overdraw_samples
        ):
            self._cause = Cause.LASTING
        else:
            self._cause = Cause.BEARING
            return level if overdrawn or loss > 0 else None
        self._bottleneck = monitor.tightest(level, level)
        return self._costs.best_step_down(monitor.read, level, self._reaction())

    def _count_overdraw(self, headrooms: list[float | None]) -> bool:
        """Return whether a reading is overdrawn, and count it unless a slow sensor has yet to show our step down."""
        overdrawn = False
        counts = False
        for resource in self._monitor.read:
            headroom = headrooms[resource.index]
            if headroom is not None and headroom <= 0:
                overdrawn = True
                self._last_overdrawn = resource.index
                is_clearing = resource.tracker.sensor_is_falling() and resource.tracker.settled_reading() < 1
                counts = counts or not (self._awaits_relief and is_clearing)
        if counts:
            self._overdrawn_seconds += self._monitor.clock.step
            self._overdrawn_samples += 1
        elif not overdrawn and headrooms[self._last_overdrawn] is not None:
            self._awaits_relief = False
            self._overdrawn_seconds = 0.0
            self._overdrawn_samples = 0
        return overdrawn

    def _consider_climb(self, reviewed: bool) -> int:
        """Return a heavier level if the stages allow a climb and one is worth it, or else this one."""
        monitor = self._monitor
        level = self._level
        limits = self._suppressions[monitor.swing.instability]
        steps = self._release.granted(monitor.swing.instability, limits.steps)
        if level == self._top:
            self._cause = Cause.TOP
        elif monitor.missing is not None:
            self._cause = Cause.MISSING
        elif monitor.jumps.episode or monitor.clock.now < self._held_until:
            self._cause = Cause.EPISODE
        elif steps == 0:
            self._cause = Cause.HELD
        elif reviewed:
            return self._climb(self._costs.highest_eligible(level, min(self._top, level + steps)), limits.recover)
        else:
            self._cause = Cause.UNPAID if self._costs.hazards[level + 1].fits else Cause.NO_ROOM
        return level

    def _climb(self, highest: int, recover: float) -> int:
        """Return the best level up to `highest` that either pays for the switch or has fitted for the patience."""
        costs = self._costs
        read = self._monitor.read
        level = self._level
        if highest == level:
            self._cause = Cause.WAITING if costs.hazards[level + 1].fits else Cause.NO_ROOM
            return level
        paying = costs.best_climb(read, level, highest, recover, self._reaction())
        # `recover` is the headroom that a climb must leave. It is above 0 after oscillation, when every climb must pay.
        lasting = level if recover else costs.long_affordable(read, level, highest)
        if lasting > paying:
            self._cause = Cause.PATIENCE
            return lasting
        self._cause = Cause.PAYS if paying > level else Cause.UNPAID
        return paying

    def _reaction(self) -> float:
        """The seconds of overload that pass before we can step down, by the sensor of the resource that limits us."""
        lag = self._monitor.tightest(self._level, self._top).tracker.lag
        samples = 1 + lag.delay + self.tuning.reaction_lags * lag.time_constant
        return samples * self._monitor.clock.usual + self.tuning.reaction_seconds

    def _switch(self, new: int) -> None:
        clock = self._monitor.clock
        self._monitor.switched(self._level, new)
        self._costs.switched(self._level, new)
        self._release.restart()
        self._awaits_relief = new < self._level
        self._level = new
        self._accumulated_loss = 0.0
        self._overdrawn_seconds = 0.0
        self._overdrawn_samples = 0
        self._held_until = clock.now + min(self.tuning.hold_samples * clock.usual, self.tuning.longest_episode)

    def explain(self) -> Decision:
        """The last decision, with its reason and each stage's value."""
        monitor = self._monitor
        level = self._level
        cause = self._cause
        if level < self._previous:
            tightest = self._bottleneck
        else:
            tightest = monitor.tightest(level, level + 1 if cause is Cause.NO_ROOM else level)
        names = {"tightest": RESOURCES[tightest.index], "missing": RESOURCES[(monitor.missing or tightest).index]}
        swing = monitor.swing
        limits = self._suppressions[swing.instability]
        return Decision(
            seconds=monitor.clock.given,
            level=level,
            previous_level=self._previous,
            reason=cause.value.format(level=level, above=level + 1, **names),
            cause=cause,
            headroom=tuple(
                resource.headroom(level, level) if resource.tracker.started else None for resource in monitor.resources
            ),
            jump_grade=monitor.jumps.grade,
            episode=monitor.jumps.episode,
            reversals=tuple(resource.reversals.last for resource in monitor.resources),
            dominant=None if swing.dominant is None else RESOURCES[swing.dominant],
            flips=swing.flips,
            swing_index=swing.index,
            instability=swing.instability,
            suppression=limits,
            released_steps=self._release.granted(swing.instability, limits.steps),
            expected_seconds=1 / self._costs.hazards[level].hazard(),
        )


def _checked(headroom: float | None, resource: str) -> float | None:
    """A reading as a float, or None if it is missing. One that looks like a percentage is refused."""
    if headroom is None or math.isnan(headroom):
        return None
    if headroom > LARGEST_SHARE:
        raise InputError(f"{resource}: {headroom:g} is not a free share; pass 0.4 for 40%")
    return max(DEEPEST_OVERDRAW, float(headroom))
