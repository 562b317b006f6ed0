"""An exact solver at work on a board, and the MIP as a file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from layerplan.formulations.jobs import Job
from layerplan.formulations.process import MOST_ROWS, HighsJob
from layerplan.formulations.scheduling.size import Form, estimate_rows, jobs_per_hyperperiod
from layerplan.formulations.scheduling.statement import Statement
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.scheduling.arrays import Arrays, Placement, ends_of, responses_of
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.workload import PER_SECOND
from layerplan.instances.solver import Outcome

POLL_SECONDS = 0.02


def state(board: Board, form: Form, start: Placement | None = None) -> Statement:
    relaxed = board.relaxed if start is None else _no_worse_than(board, start)
    jobs = jobs_per_hyperperiod(relaxed, board.periods) if form == "hyperperiod" else None
    seconds = board.tick / PER_SECOND[board.workload.unit]
    return Statement(board.arrays, relaxed, seconds, float(board.tick), board.constant, jobs, start)


def _no_worse_than(board: Board, known: Placement) -> Arrays:
    """Tighten the deadlines: a task that is slower than this would lose more than all others could gain."""
    arrays = board.relaxed
    if arrays.makespan:
        return arrays._replace(due=np.minimum(arrays.due, ends_of(board.arrays, known).max()))
    room = float(arrays.weight @ (responses_of(board.arrays, known) - arrays.shortest)) * (1 + 1e-9)
    delay = np.divide(room, arrays.weight, out=np.full(len(arrays.weight), np.inf), where=arrays.weight > 0)
    deadline = np.minimum(
        arrays.deadline, arrays.shortest + np.ceil(np.minimum(delay, arrays.deadline)).astype(np.int64)
    )
    return arrays._replace(deadline=deadline, due=arrays.due - (arrays.deadline - deadline))


class ExactRun:
    """Follows a job that sends placements and bounds, and returns whether there is no schedule."""

    def __init__(
        self, name: str, job: Job, board: Board, budget: Budget, bound_of: Callable[[float], float | None] = float
    ) -> None:
        self.name, self.job, self.board, self.budget, self._bound_of = name, job, board, budget, bound_of
        self.best: Placement | None = None

    @property
    def infeasible(self) -> bool:
        return bool(self.job.result)

    def collect(self, wait: float) -> None:
        for message in self.job.news(wait):
            if message.kind == "solution":
                if self.budget.record_objective(self.board.objective(message.value)):
                    self.best = message.value
            elif (bound := self._bound_of(message.value)) is not None:
                self.budget.record_bound(bound)

    def wait(self) -> None:
        """Until the job has ended or the budget is spent."""
        with self.job:
            while self.job.running and not self.budget.spent:
                self.collect(min(POLL_SECONDS, max(0.0, self.budget.remaining)))

    def outcome(self, searched: Placement | None = None) -> Outcome[Placement]:
        """The better of what this solver and the search found. A schedule outweighs a claim that there is none."""
        found = [(placement, name) for placement, name in ((searched, "grasp"), (self.best, self.name)) if placement]
        notes = (f"Solver {self.name} failed: {self.job.failure}.",) if self.job.failure else ()
        if not found:
            return Outcome(infeasible=self.infeasible, notes=notes)
        placement, name = min(found, key=lambda pair: self.board.objective(pair[0]))
        return Outcome(placement, name, notes=notes)


def start_highs(
    board: Board, form: Form, start: Placement | None, budget: Budget, seconds: float, threads: int
) -> ExactRun:
    builder = "layerplan.formulations.scheduling.model:ScheduleModel"
    return ExactRun(
        "highs", HighsJob(builder, (state(board, form, start),), seconds, threads, budget.seed), board, budget
    )


def export(board: Board, form: Form, path: Path) -> None:
    from layerplan.formulations.export import write_model
    from layerplan.formulations.scheduling.model import ScheduleModel

    if (rows := estimate_rows(board.relaxed, board.periods, form)) > MOST_ROWS:
        raise InputError(f"the MIP would have about {rows:,.0f} rows, and the limit is {MOST_ROWS:,}; merge layers")
    formulation = ScheduleModel(state(board, form))
    remarks = [
        f"The objective is in {board.workload.unit}.",
        f"Starts and responses count from the release, in units of {float(formulation.core.unit_seconds):g} s.",
    ]
    write_model(formulation.model, path, remarks)
