"""Solve a board's MIP in the solver process, or write it to a file."""

from pathlib import Path

import numpy as np

from layerplan.formulations.process import MOST_ROWS, HighsJob
from layerplan.formulations.scheduling.size import Form, estimate_rows, jobs_per_hyperperiod
from layerplan.formulations.scheduling.statement import Statement
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.scheduling.arrays import Arrays, Placement, shortest_responses
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.workload import PER_SECOND
from layerplan.instances.solver import Outcome


def state(board: Board, form: Form, start: Placement | None = None) -> Statement:
    relaxed = board.relaxed if start is None else _no_worse_than(board, start)
    jobs = jobs_per_hyperperiod(relaxed, board.periods) if form == "hyperperiod" else None
    return Statement(
        board.arrays, relaxed, board.tick / PER_SECOND[board.workload.unit], float(board.tick), jobs, start
    )


def _no_worse_than(board: Board, known: Placement) -> Arrays:
    """Tighten the deadlines: a task that is slower than this would lose more than all others could gain."""
    arrays = board.relaxed
    shortest = shortest_responses(arrays)
    room = float(arrays.weight @ (board.responses(known) - shortest)) * (1 + 1e-9)
    delay = np.minimum(room / np.maximum(arrays.weight, 1e-200), arrays.due)
    delay[arrays.weight == 0] = arrays.due[arrays.weight == 0]
    return arrays._replace(due=np.minimum(arrays.due, arrays.release + shortest + np.ceil(delay).astype(np.int64)))


class ExactRun(HighsJob):
    """HiGHS at work on a board. What it finds goes into the budget."""

    def __init__(self, board: Board, statement: Statement, budget: Budget, seconds: float, threads: int) -> None:
        super().__init__(
            "layerplan.formulations.scheduling.model:ScheduleModel", (statement,), seconds, threads, budget.seed
        )
        self.board, self.budget = board, budget
        self.best: Placement | None = None

    def collect(self, wait: float) -> None:
        for message in self.news(wait):
            if message.kind == "bound":
                self.budget.record_bound(message.value)
            elif self.budget.record_objective(self.board.objective(self.board.responses(message.value))):
                self.best = message.value

    def outcome(self, rival: Placement | None, rival_name: str) -> Outcome[Placement]:
        """The better of what HiGHS and another solver found. A schedule outweighs a claim that there is none."""
        found = [(placement, name) for placement, name in ((rival, rival_name), (self.best, "highs")) if placement]
        notes = (f"HiGHS failed: {self.failure}.",) if self.failure else ()
        if not found:
            return Outcome(infeasible=self.infeasible, notes=notes)
        placement, name = min(found, key=lambda pair: self.board.objective(self.board.responses(pair[0])))
        return Outcome(placement, name, notes=notes)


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
