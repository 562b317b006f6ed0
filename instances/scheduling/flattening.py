"""From a workload's tasks to the array form: first in exact numbers, then in the ticks of a clock.

An option is one layer on one device that can run it. A tick is the unit in which solvers count time as whole numbers.
A phase is the part of a release that the solver chooses. A task's leaders are the tasks that it is `after`.

A row is one layer of one task. In the array form each job has its own copy of its task's rows, and those copies are the
layers. An array `first_x` delimits groups: job j owns the layers from `first_layer[j]` up to `first_layer[j + 1]`.
"""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.vectors import Floats, Ints, csr_members, csr_offsets, ints
from layerplan.instances.scheduling.arrays import (
    FIXED,
    MAKESPAN,
    MEAN_POWER,
    OPENS,
    RESPONSE,
    UNLIMITED,
    ScheduleArrays,
)
from layerplan.instances.scheduling.chain_rows import ChainRows, fill_least_latencies
from layerplan.instances.scheduling.checker.capacities import POWER_TOLERANCE, constant_use
from layerplan.instances.scheduling.clock import Ratio, TickScale, as_written
from layerplan.instances.scheduling.layer_rows import LayerRows, layer_rows, require_few_waits
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import POWER, Task, Workload
from layerplan.instances.scheduling.result import ScheduleGoal
from layerplan.instances.scheduling.size_limits import require_solvable_size
from layerplan.instances.scheduling.symmetry import find_twins
from layerplan.instances.scheduling.timing import Timing
from layerplan.instances.scheduling.windows import fill_windows

OBJECTIVES = {"response": RESPONSE, "makespan": MAKESPAN, "power": MEAN_POWER, "margin": RESPONSE}
"""Each goal's objective in the array form. A trial for the margin takes any schedule, so any objective will do."""
PHASE_STEPS = 10**6
"""The least number of ticks in the period of a task whose release is chosen apart from its leader's.

The best release may lie just short of the period. Raising this gets nearer, at the cost of a finer tick.
"""


