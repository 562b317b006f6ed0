"""All that the scheduling MIP is built from, in a form that is quick to send to the solver process."""

from fractions import Fraction
from typing import NamedTuple

from layerplan.instances.scheduling.arrays import Arrays, Placement


class Statement(NamedTuple):
    arrays: Arrays
    relaxed: Arrays
    """The model is stated on this, so that its proofs hold. Schedules are re-timed on `arrays`."""
    tick_seconds: Fraction
    tick: float
    constant: float
    """The objective is `tick` times that in ticks, plus this."""
    jobs: list[int] | None
    """Jobs per hyperperiod by rhythm, for the literal form of rule 5. None asks for the compact form."""
    start: Placement | None = None
