"""The dispatch table: what each device starts, and when, in one hyperperiod."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from layerplan.instances import limits
from layerplan.instances.scheduling.checker.jobs import Job, Run, cycle_of, lay_out, tolerance_of
from layerplan.instances.scheduling.schedule import TaskSchedule
from layerplan.instances.scheduling.workload import Workload

COLUMNS = ("row", "device", "start", "end", "lap", "task", "job", "release", "first_layer", "last_layer", "waits_for")


@dataclass(slots=True)
class Row:
    """Layers of one job that are consecutive in the file and run back to back on one device."""

    device: str
    start: float
    """Within the hyperperiod. The end may lie beyond it."""
    end: float
    lap: int
    """How many hyperperiods after the one of its job's release the row runs."""
    task: str
    job: int
    release: float
    first_layer: str
    last_layer: str
    waits_for: list["Row"] = field(default_factory=list, repr=False)
    number: int = 0


@dataclass(frozen=True)
class Dispatch:
    workload: Workload
    hyperperiod: float
    rows: list[Row]
    """By device, and then by start."""


def jobs_per_cycle(workload: Workload) -> dict[str, int]:
    """By task. Refuses a hyperperiod that is too long to unroll."""
    timings = workload.timings()
    cycle = cycle_of(timings)
    counts = {name: int(cycle / timing.period) for name, timing in timings.items()}
    runs = sum(counts[task.name] * len(task.layers) for task in workload.tasks)
    limits.require_at_most(runs, limits.UNROLLED_RUNS, "layer runs in its hyperperiod")
    return counts


def dispatch_table(workload: Workload, schedule: list[TaskSchedule], stretch: float = 1.0) -> Dispatch:
    """`schedule` must be valid. With `stretch`, each row is as long as a margin's schedule reserves for it."""
    timings, jobs, tolerance = workload.timings(), lay_out(workload, schedule, stretch), tolerance_of(workload)
    cycle = cycle_of(timings)
    counts, length = jobs_per_cycle(workload), float(cycle)
    engines = {device.name for device in workload.segmented_devices()}
    rows: list[Row] = []
    last_rows: dict[tuple[str, int], list[Row]] = {}
    for name, timing in timings.items():
        pieces = [_pieces(job, engines, tolerance) for job in jobs[name]]
        for number in range(counts[name]):
            job = jobs[name][number % len(pieces)]
            shift, own = float((number - number % len(pieces)) * timing.period), list[Row]()
            for (first, last), inputs in pieces[number % len(pieces)]:
                lap = math.floor((first.start + shift + tolerance) / length)
                start = max(0.0, first.start + shift - (float(lap * cycle) if lap else 0.0))
                times = start, start + last.end - first.start, lap
                waits = [own[piece] for piece in inputs] or [x for y in job.task.after for x in last_rows[y, number]]
                own.append(Row(first.device, *times, name, number, job.release + shift, first.layer, last.layer, waits))
            awaited = {piece for _, inputs in pieces[number % len(pieces)] for piece in inputs}
            last_rows[name, number] = [row for piece, row in enumerate(own) if piece not in awaited]
            rows += own
    position = {device: index for index, device in enumerate(workload.device_names())}
    rows.sort(key=lambda row: (position[row.device], row.start, row.end))
    for number, row in enumerate(rows):
        row.number = number
    return Dispatch(workload, length, rows)


def _pieces(job: Job, engines: set[str], tolerance: float) -> list[tuple[tuple[Run, Run], list[int]]]:
    """The job's rows as their first and last runs, each with the rows that it waits for."""
    sources, consumers = defaultdict(list), defaultdict(int)  # type: ignore[var-annotated]
    for source, _, run in job.inputs():
        sources[run.layer].append(source.layer)
        consumers[source.layer] += 1

    def joins(above: Run, run: Run) -> bool:
        # A row ends at a fork or a join, so that no row waits for the middle of another, except within one engine.
        in_line = sources[run.layer] == [above.layer] and consumers[above.layer] == 1
        return above.device == run.device and (
            run.device in engines or (in_line and abs(run.start - above.end) <= tolerance)
        )

    numbers = list(itertools.accumulate((not joins(*pair) for pair in itertools.pairwise(job.runs)), initial=0))
    piece_of = {run.layer: number for run, number in zip(job.runs, numbers, strict=True)}
    groups: Iterator[list[Run]] = (list(group) for _, group in itertools.groupby(job.runs, lambda x: piece_of[x.layer]))
    return [
        ((runs[0], runs[-1]), sorted({piece_of[name] for run in runs for name in sources[run.layer]} - {number}))
        for number, runs in enumerate(groups)
    ]
