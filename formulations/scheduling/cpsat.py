"""The workload in OR-Tools CP-SAT. This runs in a process of its own, since CP-SAT too overruns its limit.

An option is one layer on one device that can run it.
"""

import os
import time
from threading import Event, Thread
from typing import Any

from ortools.sat.python import cp_model

from layerplan.core.processes.messages import Channel, Message
from layerplan.core.vectors import ints
from layerplan.formulations.highs_job import Finding
from layerplan.formulations.scheduling.start_windows import Windows, start_windows
from layerplan.instances.scheduling.arrays import (
    MAKESPAN,
    Placement,
    ScheduleArrays,
    latest_starts,
    layers_of,
    predecessors_of,
    transfer_delay,
)

LEAST_WORKERS = 8
"""The least number of CP-SAT workers, on however few cores. With fewer it leaves out most of its strategies."""


class CpSatModel:
    """The strictly periodic problem in CP-SAT, with an optional interval for each run of a layer in the hyperperiod."""

    def __init__(self, arrays: ScheduleArrays, jobs: list[int]) -> None:
        """`jobs` gives the jobs per hyperperiod of each period class."""
        self.arrays = arrays
        self.model = cp_model.CpModel()
        windows = start_windows(arrays, latest_starts(arrays))
        model = self.model
        self.duration: list[int] = arrays.duration.tolist()
        self.options = windows.options
        self.runs = {option: model.new_bool_var("") for options in self.options for option in options}
        self.start = [model.new_int_var(*window, "") for window in zip(windows.opens, windows.closes, strict=True)]
        self.end = [model.new_int_var(0, int(due), "") for due in arrays.due[arrays.job]]
        for layer, options in enumerate(self.options):
            model.add_exactly_one(self.runs[option] for option in options)
            model.add(
                self.end[layer]
                == self.start[layer] + sum(self.duration[option] * self.runs[option] for option in options)
            )
            for predecessor in predecessors_of(arrays, layer).tolist():
                self._precedence(predecessor, layer)
        self._no_overlap(windows, jobs)
        self._objective()

    def _precedence(self, predecessor: int, layer: int) -> None:
        """Make the layer wait for its predecessor's end, and for the transfer between their devices."""
        delays = {
            (source, option): int(transfer_delay(self.arrays, source, option))
            for source in self.options[predecessor]
            for option in self.options[layer]
        }
        delay = self.model.new_int_var(min(delays.values()), max(delays.values()), "")
        for option in self.options[layer]:
            paid = sum(delays[source, option] * self.runs[source] for source in self.options[predecessor])
            if longest := max(delays[source, option] for source in self.options[predecessor]):
                self.model.add(delay >= paid - longest * (1 - self.runs[option]))
        self.model.add(self.start[layer] >= self.end[predecessor] + delay)

    def _no_overlap(self, windows: Windows, jobs: list[int]) -> None:
        """Keep each device's intervals apart. Every run that can reach into one hyperperiod is an interval."""
        arrays = self.arrays
        cycle = int(arrays.period[0]) * jobs[0]
        intervals: list[list[Any]] = [[] for _ in range(arrays.num_devices)]
        for layer, options in enumerate(self.options):
            period = int(arrays.period[arrays.period_class[arrays.job[layer]]])
            for option in filter(self.duration.__getitem__, options):
                size = self.duration[option]
                last = windows.latest[option] + self.duration[option]
                for shift in range(-((last - 1) // period) * period, cycle - windows.head[option], period):
                    run = self.model.new_optional_fixed_size_interval_var(
                        self.start[layer] + shift, size, self.runs[option], ""
                    )
                    intervals[arrays.device[option]].append(run)
        for on_device in intervals:
            self.model.add_no_overlap(on_device)

    def _objective(self) -> None:
        arrays = self.arrays
        finishes = []
        for job, release in enumerate(arrays.release.tolist()):
            finishes.append(self.model.new_int_var(release + int(arrays.shortest[job]), int(arrays.due[job]), ""))
            self.model.add_max_equality(finishes[-1], [self.end[layer] for layer in layers_of(arrays, job)])
        if arrays.objective == MAKESPAN:
            makespan = self.model.new_int_var(0, int(arrays.due.max()), "")
            self.model.add_max_equality(makespan, finishes)
            self.model.minimize(makespan)
            return
        weights = [int(weight) if weight.is_integer() else weight for weight in arrays.weight.tolist()]
        terms = zip(weights, finishes, arrays.release.tolist(), strict=True)
        self.model.minimize(sum(weight * (finish - release) for weight, finish, release in terms))

    def placement(self, solver: Any) -> Placement:
        """Read the solution that a solver, or its callback, holds."""
        chosen = [next(option for option in options if solver.value(self.runs[option])) for options in self.options]
        return Placement(ints(chosen), ints([solver.value(start) for start in self.start]))


def run_cpsat(channel: Channel, arrays: ScheduleArrays, jobs: list[int], cores: list[int], seed: int) -> Finding:
    """Solve the model, sending solutions and bounds in ticks as they come."""
    if cores:
        os.sched_setaffinity(0, cores)  # the threads that CP-SAT starts inherit this
    model = CpSatModel(arrays, jobs)
    solver = cp_model.CpSolver()
    done = Event()
    solver.parameters.max_time_in_seconds = min(1e9, max(1e-3, channel.deadline - time.monotonic()))
    solver.parameters.num_workers = max(LEAST_WORKERS, len(cores))
    solver.parameters.random_seed = seed % 2**31
    solver.best_bound_callback = lambda bound: channel.send(Message("bound", bound))

    class Reporter(cp_model.CpSolverSolutionCallback):  # type: ignore[misc]
        def on_solution_callback(self) -> None:
            channel.send(Message("solution", model.placement(self)))

    def stop_when_told() -> None:
        while not done.wait(0.01):
            if channel.stop.is_set():
                solver.stop_search()

    Thread(target=stop_when_told, daemon=True).start()
    try:
        status = solver.solve(model.model, Reporter())
    finally:
        done.set()
    if status == cp_model.MODEL_INVALID:
        raise ValueError(model.model.validate())
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        channel.send(Message("bound", solver.best_objective_bound))
    return "infeasible" if status == cp_model.INFEASIBLE else None
