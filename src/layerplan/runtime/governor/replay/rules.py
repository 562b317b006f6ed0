"""Three rules in common use, for comparison. Each starts at level 0 and never climbs without a reading."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

from layerplan.runtime.governor.ladder import Footprint


class Policy(Protocol):
    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int: ...


def _urge(headrooms: Footprint, low: float, high: float) -> int:
    """-1 if any headroom is below `low`, and 1 if all are above `high`. NaN is neither."""
    compute, memory, power = headrooms
    if compute < low or memory < low or power < low:
        return -1
    return int(compute > high and memory > high and power > high)


class ThresholdRule:
    """One step down whenever a headroom is below `low`, and one up whenever all are above `high`."""

    def __init__(self, footprints: Sequence[Footprint], low: float, high: float) -> None:
        self._top, self._low, self._high, self._level = len(footprints) - 1, low, high, 0

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        self._level = min(self._top, max(0, self._level + _urge((compute, memory, power), self._low, self._high)))
        return self._level


class BackoffRule:
    """Thresholds as WebRTC uses them: each climb waits, and the wait doubles after a climb that did not last."""

    LONGEST_WAITS = 8
    SECONDS_BETWEEN_DROPS = 1.0

    def __init__(self, footprints: Sequence[Footprint], low: float, high: float, wait: float) -> None:
        self._top, self._low, self._high, self._level = len(footprints) - 1, low, high, 0
        self._shortest = self._wait = wait
        self._last_step, self._moved_at = 0, float("nan")

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        if self._moved_at != self._moved_at:
            self._moved_at = seconds
        step, held = _urge((compute, memory, power), self._low, self._high), seconds - self._moved_at
        if step and 0 <= self._level + step <= self._top:
            if held < (self._wait if step > 0 else self.SECONDS_BETWEEN_DROPS):
                return self._level
            if step < 0:
                short_lived = self._last_step > 0 and held < self._shortest
                self._wait = min(2 * self._wait, self.LONGEST_WAITS * self._shortest) if short_lived else self._shortest
            self._level, self._last_step, self._moved_at = self._level + step, step, seconds
        return self._level


class WindowRule:
    """As Kubernetes stabilises its autoscaler: the most cautious of the levels recommended in the last `seconds`.

    It recommends the heaviest level whose declared footprint would leave `reserve` of each resource.
    """

    def __init__(self, footprints: Sequence[Footprint], reserve: float, seconds: float) -> None:
        self._footprints, self._reserve, self._seconds, self._level = footprints, reserve, seconds, 0
        self._rising: deque[tuple[int, float]] = deque()  # only those that may yet be the least, with their times

    def observe(self, seconds: float, compute: float, memory: float, power: float) -> int:
        ours = self._footprints[self._level]
        complete = compute == compute and memory == memory and power == power
        compute, memory, power = (
            compute + ours[0] - self._reserve,
            memory + ours[1] - self._reserve,
            power + ours[2] - self._reserve,
        )
        advice = len(self._footprints) - 1
        while advice and ((asks := self._footprints[advice])[0] > compute or asks[1] > memory or asks[2] > power):
            advice -= 1
        while self._rising and self._rising[-1][0] >= advice:
            self._rising.pop()
        self._rising.append((advice, seconds))
        while self._rising[0][1] <= seconds - self._seconds:
            self._rising.popleft()
        self._level = self._rising[0][0] if complete else min(self._level, self._rising[0][0])
        return self._level


def usual_rules(footprints: Sequence[Footprint]) -> dict[str, Policy]:
    """With the settings that a careful engineer would choose: a climb needs room for the ladder's largest step."""
    pairs = pairwise(footprints)
    step = max((above - below for pair in pairs for below, above in zip(*pair, strict=True)), default=0.0)
    return {
        "thresholds": ThresholdRule(footprints, 0.0, step + 0.05),
        "back-off": BackoffRule(footprints, 0.0, step, wait=15.0),
        "window": WindowRule(footprints, 0.0, seconds=40.0),
    }
