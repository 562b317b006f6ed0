"""From a workload's tasks to the array form: first in exact numbers, then in the ticks of a clock."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.vectors import Ints, firsts, gathered, ints
from layerplan.instances.scheduling.arrays import FIXED, OPENS, UNLIMITED, ScheduleArrays
from layerplan.instances.scheduling.clock import Clock, Ratio
from layerplan.instances.scheduling.layer_rows import LayerRows, require_few_waits
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.instances.scheduling.size_limits import require_solvable_size
from layerplan.instances.scheduling.timing import Timing
from layerplan.instances.scheduling.windows import fill_windows

PHASE_STEPS = 10**6
"""A release that is chosen apart from its leader's may want to be as near to its period as can be. This is how near."""


@dataclass(frozen=True)
class Flat:
    workload: Workload
    tasks: list[tuple[Task, Timing]]
    jobs: list[int]
    period_class: list[int]
    """Both by source."""
    periods: list[Fraction]
    rows: LayerRows
    distinct_times: list[float]
    position: Ints
    """In `distinct_times`, of all durations, then transfers, then the transfer table, then the overheads."""

    def horizon(self) -> Fraction:
        """No solver looks further: a period for the jobs, one for the phase, and two for being late."""
        return max(timing.release + timing.deadline for _, timing in self.tasks) + 4 * max(self.periods)

    def moments(self) -> list[Ratio]:
        """All times other than the layers' that a tick has to divide."""
        moments = [x for _, timing in self.tasks for x in (timing.release, timing.deadline, timing.period)]
        moments += [timing.period / PHASE_STEPS for source, (_, timing) in enumerate(self.tasks) if self._apart(source)]
        return [moment.as_integer_ratio() for moment in moments]

    def _apart(self, source: int) -> bool:
        """Whether a free phase is tied to another release by `after`, so that a shift by a period is not free."""
        task, timing = self.tasks[source]
        return bool(task.after) and any(x.name in task.after and y.phase_of != timing.phase_of for x, y in self.tasks)

    def in_ticks(self, clock: Clock, times: list[Ratio], makespan: bool, *, safe: bool) -> ScheduleArrays:
        rows, devices = self.rows, len(self.workload.devices)
        count, device, role = len(rows.device), ints(rows.device), ints(rows.role)
        ticks = clock.count(times, up=safe)[self.position]
        duration, transfer, table, overhead = np.split(ticks, [count, 2 * count, len(ticks) - devices])
        duration = duration + overhead[device] * (role == OPENS)
        gcd, drift = clock.circles(self.periods, int(duration[duration > 0].min(initial=clock.horizon)))
        duration = duration + drift * (duration > 0) if safe else np.maximum(duration - drift, 0)

        # Each job is a copy of its source's rows.
        first_job, sizes = firsts(self.jobs), [len(task.layers) for task, _ in self.tasks]
        source = np.repeat(np.arange(len(self.jobs)), self.jobs)
        first_row, first_layer = firsts(sizes), firsts(ints(sizes)[source])
        row = gathered(first_row, source)
        task = np.repeat(np.arange(len(source)), np.diff(first_layer))
        option, edge = gathered(firsts(rows.options), row), gathered(firsts(rows.predecessors), row)
        waiting = np.repeat(np.arange(len(row)), ints(rows.predecessors)[row])
        leader, job = ints(rows.leader)[edge], np.arange(len(source)) - first_job[source]
        leaders_job = first_job[leader] + job[task[waiting]]
        predecessor = first_layer[leaders_job] + row[waiting] - ints(rows.back)[edge] - first_row[leader]

        timings = [timing for _, timing in self.tasks]
        owners = {name: index for index, x in reversed(list(enumerate(timings))) if (name := x.phase_of)}
        phase = ints([owners.get(timing.phase_of or "", FIXED) for timing in timings])[source]
        latest_phase = clock.count([timing.period.as_integer_ratio() for timing in timings], up=True) - 1
        releases = [
            (first + number * step, bottom)
            for timing, jobs in zip(timings, self.jobs, strict=True)
            for first, step, bottom in [_over_one_denominator(timing.release, timing.period)]
            for number in range(jobs)
        ]
        release = clock.count(releases, up=safe)
        deadline = clock.count([(x.deadline - x.wait).as_integer_ratio() for x in timings], up=not safe)[source]
        if not clock.exact:  # a release that was rounded must not move the deadline with it
            deadline -= release - clock.count(releases, up=not safe)
        caps = {x.name: x.max_segments for x in self.workload.segmented_devices() if x.max_segments is not None}
        arrays = ScheduleArrays(
            makespan=makespan,
            num_devices=devices,
            num_tasks=len(self.tasks),
            num_jobs=len(source),
            num_layers=len(task),
            max_segments=ints([caps.get(name, UNLIMITED) for name in self.workload.device_names()]),
            period=gcd.diagonal().copy(),
            gcd=gcd,
            first_job=first_job,
            latest_phase=latest_phase,
            task=source,
            period_class=ints(self.period_class)[source],
            phase=phase,
            release=release,
            deadline=deadline,
            due=release + deadline + np.where(phase == FIXED, 0, latest_phase[phase]),
            weight=(np.array([float(task.weight) for task, _ in self.tasks]) / self.jobs)[source],
            shortest=np.empty_like(release),
            first_layer=first_layer,
            job=task,
            first_option=firsts(ints(rows.options)[row]),
            first_predecessor=firsts(ints(rows.predecessors)[row]),
            predecessor=predecessor,
            device=device[option],
            role=role[option],
            duration=duration[option],
            transfer=transfer[option],
            transfer_row=ints(rows.transfer_row)[option],
            transfer_table=table.reshape(-1, devices),
            head=np.empty_like(option),
            tail=np.empty_like(option),
        )
        fill_windows(arrays)
        return arrays


def _over_one_denominator(first: Fraction, second: Fraction) -> tuple[int, int, int]:
    bottom = first.denominator * second.denominator
    return first.numerator * second.denominator, second.numerator * first.denominator, bottom


def flatten(workload: Workload, per_job: bool, only: frozenset[str] | None) -> Flat:
    timings, tasks = workload.timings(), {task.name: task for task in workload.tasks}
    sources = [(tasks[name], timing) for name, timing in timings.items() if only is None or name in only]
    if per_job:
        periods, period_class = [hyperperiod(timing.period for timing in timings.values())], [0] * len(sources)
        jobs = [int(periods[0] / timing.period) for _, timing in sources]
        if sum(count * len(task.layers) for count, (task, _) in zip(jobs, sources, strict=True)) > limits.UNROLLED_RUNS:
            limit = f"more than {limits.UNROLLED_RUNS:,} layer runs, the limit for --per-job"
            raise InputError(f"the hyperperiod holds {limit}; choose periods that divide each other")
    else:
        period_classes: dict[Fraction, int] = {}
        period_class = [period_classes.setdefault(timing.period, len(period_classes)) for _, timing in sources]
        periods, jobs = list(period_classes), [1] * len(sources)
    require_solvable_size(workload, [task for task, _ in sources], jobs)
    rows = LayerRows(workload, [task for task, _ in sources])
    waits = np.add.reduceat(rows.predecessors, firsts([len(task.layers) for task, _ in sources])[:-1])
    require_few_waits(int(waits @ jobs))
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    times = (
        rows.duration + rows.transfer + rows.transfer_table + [overheads.get(x, 0.0) for x in workload.device_names()]
    )
    distinct, position = np.unique(times, return_inverse=True)
    return Flat(workload, sources, jobs, period_class, periods, rows, distinct.tolist(), position)
