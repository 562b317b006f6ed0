"""Three rules in common use, for comparison. Each starts at level 0 and never climbs without a reading.

Levels are numbered from the lightest, and a climb is a switch to a heavier one. Headroom is the free fraction of a
resource, and a footprint is the fraction that a level takes.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

from layerplan.runtime.governor.ladder import Footprint


class SwitchingPolicy(Protocol):
    """Anything that chooses a level for each sample: the governor, or one of the rules."""

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        """Take a sample's time and free fractions, with NaN for a missing one, and return the level to run."""


def _threshold_step(headrooms: Footprint, low: float, high: float) -> int:
    """Return -1 if any headroom is below `low`, 1 if all are above `high`, and else 0. NaN is neither."""
    compute, memory, power = headrooms
    if compute < low or memory < low or power < low:
        return -1
    return 1 if compute > high and memory > high and power > high else 0


class ThresholdRule:
    """One step down whenever a headroom is below `low`, and one up whenever all are above `high`."""

    def __init__(self, footprints: Sequence[Footprint], low: float, high: float) -> None:
        self._top = len(footprints) - 1
        self._low = low
        self._high = high
        self._level = 0

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        """Return the level after at most one step."""
        step = _threshold_step((compute, memory, power), self._low, self._high)
        self._level = min(self._top, max(0, self._level + step))
        return self._level


class BackoffRule:
    """Thresholds as WebRTC uses them: each climb waits, and the wait doubles after a climb that did not last."""

    LONGEST_WAITS = 8
    """The longest wait, as a multiple of the first."""
    SECONDS_BETWEEN_DROPS = 1.0
    """The least time between a switch and a step down."""

    def __init__(self, footprints: Sequence[Footprint], low: float, high: float, wait: float) -> None:
        self._top = len(footprints) - 1
        self._low = low
        self._high = high
        self._level = 0
        self._shortest = wait  # the seconds that a climb waits while there is no back-off
        self._wait = wait
        self._last_step = 0
        self._moved_at = float("nan")

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        """Return the level after at most one step, which is taken only once its wait is over."""
        if math.isnan(self._moved_at):  # the first sample
            self._moved_at = seconds
        step = _threshold_step((compute, memory, power), self._low, self._high)
        held = seconds - self._moved_at
        if step and 0 <= self._level + step <= self._top:
            if held < (self._wait if step > 0 else self.SECONDS_BETWEEN_DROPS):
                return self._level
            if step < 0:
                short_lived = self._last_step > 0 and held < self._shortest
                self._wait = min(2 * self._wait, self.LONGEST_WAITS * self._shortest) if short_lived else self._shortest
            self._level = self._level + step
            self._last_step = step
            self._moved_at = seconds
        return self._level


class WindowRule:
    """Kubernetes' stabilisation window: the most cautious of the levels recommended in the last `seconds`.

    It recommends the heaviest level whose declared footprint would leave `reserve` of each resource.
    """

    def __init__(self, footprints: Sequence[Footprint], reserve: float, seconds: float) -> None:
        self._footprints = footprints
        self._reserve = reserve
        self._seconds = seconds
        self._level = 0
        # A monotonic queue of (level, seconds): the recommendations that may yet be the window's minimum.
        self._rising: deque[tuple[int, float]] = deque()

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        """Add this sample's recommendation to the window, and return the window's minimum."""
        ours = self._footprints[self._level]
        complete = not (math.isnan(compute) or math.isnan(memory) or math.isnan(power))
        # The fractions that our own level may take. A missing reading gives NaN, which rules out no level.
        compute_room = compute + ours[0] - self._reserve
        memory_room = memory + ours[1] - self._reserve
        power_room = power + ours[2] - self._reserve
        advice = len(self._footprints) - 1
        while advice > 0:
            needs = self._footprints[advice]
            too_heavy = needs[0] > compute_room or needs[1] > memory_room or needs[2] > power_room
            if not too_heavy:
                break
            advice -= 1
        while self._rising and self._rising[-1][0] >= advice:
            self._rising.pop()
        self._rising.append((advice, seconds))
        while self._rising[0][1] <= seconds - self._seconds:
            self._rising.popleft()
        self._level = self._rising[0][0] if complete else min(self._level, self._rising[0][0])
        return self._level


def usual_rules(footprints: Sequence[Footprint]) -> dict[str, SwitchingPolicy]:
    """Make the three rules with the settings that a careful engineer would choose.

    Under the two threshold rules, a climb needs a headroom of at least `step`: the largest rise in any resource from
    one level to the next.
    """
    pairs = pairwise(footprints)
    step = max((above - below for pair in pairs for below, above in zip(*pair, strict=True)), default=0.0)
    return {
        "thresholds": ThresholdRule(footprints, 0.0, step + 0.05),
        "back-off": BackoffRule(footprints, 0.0, step, wait=15.0),
        "window": WindowRule(footprints, 0.0, seconds=40.0),
    }