@dataclass(frozen=True)
class FlatWorkload:
    """A workload's tasks and layers, numbered and in exact numbers, before a tick is chosen."""

    workload: Workload
    objective: int
    """RESPONSE, MAKESPAN or MEAN_POWER."""
    tasks: list[tuple[Task, Timing]]
    jobs: list[int]
    """How many jobs each task has in the array form."""
    period_class: list[int]
    """Each task's index into `periods`."""
    periods: list[Fraction]
    rows: LayerRows
    chains: ChainRows
    distinct_times: list[float]
    position: Ints
    """The index into `distinct_times` of each duration, then each transfer, table cell and segment overhead."""

    @functools.cached_property
    def exact_times(self) -> list[Ratio]:
        """The `distinct_times` as the decimals that the user typed."""
        return list(map(as_written, self.distinct_times))

    @functools.cached_property
    def _twins(self) -> Ints:
        return find_twins(self.workload, self.rows)

    def horizon(self) -> Fraction:
        """The latest time that any solver looks at.

        Past the last deadline, it allows a period for the jobs, one for the phase, and two for being late.
        """
        last_deadline = max(timing.release + timing.deadline for _, timing in self.tasks)
        return last_deadline + 4 * max(self.periods) + self.chains.reach()

    def constant_power(self) -> float:
        """The watts that no schedule changes: the board's `idle_power`, and the tasks' `uses`."""
        return constant_use(self.workload, POWER, (task for task, _ in self.tasks))

    def moments(self) -> list[Ratio]:
        """All times other than the layers' that a tick has to divide."""
        moments = [time for _, timing in self.tasks for time in (timing.release, timing.deadline, timing.period)]
        moments += [
            timing.period / PHASE_STEPS
            for index, (_, timing) in enumerate(self.tasks)
            if self._has_leader_with_other_phase(index)
        ]
        return [moment.as_integer_ratio() for moment in moments + self.chains.moments()]

    def _has_leader_with_other_phase(self, index: int) -> bool:
        """Whether the task is after one whose release does not move together with its own.

        Each job waits for its leader's job, so shifting only one of the two tasks by a whole period changes the result.
        """
        task, timing = self.tasks[index]
        return bool(task.after) and any(
            other.name in task.after and other_timing.phase_of != timing.phase_of for other, other_timing in self.tasks
        )

    def in_ticks(
        self, clock: TickScale, times: list[Ratio], stretch: Fraction, *, conservative: bool
    ) -> ScheduleArrays:
        """Build the array form, with `times` standing for `distinct_times` multiplied by `stretch`.

        Where the tick does not divide a time, `conservative` rounds so as to make scheduling harder, and otherwise
        easier.
        """
        rows = self.rows
        num_devices = len(self.workload.device_names())
        num_options = len(rows.device)
        ticks = clock.count(times, up=conservative)[self.position]
        duration, transfer, table, overhead = np.split(ticks, [num_options, 2 * num_options, len(ticks) - num_devices])
        duration = duration + overhead[rows.device] * (rows.role == OPENS)
        gcd, drift = clock.period_gcds(self.periods, int(duration[duration > 0].min(initial=clock.horizon)))
        # If the periods had to be rounded, their multiples are off by up to `drift` ticks. The durations allow for it.
        duration = duration + drift * (duration > 0) if conservative else np.maximum(duration - drift, 0)

        # Each job is a copy of its task's rows. `task` is by job, and `job` and `row` are by layer. `option` is by
        # option of the array form, and gives the option of `rows` that it copies. The `awaited_*` arrays are by edge.
        first_job = csr_offsets(self.jobs)
        task = np.repeat(np.arange(len(self.jobs)), self.jobs)
        first_layer = csr_offsets(np.diff(rows.first_row)[task])
        row = csr_members(rows.first_row, task)
        job = np.repeat(np.arange(len(task)), np.diff(first_layer))
        option = csr_members(csr_offsets(rows.num_options), row)
        awaited_row = rows.predecessor[csr_members(csr_offsets(rows.num_predecessors), row)]
        awaited_task = np.repeat(np.arange(len(self.jobs)), np.diff(rows.first_row))[awaited_row]
        # An edge between tasks joins the jobs that have the same number in each.
        number_in_task = np.arange(len(task)) - first_job[task]
        awaited_job = first_job[awaited_task] + np.repeat(number_in_task[job], rows.num_predecessors[row])
        predecessor = first_layer[awaited_job] + awaited_row - rows.first_row[awaited_task]

        timings = [timing for _, timing in self.tasks]
        # Tasks that share a free release all take the phase of the first of them.
        owners = {timing.phase_of: index for index, timing in reversed(list(enumerate(timings))) if timing.phase_of}
        phase = ints([owners.get(timing.phase_of or "", FIXED) for timing in timings])[task]
        latest_phase = clock.count([timing.period.as_integer_ratio() for timing in timings], up=True) - 1
        releases = self._releases()
        release = clock.count(releases, up=conservative)
        deadlines = [(timing.deadline - timing.wait).as_integer_ratio() for timing in timings]
        deadline = clock.count(deadlines, up=not conservative)[task]
        if not clock.exact:  # a release that was rounded must not move the deadline with it
            deadline -= release - clock.count(releases, up=not conservative)
        max_segments, first_occupied, occupied = _device_arrays(self.workload)
        first_option = csr_offsets(rows.num_options[row])
        # A stretch above 1 only reserves time, and adds no power. One below 1 is a faster board, which draws less.
        power = self._option_power()[option] * min(1.0, float(stretch))
        arrays = ScheduleArrays(
            objective=self.objective,
            num_devices=num_devices,
            num_tasks=len(self.tasks),
            num_jobs=len(task),
            num_layers=len(job),
            power_limit=self._power_limit(power, first_option),
            chains=self.chains.in_ticks(clock, conservative=conservative),
            max_segments=max_segments,
            first_occupied=first_occupied,
            occupied=occupied,
            twin=self._twins,
            period=gcd.diagonal().copy(),
            gcd=gcd,
            first_job=first_job,
            latest_phase=latest_phase,
            task=task,
            period_class=ints(self.period_class)[task],
            phase=phase,
            release=release,
            deadline=deadline,
            due=release + deadline + np.where(phase == FIXED, 0, latest_phase[phase]),
            weight=(np.array([float(stated.weight) for stated, _ in self.tasks]) / self.jobs)[task],
            shortest=np.empty_like(release),
            first_layer=first_layer,
            job=job,
            first_option=first_option,
            first_predecessor=csr_offsets(rows.num_predecessors[row]),
            predecessor=predecessor,
            device=rows.device[option],
            role=rows.role[option],
            duration=duration[option],
            power=power,
            transfer=transfer[option],
            transfer_row=rows.transfer_row[option],
            transfer_table=table.reshape(-1, num_devices),
            head=np.empty_like(option),
            tail=np.empty_like(option),
        )
        fill_windows(arrays)
        fill_least_latencies(arrays)
        return arrays

    def _releases(self) -> list[Ratio]:
        """The release of each job, before any phase that the solver chooses."""
        releases = []
        for (_, timing), jobs in zip(self.tasks, self.jobs, strict=True):
            first, step, denominator = _over_one_denominator(timing.release, timing.period)
            releases += [(first + number * step, denominator) for number in range(jobs)]
        return releases

    def _option_power(self) -> Floats:
        """The watts that each option of `rows` adds to the mean power, at the stated times."""
        rows = self.rows
        if not rows.watts.any():
            return rows.watts
        overheads = np.array(self.distinct_times)[self.position[-len(self.workload.device_names()) :]]
        time = rows.duration + overheads[rows.device] * (rows.role == OPENS)
        repeats = [float(self.periods[period_class]) for period_class in self.period_class]
        by_row = np.repeat(repeats, np.diff(rows.first_row))
        power: Floats = rows.watts * time / np.repeat(by_row, rows.num_options)
        return power

    def _power_limit(self, power: Floats, first_option: Ints) -> float:
        """What the capacity leaves for the layers, or infinity if even their options of most power are within that."""
        if POWER not in self.workload.capacity:
            return math.inf
        # Half of the checker's tolerance, which leaves the other half for its own rounding.
        limit = self.workload.capacity[POWER] * (1 + POWER_TOLERANCE / 2) - self.constant_power()
        return limit if np.maximum.reduceat(power, first_option[:-1]).sum() > limit else math.inf


