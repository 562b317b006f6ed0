"""All that the scheduling MIP is built from, in a form that is quick to send to the solver process."""

from fractions import Fraction
from typing import NamedTuple

from layerplan.core.vectors import Ints
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays


class MipInput(NamedTuple):
    """The input of the scheduling MIP."""

    arrays: ScheduleArrays
    """The array form on which solutions get their exact start times."""
    relaxed: ScheduleArrays
    """The array form on which the model is built. Its times are rounded down, so that the model's proofs hold."""
    latest: Ints
    """The last start of each option (a layer on a device), in ticks."""
    tick_seconds: Fraction
    """A tick, the unit of the arrays' times, in seconds."""
    tick: float
    """A tick in the workload's unit."""
    constant: float
    """The part of the objective that no schedule changes."""
    jobs: list[int] | None
    """The jobs per hyperperiod for each distinct period, in the hyperperiod form. None asks for the compact form."""
    start: Placement | None = None
    """A valid schedule that HiGHS starts from."""
