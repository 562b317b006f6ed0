"""Stage 3, the swing index: how badly have we been going back and forth?"""

from collections import deque

from layerplan.runtime.governor.stages.reversals import GROWTH_GRADES, Reversal
from layerplan.runtime.governor.tuning import Tuning

MOST_INSTABILITY = 3
MOST_FLIPS = 32
LARGE_CHANGE = 0.1


class SwingIndex:
    def __init__(self, tuning: Tuning) -> None:
        self._seconds, self._grade = tuning.swing_seconds, tuning.swing_grade
        self._flips: list[deque[tuple[float, Reversal]]] = [deque(maxlen=MOST_FLIPS) for _ in range(3)]
        self._next_expiry = float("inf")
        self.dominant: int | None = None
        self.flips = 0
        self.index = 0.0
        self.instability = 0

    def add(self, now: float, resource: int, reversal: Reversal) -> None:
        if reversal.coefficient:
            self._flips[resource].append((now + self._seconds, reversal))
            self._next_expiry = now

    def update(self, now: float) -> None:
        if now < self._next_expiry:
            return
        for flips in self._flips:
            while flips and flips[0][0] <= now:
                flips.popleft()
        self._next_expiry = min((flips[0][0] for flips in self._flips if flips), default=float("inf"))
        coefficients = [max((flip.coefficient for _, flip in flips), default=0) for flips in self._flips]
        highest = max(coefficients)
        if not highest:
            self.dominant, self.flips, self.index, self.instability = None, 0, 0.0, 0
            return
        tied = [resource for resource in range(3) if coefficients[resource] == highest]
        self.dominant = max(tied, key=lambda resource: len(self._flips[resource]))
        flips = self._flips[self.dominant]
        size = min(1.0, max(abs(flip.own) for _, flip in flips) / LARGE_CHANGE)
        self.flips = len(flips)
        self.index = (highest + (len(tied) > 1)) / len(GROWTH_GRADES) * (1 + size) / 2 * self.flips
        self.instability = min(MOST_INSTABILITY, int(self.index / self._grade))
