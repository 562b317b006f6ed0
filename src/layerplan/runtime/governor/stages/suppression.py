"""Stage 4, suppression: the less stable we have been, the smaller the steps and the wider the dead band."""

from dataclasses import dataclass

from layerplan.runtime.governor.stages.swing import MOST_INSTABILITY
from layerplan.runtime.governor.tuning import Tuning


@dataclass(frozen=True, slots=True)
class Suppression:
    steps: int
    """The most levels in one climb. Relief is never limited."""
    lighten: float
    """Any one headroom below this is an overload."""
    recover: float
    """A climb must leave every headroom above this."""


def suppression(instability: int, levels: int, tuning: Tuning) -> Suppression:
    steps = 1 if instability == MOST_INSTABILITY else max(1, (levels - 1) >> instability)
    return Suppression(steps, 0.0 - instability * tuning.lighten_step, instability * tuning.recover_step)
