"""A workload together with its array form, and the way back from a placement to a schedule.

A *placement* is a solver's answer: each layer's start, and its *option*, which fixes its device. A *tick* is the unit
in which solvers count time as whole numbers. A *phase* is the part of a release that the solver chooses.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.arrays import (
    MAKESPAN,
    MEAN_POWER,
    RESPONSE,
    Placement,
    ScheduleArrays,
    ends_of,
    phases_of,
    responses_of,
)
from layerplan.instances.scheduling.chain_ages import ages_of
from layerplan.instances.scheduling.chains import Chain
from layerplan.instances.scheduling.clock import TickScale, choose_clock
from layerplan.instances.scheduling.flattening import FlatWorkload, flatten
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Layer, Task, Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.instances.scheduling.time_text import time_text
from layerplan.instances.scheduling.timing import Timing


@dataclass(frozen=True)
class CompiledWorkload:
    """A workload prepared for solvers. Jobs and layers are numbered as in `arrays`, and times are in ticks."""

    workload: Workload
    goal: ScheduleGoal
    stretch: Fraction
    """The factor on all times and transfers."""
    tasks: list[tuple[Task, Timing]]
    chains: list[Chain]
    """The chains that `arrays` holds, in its order."""
    periods: list[Fraction]
    """The distinct periods, exactly and in the workload's unit. `arrays.period_class` indexes this list."""
    clock: TickScale
    arrays: ScheduleArrays
    """The array form that schedules are built on.

    Times are rounded up, if at all, so what fits here fits the workload.
    """
    relaxed: ScheduleArrays
    """The array form that proofs are made on.

    Times are rounded down, if at all, so what fits the workload fits here.
    """
    constant: float
    """The part of the objective that no schedule changes: sporadic tasks' waits for their slots, or idle power."""
    warm_start: Placement | None = None
    """A valid schedule that is already known, from which a solver may start."""

    @property
    def tick(self) -> Fraction:
        """The length of a tick, in the workload's unit."""
        return self.clock.tick

    def time(self, ticks: int) -> float:
        """Convert ticks to the workload's unit."""
        return int(ticks) * self.tick.numerator / self.tick.denominator

    def show(self, ticks: int, apart_from: int | None = None) -> str:
        """Spell a number of ticks for a message, such as "2.5 ms", with enough digits to tell it from `apart_from`."""
        other = None if apart_from is None else self.time(apart_from)
        return f"{time_text(self.time(ticks), other)} {self.workload.unit}"

    def task(self, job: int) -> Task:
        """The task that a job belongs to."""
        return self.tasks[int(self.arrays.task[job])][0]

    def layer(self, layer: int) -> Layer:
        """The workload's layer that has this number in the array form."""
        job = int(self.arrays.job[layer])
        return self.task(job).layers[layer - int(self.arrays.first_layer[job])]

    def label(self, layer: int) -> str:
        """Name a layer and its task for a message."""
        return f"layer {quoted(self.layer(layer).name)} of {quoted(self.task(self.arrays.job[layer]).name)}"

    @property
    def cost_unit(self) -> float:
        """What 1 of the array form's objective is to the user: a tick in the workload's unit, or else a watt."""
        return 1.0 if self.arrays.objective == MEAN_POWER else float(self.tick)

    def value(self, cost: float) -> float:
        """Convert an objective or a bound of the array form to the figure that the user sees."""
        return cost * self.cost_unit + self.constant

    def objective(self, placement: Placement) -> float:
        """A placement's objective, as the user sees it."""
        return self.value(cost_of(self.arrays, placement))

    def schedule(self, placement: Placement) -> list[TaskSchedule]:
        """Turn a placement into the entries of a result, with names and in the workload's unit and order."""
        arrays = self.arrays
        names = self.workload.device_names()
        tick_numerator, tick_denominator = self.tick.as_integer_ratio()
        starts = iter([ticks * tick_numerator / tick_denominator for ticks in placement.start.tolist()])
        devices = iter([names[device] for device in arrays.device[placement.option].tolist()])
        phases = phases_of(arrays, placement)
        # Responses are for the stated times, whatever stretch the starts leave room for.
        ends = placement.start + arrays.duration[placement.option] / float(self.stretch)
        entries = {}
        for index, (task, timing) in enumerate(self.tasks):
            jobs = range(arrays.first_job[index], arrays.first_job[index + 1])
            slots = [
                [{"name": layer.name, "device": next(devices), "start": next(starts)} for layer in task.layers]
                for _ in jobs
            ]
            responses = [
                ends[arrays.first_layer[job] : arrays.first_layer[job + 1]].max() - arrays.release[job] - phases[job]
                for job in jobs
            ]
            entry: dict[str, Any] = (
                {"jobs": [{"layers": layers} for layers in slots]} if self.goal.per_job else {"layers": slots[0]}
            )
            mean_response = sum(responses) / len(responses) * tick_numerator / tick_denominator + timing.wait
            entry["response"] = float(f"{mean_response:.14g}")  # without the noise of floating-point sums
            # As a float, the period's last tick may round up to the period, which is not a valid release.
            release = min(self.time(phases[jobs[0]]), math.nextafter(timing.period, 0))
            entry["release"] = release if timing.phase_of else None
            entry["period"] = float(timing.period) if timing.wait else None  # only a sporadic task has a wait
            entries[task.name] = TaskSchedule.model_validate({"name": task.name} | entry)
        return [entries[task.name] for task in self.workload.tasks if task.name in entries]


