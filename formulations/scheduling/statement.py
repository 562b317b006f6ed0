"""All that the scheduling MIP is built from, in a form that is quick to send to the solver process."""

from fractions import Fraction
from typing import NamedTuple

from layerplan.core.vectors import Ints
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays


class Statement(NamedTuple):
    arrays: ScheduleArrays
    relaxed: ScheduleArrays
    """The model is stated on this, so that its proofs hold. Schedules are re-timed on `arrays`."""
    latest: Ints
    """By option: its last start."""
    tick_seconds: Fraction
    tick: float
    constant: float
    """The objective is `tick` times that in ticks, plus this."""
    jobs: list[int] | None
    """Jobs per hyperperiod by rhythm, for the literal form of rule 5. None asks for the compact form."""
    start: Placement | None = None
