"""Stage 3, the swing index: a measure of how much the governor's recent switches have oscillated."""

from collections import deque

from layerplan.runtime.governor.stages.reversals import GROWTH_GRADES, Reversal
from layerplan.runtime.governor.tuning import GovernorTuning

MOST_INSTABILITY = 3
"""The highest grade of instability."""
MOST_FLIPS = 32
"""The most flips that are remembered for one resource, which bounds the memory used."""
LARGE_CHANGE = 0.1
"""The change of a load, as a fraction of the resource, from which flips count in full. Tiny changes count half."""


class SwingIndex:
    """Counts the recent flips, which are switches that undid the one before, and grades them.

    A flip is kept as a `Reversal`, whose `coefficient` from 1 to 3 says how strongly it undid that switch. Resources 0,
    1 and 2 are compute, memory and power.
    """

    def __init__(self, tuning: GovernorTuning) -> None:
        self._seconds = tuning.swing_seconds
        self._grade = tuning.swing_grade
        self._flips: list[deque[tuple[float, Reversal]]] = [deque(maxlen=MOST_FLIPS) for _ in range(3)]
        """For each resource, its recent flips as (expiry time, reversal), the oldest first."""
        self._next_expiry = float("inf")
        self.dominant: int | None = None
        """The resource with the strongest reversal, or None if there is no recent flip."""
        self.flips = 0
        """The number of that resource's recent flips."""
        self.index = 0.0
        """The swing index: `flips`, weighted by the strongest reversal and the largest change."""
        self.instability = 0
        """The index as a grade from 0 to `MOST_INSTABILITY`."""

    def add(self, now: float, resource: int, reversal: Reversal) -> None:
        """Record what a switch did to one resource, if it was a flip. The index changes at the next `update`."""
        if reversal.coefficient:
            self._flips[resource].append((now + self._seconds, reversal))
            self._next_expiry = now

    def update(self, now: float) -> None:
        """Drop the flips that have expired, and work out the index again if anything has changed."""
        if now < self._next_expiry:
            return
        for flips in self._flips:
            while flips and flips[0][0] <= now:
                flips.popleft()
        self._next_expiry = min((flips[0][0] for flips in self._flips if flips), default=float("inf"))
        coefficients = [max((flip.coefficient for _, flip in flips), default=0) for flips in self._flips]
        highest = max(coefficients)
        if not highest:
            self.dominant = None
            self.flips = 0
            self.index = 0.0
            self.instability = 0
            return
        tied = [resource for resource in range(3) if coefficients[resource] == highest]
        self.dominant = max(tied, key=lambda resource: len(self._flips[resource]))
        flips = self._flips[self.dominant]
        size = min(1.0, max(abs(flip.own) for _, flip in flips) / LARGE_CHANGE)
        self.flips = len(flips)
        strength = highest + 1 if len(tied) > 1 else highest  # several resources that swing together are worse
        self.index = strength / len(GROWTH_GRADES) * (1 + size) / 2 * self.flips
        self.instability = min(MOST_INSTABILITY, int(self.index / self._grade))
