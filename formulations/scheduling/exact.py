"""An exact solver at work on a board, and the MIP as a file."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from layerplan.formulations.bounds.scheduling.floor import no_worse_than, rounded_up
from layerplan.formulations.jobs import Job
from layerplan.formulations.process import MOST_ROWS, POLL_SECONDS, HighsJob, Settings, notes_on
from layerplan.formulations.scheduling.size import Form, estimate_rows, jobs_per_hyperperiod
from layerplan.formulations.scheduling.statement import Statement
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.scheduling.arrays import Placement, latest_starts
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.workload import PER_SECOND
from layerplan.instances.solver import Outcome
from layerplan.instances.vectors import Ints

JUST_BRANCH: Settings = {
    "mip_pscost_minreliable": 0,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_allow_restart": False,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
"""Strong branching, cuts and sub-MIPs all lean on the LP, which says little about an order. Plain nodes get further."""


def state(
    board: Board, form: Form, start: Placement | None = None, windows: tuple[Ints, Ints] | None = None
) -> Statement:
    arrays, relaxed = board.arrays, board.relaxed if start is None else no_worse_than(board, start)
    head, latest = windows or (relaxed.head, latest_starts(relaxed))
    if windows:
        arrays, relaxed = arrays._replace(head=head), relaxed._replace(head=head)
    jobs = jobs_per_hyperperiod(relaxed, board.periods) if form == "hyperperiod" else None
    seconds = board.tick / PER_SECOND[board.workload.unit]
    return Statement(arrays, relaxed, latest, seconds, float(board.tick), board.constant, jobs, start)


class ExactRun:
    """Follows a job that sends placements and bounds, and returns whether there is no schedule."""

    def __init__(
        self, name: str, job: Job, board: Board, budget: Budget, bound_of: Callable[[float], float | None] = float
    ) -> None:
        self.name, self.job, self.board, self.budget, self._bound_of = name, job, board, budget, bound_of
        self.best: Placement | None = None

    @property
    def infeasible(self) -> bool:
        return bool(self.job.result == "infeasible")

    def collect(self, wait: float) -> None:
        for message in self.job.news(wait):
            if message.kind == "solution":
                if self.budget.record_objective(self.board.objective(message.value)):
                    self.best = message.value
            elif (bound := self._bound_of(message.value)) is not None:
                self.budget.record_bound(bound)

    def wait(self, give_up: Callable[[], bool] = lambda: False) -> None:
        """Until the job has ended or the budget is spent."""
        with self.job:
            while self.job.running and not self.budget.spent and not give_up():
                self.collect(min(POLL_SECONDS, max(0.0, self.budget.remaining)))

    def outcome(self, earlier: Outcome[Placement]) -> Outcome[Placement]:
        """The better of this run's schedule and an earlier one. A schedule outweighs a claim that there is none."""
        best = best_of(self.board, earlier, Outcome(self.best, self.name))
        return replace(best, infeasible=self.infeasible and not best.solution, notes=notes_on(self.job))


def best_of(board: Board, *outcomes: Outcome[Placement]) -> Outcome[Placement]:
    """The one with the best schedule, and of equals the first."""
    found = (outcome for outcome in outcomes if outcome.solution)
    return min(found, key=lambda outcome: board.objective(cast(Placement, outcome.solution)), default=Outcome())


def start_highs(
    board: Board, statement: Statement, budget: Budget, seconds: float, threads: int, ceiling: float = math.inf
) -> ExactRun:
    """With a `ceiling`, the statement holds only for schedules up to that objective, and so do its bounds."""
    builder = "layerplan.formulations.scheduling.model:ScheduleModel"
    job = HighsJob(builder, (statement,), seconds, threads, budget.seed, **JUST_BRANCH)
    return ExactRun("highs", job, board, budget, lambda bound: rounded_up(board, min(bound, ceiling)))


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
