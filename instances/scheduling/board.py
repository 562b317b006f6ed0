"""A workload together with its array form, and the way back from a placement to a schedule."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from layerplan.instances.errors import quoted
from layerplan.instances.scheduling.arrays import Arrays, Placement
from layerplan.instances.scheduling.clock import as_written, choose_clock
from layerplan.instances.scheduling.schedule import TaskSchedule
from layerplan.instances.scheduling.windows import fill_windows
from layerplan.instances.scheduling.workload import PER_SECOND, Layer, Workload
from layerplan.instances.vectors import Ints, firsts, ints


@dataclass(frozen=True)
class Board:
    workload: Workload
    periods: list[Fraction]
    """By rhythm, exactly, in the workload's unit."""
    tick: Fraction
    arrays: Arrays
    """Whatever fits here fits the workload: times are rounded up, if at all. Schedules are built on this."""
    relaxed: Arrays
    """Whatever fits the workload fits here: times are rounded down, if at all. Proofs are made on this."""

    def time(self, ticks: int) -> float:
        return int(ticks) * self.tick.numerator / self.tick.denominator

    def show(self, ticks: int) -> str:
        return f"{self.time(ticks):.10g} {self.workload.unit}"

    def layer(self, layer: int) -> Layer:
        task = int(self.arrays.task[layer])
        return self.workload.tasks[task].layers[layer - int(self.arrays.first_layer[task])]

    def label(self, layer: int) -> str:
        return f"layer {quoted(self.layer(layer).name)} of {quoted(self.workload.tasks[self.arrays.task[layer]].name)}"

    def responses(self, placement: Placement) -> Ints:
        ends = placement.start + self.arrays.duration[placement.option]
        responses: Ints = np.maximum.reduceat(ends, self.arrays.first_layer[:-1]) - self.arrays.release
        return responses

    def objective(self, responses: Ints) -> float:
        """The weighted sum of `responses`, in the workload's unit."""
        return float((self.arrays.weight * responses).sum()) * float(self.tick)

    def schedule(self, placement: Placement) -> list[TaskSchedule]:
        length, per = self.tick.as_integer_ratio()
        starts = iter([ticks * length / per for ticks in placement.start.tolist()])
        devices = iter([self.workload.devices[device] for device in self.arrays.device[placement.option].tolist()])
        return [
            TaskSchedule.model_validate(
                {
                    "name": task.name,
                    "response": self.time(response),
                    "layers": [{"name": x.name, "device": next(devices), "start": next(starts)} for x in task.layers],
                }
            )
            for task, response in zip(self.workload.tasks, self.responses(placement), strict=True)
        ]


@dataclass
class _Options:
    """The by-option columns while they are gathered, with times still in the workload's unit."""

    numbers: dict[str, int]
    device: list[int] = field(default_factory=list)
    duration: list[float] = field(default_factory=list)
    transfer: list[float] = field(default_factory=list)
    transfer_row: list[int] = field(default_factory=list)
    transfer_table: list[float] = field(default_factory=list)

    def add(self, layer: Layer) -> None:
        for name, time in layer.time.items():
            self.device.append(self.numbers[name])
            self.duration.append(time)
            delay = layer.transfer.get(name, 0.0)
            if isinstance(delay, dict):
                self.transfer.append(0.0)
                self.transfer_row.append(len(self.transfer_table) // len(self.numbers))
                self.transfer_table += [delay.get(source, 0.0) for source in self.numbers]
            else:
                self.transfer.append(delay)
                self.transfer_row.append(0)


def _predecessors(workload: Workload) -> list[list[int]]:
    lists: list[list[int]] = []
    for task in workload.tasks:
        first = len(lists)
        number = {layer.name: first + index for index, layer in enumerate(task.layers)}
        for index, layer in enumerate(task.layers, first):
            if layer.after is not None:
                lists.append(sorted({number[name] for name in layer.after}))
            else:
                lists.append([index - 1] if index > first else [])
    return lists


def build_board(workload: Workload) -> Board:
    tasks, devices = workload.tasks, len(workload.devices)
    options = _Options({name: index for index, name in enumerate(workload.devices)}, transfer_table=[0.0] * devices)
    for task in tasks:
        for layer in task.layers:
            options.add(layer)
    predecessors = _predecessors(workload)
    rhythms: dict[Fraction, int] = {}
    rhythm = [rhythms.setdefault(workload.period_of(task), len(rhythms)) for task in tasks]
    periods = list(rhythms)

    distinct, position = np.unique(options.duration + options.transfer + options.transfer_table, return_inverse=True)
    times = [as_written(time) for time in distinct.tolist()]
    dues = [task.release + workload.deadline_of(task) for task in tasks]
    release, due = [task.release.as_integer_ratio() for task in tasks], [time.as_integer_ratio() for time in dues]
    horizon = max(dues) + 2 * max(periods)  # the search looks a period past a deadline
    clock = choose_clock(times + release + due, periods, horizon, PER_SECOND[workload.unit])

    def in_ticks(*, safe: bool) -> Arrays:
        count = len(options.device)
        duration, transfer, table = np.split(clock.count(times, up=safe)[position], [count, 2 * count])
        gcd, drift = clock.circles(periods, int(duration[duration > 0].min(initial=clock.horizon)))
        arrays = Arrays(
            devices=devices,
            period=gcd.diagonal().copy(),
            gcd=gcd,
            rhythm=ints(rhythm),
            release=clock.count(release, up=safe),
            due=clock.count(due, up=not safe),
            weight=np.array([float(task.weight) for task in tasks]),
            first_layer=firsts([len(task.layers) for task in tasks]),
            task=np.repeat(ints(range(len(tasks))), [len(task.layers) for task in tasks]),
            first_option=firsts([len(layer.time) for task in tasks for layer in task.layers]),
            first_predecessor=firsts([len(before) for before in predecessors]),
            predecessor=ints([layer for before in predecessors for layer in before]),
            device=ints(options.device),
            duration=duration + drift * (duration > 0) if safe else np.maximum(duration - drift, 0),
            transfer=transfer,
            transfer_row=ints(options.transfer_row),
            transfer_table=table.reshape(-1, devices),
            head=np.empty_like(duration),
            tail=np.empty_like(duration),
        )
        fill_windows(arrays)
        return arrays

    arrays = in_ticks(safe=True)
    return Board(workload, periods, clock.tick, arrays, arrays if clock.exact else in_ticks(safe=False))
