"""The governor: one level for each sample of the board's headroom."""

from collections.abc import Iterable

from layerplan.core.errors import InputError
from layerplan.runtime.governor.decision import Cause, Decision
from layerplan.runtime.governor.ladder import LARGEST_SHARE, RESOURCES, Ladder
from layerplan.runtime.governor.prices import Prices
from layerplan.runtime.governor.stages.release import StagedRelease
from layerplan.runtime.governor.stages.suppression import suppression
from layerplan.runtime.governor.stages.swing import MOST_INSTABILITY
from layerplan.runtime.governor.tuning import Tuning
from layerplan.runtime.governor.watch import Watch

DEEPEST_OVERDRAW = -3.0
PATIENCE_SWITCHES = 30
LEVELS_PER_SAMPLE = 8
"""A longer ladder is reviewed only every few samples, and at each jump, so that a sample costs about the same."""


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
        self._watch = Watch(ladder, tuning)
        self._prices = Prices(ladder, tuning, self.patience)
        self._suppressions = [suppression(grade, self._top + 1, tuning) for grade in range(MOST_INSTABILITY + 1)]
        self._release = StagedRelease(tuning)
        self._cause = Cause.START
        self._blamed = self._watch.resources[0]  # for the last step down
        self._debt = self._overdrawn_seconds = self._unreviewed_seconds = self._held_until = 0.0
        self._overdrawn_samples = self._last_overdrawn = self._unreviewed = 0

    @property
    def level(self) -> int:
        return self._level

    @property
    def swing_index(self) -> float:
        return self._watch.swing.index

    def observe(
        self, seconds: float, compute: float | None, memory: float | None = None, power: float | None = None
    ) -> int:
        """Take the free share of each resource, which is below 0 when overdrawn, and return the level to run.

        None or NaN is a missing reading. Memory or power that has never been read is taken to have no sensor.
        """
        watch, headrooms = (
            self._watch,
            [_checked(compute, "compute"), _checked(memory, "memory"), _checked(power, "power")],
        )
        watch.take(seconds, headrooms)
        self._previous = self._level
        if not watch.read:
            self._cause = Cause.MISSING
            return self._level
        reviewed = watch.missing is None and self._review()
        level = self._relief(headrooms)
        if level is None:
            level = self._recovery(reviewed)
        if level != self._level:
            self._switch(level)
        return level

    def _review(self) -> bool:
        """Count the calm, and note which levels fit. Returns False if it is not their turn."""
        watch = self._watch
        self._release.update(watch.steepest, watch.pressure, watch.flipped)
        self._unreviewed += LEVELS_PER_SAMPLE
        self._unreviewed_seconds += watch.clock.step
        if self._unreviewed <= self._top and not watch.jumped:
            return False
        seconds, self._unreviewed, self._unreviewed_seconds = self._unreviewed_seconds, 0, 0.0
        for resource in watch.read:
            resource.footprints.age(self._level, resource.tracker.load, seconds, self.patience / 2)
        self._prices.record(watch.read, self._level, seconds, watch.clock.usual)
        return True

    def _relief(self, headrooms: list[float | None]) -> int | None:
        """A lighter level, or this one while it is in trouble, or None if all is well."""
        watch, prices, level, tuning = self._watch, self._prices, self._level, self.tuning
        overdrawn = self._count_overdraw(headrooms)
        if not level:
            self._cause = Cause.BOTTOM
            return 0 if overdrawn else None
        loss = prices.loss(watch.read, level, self._suppressions[watch.swing.instability].lighten)
        self._debt = max(0.0, self._debt + loss * watch.clock.step)
        if loss > 0 and self._debt > prices.bearable(level, watch.clock.usual):
            self._cause = Cause.OVERDRAWN
        elif (
            overdrawn
            and self._overdrawn_seconds >= tuning.relief_seconds
            and self._overdrawn_samples >= tuning.relief_samples
        ):
            self._cause = Cause.LASTING
        else:
            self._cause = Cause.BEARING
            return level if overdrawn or loss > 0 else None
        self._blamed = watch.tightest(level, level)
        return prices.best_landing(watch.read, level, self._reaction())

    def _count_overdraw(self, headrooms: list[float | None]) -> bool:
        """Whether a reading is overdrawn. It is not counted while a slow sensor has yet to show our relief."""
        overdrawn = counts = False
        for resource in self._watch.read:
            if (headroom := headrooms[resource.index]) is not None and headroom <= 0:
                overdrawn, self._last_overdrawn = True, resource.index
                counts = counts or resource.tracker.settled_reading() >= 1 or not resource.tracker.awaits_relief()
        if counts:
            self._overdrawn_seconds += self._watch.clock.step
            self._overdrawn_samples += 1
        elif not overdrawn and headrooms[self._last_overdrawn] is not None:
            self._overdrawn_seconds, self._overdrawn_samples = 0.0, 0
        return overdrawn

    def _recovery(self, reviewed: bool) -> int:
        watch, level = self._watch, self._level
        instability = watch.swing.instability
        limits = self._suppressions[instability]
        if level == self._top:
            self._cause = Cause.TOP
        elif watch.missing is not None:
            self._cause = Cause.MISSING
        elif watch.jumps.episode or watch.clock.now < self._held_until:
            self._cause = Cause.EPISODE
        elif not (steps := self._release.granted(instability, limits.steps)):
            self._cause = Cause.HELD
        else:
            self._cause = Cause.UNPAID if self._prices.spells[level + 1].fits else Cause.NO_ROOM
            if reviewed:
                return self._climb(self._prices.highest_due(level, min(self._top, level + steps)), limits.recover)
        return level

    def _climb(self, highest: int, recover: float) -> int:
        prices, read, level = self._prices, self._watch.read, self._level
        if highest == level:
            self._cause = Cause.WAITING if prices.spells[level + 1].fits else Cause.NO_ROOM
            return level
        paying = prices.best_climb(read, level, highest, recover, self._reaction())
        lasting = level if recover else prices.long_affordable(read, level, highest)
        self._cause = Cause.PATIENCE if lasting > paying else Cause.PAYS if paying > level else Cause.UNPAID
        return max(paying, lasting)

    def _reaction(self) -> float:
        """The seconds of overload that pass before we can step down, by the sensor of the resource that limits us."""
        lag = self._watch.tightest(self._level, self._top).tracker.lag
        samples = 1 + lag.delay + self.tuning.reaction_lags * lag.time_constant
        return samples * self._watch.clock.usual + self.tuning.reaction_seconds

    def _switch(self, new: int) -> None:
        clock = self._watch.clock
        self._watch.switched(self._level, new)
        self._prices.switched(self._level, new)
        self._release.restart()
        self._level, self._debt, self._overdrawn_seconds, self._overdrawn_samples = new, 0.0, 0.0, 0
        self._held_until = clock.now + min(self.tuning.hold_samples * clock.usual, self.tuning.longest_episode)

    def explain(self) -> Decision:
        """The last decision, with its reason and each stage's value."""
        watch, level, cause = self._watch, self._level, self._cause
        tightest = self._blamed if level < self._previous else watch.tightest(level, level + (cause is Cause.NO_ROOM))
        names = {"tightest": RESOURCES[tightest.index], "missing": RESOURCES[(watch.missing or tightest).index]}
        swing = watch.swing
        limits = self._suppressions[swing.instability]
        return Decision(
            seconds=watch.clock.given,
            level=level,
            previous_level=self._previous,
            reason=cause.value.format(level=level, above=level + 1, **names),
            cause=cause,
            headroom=tuple(x.headroom(level, level) if x.tracker.started else None for x in watch.resources),
            jump_grade=watch.jumps.grade,
            episode=watch.jumps.episode,
            reversals=tuple(resource.reversals.last for resource in watch.resources),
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
