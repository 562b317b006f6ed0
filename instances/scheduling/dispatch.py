"""The dispatch table: what each device starts, and when, in one hyperperiod.

A *piece* is some layers of one job that run back to back on one device, and each piece becomes one *row*. A row's `lap`
is the hyperperiod in which it starts, counted from its job's own. A device's *hardware* is the devices that it
`occupies`, which are busy while it runs, or else the device itself.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from layerplan.core import limits
from layerplan.instances.scheduling.checker.jobs import ScheduledJob, cycle_of, lay_out, resolution_of
from layerplan.instances.scheduling.dispatch_pieces import Piece, last_pieces, pieces_of
from layerplan.instances.scheduling.dispatch_rows import DispatchRow, JobKey, RowWait
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import TaskSchedule

COLUMNS = ("row", "device", "start", "end", "lap", "task", "job", "release", "first_layer", "last_layer", "waits_for")
READS_FROM = "reads_from"
"""A further column in the table of a workload with `reads`."""
FREED_BY = "freed_by"
"""A further column in the table of a workload with `occupies`."""
PLACED_ON = "placed_on"
"""A further column in a table with rows that take no time. It names their device, and their `device` is empty."""


@dataclass(frozen=True)
class Dispatch:
    """The rows of one hyperperiod."""

    workload: Workload
    hyperperiod: float
    rows: list[DispatchRow]
    """The rows, sorted by device and then by start. Those that take no time come last, by start."""

    @property
    def has_reads(self) -> bool:
        """Whether any task of the workload has `reads`."""
        return any(task.reads for task in self.workload.tasks)

    @property
    def shares_hardware(self) -> bool:
        """Whether any device of the workload has `occupies`."""
        return any(hardware != [device] for device, hardware in self.workload.occupied().items())


def count_jobs(workload: Workload) -> dict[str, int]:
    """How many jobs each task has in a hyperperiod. Refuses a hyperperiod that is too long to unroll."""
    timings = workload.timings()
    cycle = cycle_of(timings)
    counts = {name: int(cycle / timing.period) for name, timing in timings.items()}
    runs = sum(counts[task.name] * len(task.layers) for task in workload.tasks)
    limits.require_at_most(runs, limits.UNROLLED_RUNS, "layer runs in its hyperperiod")
    return counts


def dispatch_table(workload: Workload, schedule: list[TaskSchedule], stretch: float = 1.0) -> Dispatch:
    """Unroll a valid schedule over one hyperperiod.

    All times are multiplied by `stretch`. For a schedule solved for `margin`, that gives each row its reserved length.
    """
    timings = workload.timings()
    jobs = lay_out(workload, schedule, stretch)
    resolution = resolution_of(workload)
    cycle = cycle_of(timings)
    counts = count_jobs(workload)
    rows: list[DispatchRow] = []
    last_rows: dict[JobKey, list[DispatchRow]] = {}
    reads_for: dict[DispatchRow, list[str]] = {}  # the tasks whose `reads` each row must wait for
    num_waits = 0
    for name, timing in timings.items():
        pieces = [pieces_of(job, resolution) for job in jobs[name]]
        for number in range(counts[name]):
            listed = number % len(pieces)  # a strictly periodic schedule lists one job, which all others repeat
            job = jobs[name][listed]
            shift = float((number - listed) * timing.period)
            job_rows = list[DispatchRow]()
            for piece in pieces[listed]:
                # A piece without inputs in its own job waits for the last rows of the tasks that its task is after.
                leaders_rows = (row for leader in job.task.after for row in last_rows[leader, number])
                producers = [job_rows[source] for source in sorted(piece.inputs)] or list(leaders_rows)
                row = _new_row(job, piece, number, shift, cycle, resolution)
                row.waits_for = _taking_time(producers)
                job_rows.append(row)
                # No `waits_for` names a row that takes no time, so the rows behind it take over its reads.
                readers = [task for other in producers if not other.takes_time for task in reads_for.get(other, ())]
                if job.task.reads and not piece.inputs:
                    readers.append(name)
                if readers:
                    reads_for[row] = list(dict.fromkeys(readers))
                num_waits += len(row.waits_for) + len(readers)
                limits.require_at_most(num_waits, limits.WAITS, "pairs of rows that wait for each other")
            last_rows[name, number] = [job_rows[position] for position in last_pieces(pieces[listed])]
            rows += job_rows
    position = {device: index for index, device in enumerate(workload.device_names())}
    rows.sort(key=lambda row: (position[row.device] if row.takes_time else len(position), row.start, row.end))
    for number, row in enumerate(rows):
        row.number = number
    table = Dispatch(workload, float(cycle), rows)
    if table.has_reads:
        from layerplan.instances.scheduling.dispatch_reads import link_readers  # which loads numpy

        link_readers(rows, reads_for, jobs, counts, resolution)
    if table.shares_hardware:
        _link_shared_hardware(rows, workload.occupied())
    return table


def _new_row(
    job: ScheduledJob, piece: Piece, number: int, shift: float, cycle: Fraction, resolution: float
) -> DispatchRow:
    """Make a piece's row for the job `number`, which runs `shift` later than `job`. `cycle` is the hyperperiod."""
    first = job.runs[piece.first]
    last = job.runs[piece.last]
    lap = math.floor((first.start + shift + resolution) / float(cycle))
    lap_start = float(lap * cycle) if lap else 0.0
    start = max(0.0, first.start + shift - lap_start)
    return DispatchRow(
        device=first.device,
        start=start,
        end=start + last.end - first.start,
        lap=lap,
        task=job.task.name,
        job=number,
        release=job.release + shift,
        first_layer=first.layer,
        last_layer=last.layer,
        takes_time=last.end > first.start,
    )


def _link_shared_hardware(rows: list[DispatchRow], occupied: dict[str, list[str]]) -> None:
    """Fill in `freed_by`: on all of its hardware a row waits for the row before, unless both have the same device."""
    timed = sorted((row for row in rows if row.takes_time), key=lambda row: (row.start, row.end))
    last = {hardware: row for row in timed for hardware in occupied[row.device]}
    previous = {hardware: RowWait(row, 1) for hardware, row in last.items()}  # at first, those of 1 hyperperiod back
    num_waits = 0
    for row in timed:
        before = (previous[hardware] for hardware in occupied[row.device])
        row.freed_by = list(dict.fromkeys(wait for wait in before if wait.row.device != row.device))
        previous.update(dict.fromkeys(occupied[row.device], RowWait(row, 0)))
        num_waits += len(row.freed_by)
        limits.require_at_most(num_waits, limits.WAITS, "pairs of rows that share hardware")


def _taking_time(rows: list[DispatchRow]) -> list[DispatchRow]:
    """The rows, with each that takes no time replaced by those that it waits for."""
    replaced = (other for row in rows for other in ([row] if row.takes_time else row.waits_for))
    return list(dict.fromkeys(replaced))
