"""A workload together with its array form, and the way back from a placement to a schedule."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, cost_of, phases_of
from layerplan.instances.scheduling.clock import Clock, as_written, choose_clock
from layerplan.instances.scheduling.flattening import flatten
from layerplan.instances.scheduling.problem import PER_SECOND, Layer, Task, Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.instances.scheduling.timing import Timing


@dataclass(frozen=True)
class CompiledWorkload:
    workload: Workload
    goal: ScheduleGoal
    stretch: Fraction
    """The factor on all times and transfers."""
    tasks: list[tuple[Task, Timing]]
    periods: list[Fraction]
    """By rhythm, exactly, in the workload's unit."""
    clock: Clock
    arrays: ScheduleArrays
    """Whatever fits here fits the workload: times are rounded up, if at all. Schedules are built on this."""
    relaxed: ScheduleArrays
    """Whatever fits the workload fits here: times are rounded down, if at all. Proofs are made on this."""
    constant: float
    """The part of the objective that no schedule changes: sporadic tasks' waits for their slots."""
    warm_start: Placement | None = None
    """A valid schedule that is already known, from which a solver may start."""

    @property
    def tick(self) -> Fraction:
        return self.clock.tick

    def time(self, ticks: int) -> float:
        return int(ticks) * self.tick.numerator / self.tick.denominator

    def show(self, ticks: int) -> str:
        return f"{self.time(ticks):.10g} {self.workload.unit}"

    def task(self, task: int) -> Task:
        return self.tasks[int(self.arrays.task[task])][0]

    def layer(self, layer: int) -> Layer:
        task = int(self.arrays.job[layer])
        return self.task(task).layers[layer - int(self.arrays.first_layer[task])]

    def label(self, layer: int) -> str:
        return f"layer {quoted(self.layer(layer).name)} of {quoted(self.task(self.arrays.job[layer]).name)}"

    def value(self, cost: float) -> float:
        """An objective or a bound in ticks, as the user sees it."""
        return cost * float(self.tick) + self.constant

    def objective(self, placement: Placement) -> float:
        return self.value(cost_of(self.arrays, placement))

    def schedule(self, placement: Placement) -> list[TaskSchedule]:
        arrays, names = self.arrays, self.workload.device_names()
        length, per = self.tick.as_integer_ratio()
        starts = iter([ticks * length / per for ticks in placement.start.tolist()])
        devices = iter([names[device] for device in arrays.device[placement.option].tolist()])
        phases = phases_of(arrays, placement)
        # Responses are for the stated times, whatever stretch the starts leave room for.
        ends = placement.start + arrays.duration[placement.option] / float(self.stretch)
        entries = {}
        for source, (task, timing) in enumerate(self.tasks):
            jobs = range(arrays.first_job[source], arrays.first_job[source + 1])
            slots = [
                [{"name": x.name, "device": next(devices), "start": next(starts)} for x in task.layers] for _ in jobs
            ]
            spans = [
                ends[arrays.first_layer[n] : arrays.first_layer[n + 1]].max() - arrays.release[n] - phases[n]
                for n in jobs
            ]
            entry: dict[str, Any] = (
                {"jobs": [{"layers": x} for x in slots]} if self.goal.per_job else {"layers": slots[0]}
            )
            entry["response"] = float(f"{sum(spans) / len(spans) * length / per + timing.wait:.14g}")
            entry["release"] = self.time(phases[jobs[0]]) if timing.phase_of else None
            entry["period"] = float(timing.period) if timing.wait else None
            entries[task.name] = TaskSchedule.model_validate({"name": task.name} | entry)
        return [entries[task.name] for task in self.workload.tasks if task.name in entries]


def compile_workload(
    workload: Workload,
    goal: ScheduleGoal | None = None,
    *,
    stretch: Fraction = Fraction(1),
    only: frozenset[str] | None = None,
    clock: Clock | None = None,
) -> CompiledWorkload:
    """Compile a workload, with all its times multiplied by `stretch`.

    With `only`, the other tasks are left out, and nothing else changes: whatever fits the whole fits the part. With
    `clock`, times are counted in that one's ticks.
    """
    goal = goal or ScheduleGoal()
    flat = flatten(workload, goal.per_job, only)
    top, bottom = stretch.as_integer_ratio()
    times = [(a * top, b * bottom) for a, b in map(as_written, flat.distinct_times)]
    periods = list({*flat.periods, *(timing.period for _, timing in flat.tasks)})
    clock = clock or choose_clock(times + flat.moments(), periods, flat.horizon(), PER_SECOND[workload.unit])
    makespan = goal.objective == "makespan"
    arrays = flat.in_ticks(clock, times, makespan, safe=True)
    relaxed = arrays if clock.exact else flat.in_ticks(clock, times, makespan, safe=False)
    constant = 0.0 if makespan else float(sum(task.weight * timing.wait for task, timing in flat.tasks if timing.wait))
    return CompiledWorkload(workload, goal, stretch, flat.tasks, flat.periods, clock, arrays, relaxed, constant)
