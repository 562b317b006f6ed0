"""Running CP-SAT on a workload. This has a process of its own, since CP-SAT too overruns its limit."""

import os
import time
from threading import Event, Thread

from ortools.sat.python import cp_model

from layerplan.core.processes.messages import Channel, Message
from layerplan.formulations.highs_job import Finding
from layerplan.formulations.scheduling.cpsat.model import CpSatModel
from layerplan.instances.scheduling.arrays import ScheduleArrays

LEAST_WORKERS = 8
"""The least number of CP-SAT workers, on however few cores. With fewer it leaves out most of its strategies."""


def run_cpsat(channel: Channel, arrays: ScheduleArrays, jobs: list[int], cores: list[int], seed: int) -> Finding:
    """Solve the model, and send solutions and bounds (in ticks, or watts) through the channel as they come.

    `jobs` gives the jobs per hyperperiod for each distinct period, and `cores` the CPU cores to run on.
    """
    if cores:
        os.sched_setaffinity(0, cores)  # the threads that CP-SAT starts inherit this
    model = CpSatModel(arrays, jobs)
    solver = cp_model.CpSolver()
    done = Event()
    solver.parameters.max_time_in_seconds = min(1e9, max(1e-3, channel.deadline - time.monotonic()))
    solver.parameters.num_workers = max(LEAST_WORKERS, len(cores))
    solver.parameters.random_seed = seed % 2**31
    solver.best_bound_callback = lambda bound: channel.send(Message("bound", bound * model.cost_unit))

    class Reporter(cp_model.CpSolverSolutionCallback):  # type: ignore[misc]
        def on_solution_callback(self) -> None:
            channel.send(Message("solution", model.core.placement(self)))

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
        channel.send(Message("bound", solver.best_objective_bound * model.cost_unit))
    return "infeasible" if status == cp_model.INFEASIBLE else None
