"""One decision of the governor, with its reason and each stage's value.

A level is one variant for each task, and levels are numbered from the lightest. A climb is a switch to a heavier one.
"""

from dataclasses import dataclass
from enum import Enum

from layerplan.runtime.governor.stages.reversals import Reversal
from layerplan.runtime.governor.stages.suppression import Suppression


class Cause(Enum):
    """Why the governor moved or stayed. Each value is the template of a decision's `reason`."""

    START = "there is no reading yet"
    OVERDRAWN = "{tightest} is short, and staying costs more than a switch"
    LASTING = "{tightest} has stayed overdrawn"
    PAYS = "level {level} should fit for long enough to pay for the switch"
    PATIENCE = "level {level} has been affordable for a long time"
    BEARING = "{tightest} is short, but not yet for long enough to pay for a switch"
    BOTTOM = "{tightest} is overdrawn, but there is no lighter level"
    MISSING = "{missing} has no reading, so there is no climb"
    TOP = "this is the top level"
    EPISODE = "the load has not settled yet"
    HELD = "recent switches have swung back and forth, so recovery waits for calm"
    WAITING = "level {above} failed soon after it was last taken, so it waits longer this time"
    NO_ROOM = "{tightest} has no room for level {above}"
    UNPAID = "a heavier level may fit now, but not surely or long enough to pay for the switch"


@dataclass(frozen=True, slots=True)
class Decision:
    """What the governor decided at one sample, and why. Tuples of three are for compute, memory and power."""

    seconds: float | None
    """The caller's time of the sample, or None before the first."""
    level: int
    """The level to run from now on."""
    previous_level: int
    reason: str
    """The cause, as a sentence for the user."""
    cause: Cause
    headroom: tuple[float | None, ...]
    """The estimated free fractions at `level`, without lag and noise. None where there has never been a reading."""
    jump_grade: int
    """How steeply the load of other programs changed at this sample. From 3 on, it is a jump."""
    episode: bool
    """Whether the load has yet to settle after a jump. There is no climb until it has."""
    reversals: tuple[Reversal, ...]
    """The change of each resource's load around the latest switch that has been measured."""
    dominant: str | None
    """The resource whose load our switches have swung back and forth most, if any."""
    flips: int
    """How many recent switches undid the one before, on that resource."""
    swing_index: float
    """How much the recent switches have oscillated, by the number, size and growth of the flips."""
    instability: int
    """The swing index as a grade from 0 to 3."""
    suppression: Suppression
    """The limits that this grade sets."""
    released_steps: int
    """How many levels a climb may go up now."""
    expected_seconds: float
    """How long `level` is expected to stay affordable."""

    def __str__(self) -> str:
        if self.level == self.previous_level:
            return f"level {self.level}: {self.reason}"
        return f"level {self.previous_level} -> {self.level}: {self.reason}"