def cost_of(arrays: ScheduleArrays, placement: Placement) -> float:
    """A valid schedule's objective in the array form: in ticks, or in watts for the power."""
    if arrays.objective == MAKESPAN:
        return float(ends_of(arrays, placement).max())
    if arrays.objective == MEAN_POWER:
        return float(arrays.power[placement.option].sum())
    responses = (arrays.weight * responses_of(arrays, placement)).sum()
    return float(responses + arrays.chains.weight @ ages_of(arrays, placement))


def compile_workload(
    workload: Workload,
    goal: ScheduleGoal | None = None,
    *,
    stretch: Fraction = Fraction(1),
    only: frozenset[str] | None = None,
    clock: TickScale | None = None,
) -> CompiledWorkload:
    """Compile a workload, with all its times multiplied by `stretch`.

    With `only`, the tasks that it does not name are left out. Nothing else changes, so a schedule of the whole workload
    is also one of the named tasks. With `clock`, its tick is used in place of one chosen for this workload.
    """
    goal = goal or ScheduleGoal()
    return compile_flat(flatten(workload, goal, only), goal, stretch, clock)


def compile_flat(
    flat: FlatWorkload, goal: ScheduleGoal, stretch: Fraction, clock: TickScale | None = None
) -> CompiledWorkload:
    """Compile a workload that was flattened for this goal. One flattening serves any number of stretches."""
    workload = flat.workload
    times = [
        (numerator * stretch.numerator, denominator * stretch.denominator)
        for numerator, denominator in flat.exact_times
    ]
    periods = list({*flat.periods, *(timing.period for _, timing in flat.tasks)})
    clock = clock or choose_clock(times + flat.moments(), periods, flat.horizon(), PER_SECOND[workload.unit])
    arrays = flat.in_ticks(clock, times, stretch, conservative=True)
    relaxed = arrays if clock.exact else flat.in_ticks(clock, times, stretch, conservative=False)
    constant = 0.0
    if flat.objective == MEAN_POWER:
        constant = flat.constant_power()
    elif flat.objective == RESPONSE:
        constant = float(sum(task.weight * timing.wait for task, timing in flat.tasks if timing.wait))
    return CompiledWorkload(
        workload, goal, stretch, flat.tasks, flat.chains.chains, flat.periods, clock, arrays, relaxed, constant
    )
