"""Stage 4, suppression: the less stable we have been, the smaller the steps and the wider the dead band.

Instability grades the governor's recent oscillation from 0 to 3. A climb is a switch to a heavier level, and headroom
is the free fraction of a resource.
"""

from dataclasses import dataclass

from layerplan.runtime.governor.stages.swing import MOST_INSTABILITY
from layerplan.runtime.governor.tuning import GovernorTuning


@dataclass(frozen=True, slots=True)
class Suppression:
    """The limits that one grade of instability puts on the governor's switches."""

    steps: int
    """The most levels in one climb. A step down is never limited."""
    lighten: float
    """A headroom below this, on any resource, is an overload. It is 0 or negative, so instability tolerates more."""
    recover: float
    """A climb must leave every headroom above this."""


def suppression(instability: int, levels: int, tuning: GovernorTuning) -> Suppression:
    """The limits at a grade of instability, on a ladder of so many levels. Each grade halves the longest climb."""
    steps = 1 if instability == MOST_INSTABILITY else max(1, (levels - 1) >> instability)
    return Suppression(steps, 0.0 - instability * tuning.lighten_step, instability * tuning.recover_step)
