"""A row of the dispatch table, and its waits for other rows.

The table says what each device starts in one hyperperiod, and repeats for ever.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class RowWait(NamedTuple):
    """A wait for one run of a row, which may lie in an earlier hyperperiod."""

    row: "DispatchRow"
    back: int
    """How many hyperperiods earlier the awaited run is: 0 for the waiting row's own, 1 for the one before."""


@dataclass(slots=True, eq=False)
class DispatchRow:
    """Layers of one job that are consecutive in the file and run back to back on one device."""

    device: str
    start: float
    """The start within the hyperperiod. The end may lie beyond the hyperperiod."""
    end: float
    lap: int
    """How many hyperperiods after its job's own the row runs. Compare `release` with `start + lap * hyperperiod`."""
    task: str
    job: int
    release: float
    first_layer: str
    last_layer: str
    takes_time: bool
    """A row that takes no time has no place in its device's order, nor in any `waits_for`."""
    waits_for: list["DispatchRow"] = field(default_factory=list, repr=False)
    """The rows whose outputs it needs: those of its own job, or the last ones of the tasks that its task is after."""
    reads_from: Sequence[RowWait] = field(default=(), repr=False)
    """The last rows of the jobs whose outputs the schedule gives it through `reads`."""
    freed_by: Sequence[RowWait] = field(default=(), repr=False)
    """The rows just before it on other devices that share hardware with its own, through `occupies`."""
    number: int = 0
    """Its position in the table."""


JobKey = tuple[str, int]
"""A task's name, and the number of one of its jobs in the hyperperiod."""
