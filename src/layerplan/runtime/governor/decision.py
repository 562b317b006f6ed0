"""One decision of the governor, with its reason and each stage's value."""

from dataclasses import dataclass
from enum import Enum

from layerplan.runtime.governor.stages.reversals import Reversal
from layerplan.runtime.governor.stages.suppression import Suppression


class Cause(Enum):
    """Why the governor moved or stayed. Each value is the pattern of the reason."""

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
    """Tuples of three are for compute, memory and power."""

    seconds: float | None
    level: int
    previous_level: int
    reason: str
    cause: Cause
    headroom: tuple[float | None, ...]
    """At `level`, as estimated: lag and noise are taken out. None where there has never been a reading."""
    jump_grade: int
    episode: bool
    reversals: tuple[Reversal, ...]
    """Around the latest switch that has been weighed."""
    dominant: str | None
    flips: int
    swing_index: float
    instability: int
    suppression: Suppression
    released_steps: int
    expected_seconds: float
    """How long `level` is expected to stay affordable."""

    def __str__(self) -> str:
        moved = self.level != self.previous_level
        return f"level {f'{self.previous_level} -> ' * moved}{self.level}: {self.reason}"