def _device_arrays(workload: Workload) -> tuple[Ints, Ints, Ints]:
    """The arrays `max_segments`, `first_occupied` and `occupied`. A device also has the caps of what it occupies."""
    number = {name: index for index, name in enumerate(workload.device_names())}
    caps = {each.name: each.max_segments for each in workload.segmented_devices() if each.max_segments is not None}
    occupied = [list(dict.fromkeys([name, *others])) for name, others in workload.occupied().items()]
    max_segments = [min((caps[name] for name in names if name in caps), default=UNLIMITED) for names in occupied]
    numbers = [number[name] for names in occupied for name in names]
    return ints(max_segments), csr_offsets([len(names) for names in occupied]), ints(numbers)


def _over_one_denominator(first: Fraction, second: Fraction) -> tuple[int, int, int]:
    """The two numerators and their common denominator."""
    denominator = first.denominator * second.denominator
    return first.numerator * second.denominator, second.numerator * first.denominator, denominator


def flatten(workload: Workload, goal: ScheduleGoal, only: frozenset[str] | None) -> FlatWorkload:
    """Number the tasks and layers, or `only` those of the named tasks.

    Refuses a workload that is too large to solve.
    """
    timings = workload.timings()
    tasks = {task.name: task for task in workload.tasks}
    included = [(tasks[name], timing) for name, timing in timings.items() if only is None or name in only]
    if goal.per_job:
        periods = [hyperperiod(timing.period for timing in timings.values())]
        period_class = [0] * len(included)
        jobs = [int(periods[0] / timing.period) for _, timing in included]
        runs = sum(count * len(task.layers) for count, (task, _) in zip(jobs, included, strict=True))
        if runs > limits.UNROLLED_RUNS:
            limit = f"more than {limits.UNROLLED_RUNS:,} layer runs, the limit for --per-job"
            raise InputError(f"the hyperperiod holds {limit}; choose periods that divide each other")
    else:
        period_classes: dict[Fraction, int] = {}
        period_class = [period_classes.setdefault(timing.period, len(period_classes)) for _, timing in included]
        periods = list(period_classes)
        jobs = [1] * len(included)
    require_solvable_size(workload, [task for task, _ in included], jobs)
    objective = OBJECTIVES[goal.objective]
    with_power = (objective == MEAN_POWER or POWER in workload.capacity) and workload.layers_draw_power()
    rows = layer_rows(workload, [task for task, _ in included], with_power)
    repeats = [periods[index] for index in period_class]
    chains = ChainRows(workload.chains, included, repeats, weighted=goal.objective == "response")
    waits = np.add.reduceat(rows.num_predecessors, rows.first_row[:-1])
    require_few_waits(int(waits @ jobs))
    overheads = {device.name: device.segment_overhead or 0.0 for device in workload.segmented_devices()}
    overhead = np.array([overheads.get(name, 0.0) for name in workload.device_names()])
    times = np.concatenate([rows.duration, rows.transfer, rows.transfer_table.ravel(), overhead])
    distinct, position = np.unique(times, return_inverse=True)
    return FlatWorkload(
        workload, objective, included, jobs, period_class, periods, rows, chains, distinct.tolist(), position
    )
