"""What happens around every scheduling solver: the array form, the quick proofs, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path

from layerplan.formulations.bounds.scheduling.obstacles import contention_free_bound, lone_obstacle, obstacle
from layerplan.formulations.bounds.scheduling.period_advice import near_miss
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.board import build_board
from layerplan.instances.scheduling.schedule import ScheduleGoal, TaskSchedule
from layerplan.instances.scheduling.workload import Workload
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.validation import validated_options

# Writing out and checking a schedule take about this many times as long as building the array form.
CHECKING_COST = 2.0


def run(
    workload: Workload, goal: ScheduleGoal, solver: Solver, options: Data, budget: Budget
) -> Outcome[list[TaskSchedule]]:
    board = build_board(workload)
    budget.reserved = CHECKING_COST * budget.elapsed
    if cause := obstacle(board):
        reason = cause if solver.proves else f"{cause} (A search gives no proofs; `--solver auto` does.)"
        return Outcome(infeasible=solver.proves, reason=reason)
    advice = near_miss(board)
    budget.record_bound(contention_free_bound(board))
    outcome = solver.run(board, options, budget)
    if outcome.solution is not None:
        notes = (*outcome.notes, advice) if advice else outcome.notes
        return replace(outcome, solution=board.schedule(outcome.solution), notes=notes)
    if outcome.infeasible:
        reason = "Each task fits alone, but no choice of devices and starts meets all deadlines together."
        return replace(outcome, reason=f"{reason} {advice or 'Lengthen a deadline or a period, or split long layers.'}")
    reason = outcome.reason or "No schedule was found. Try a longer --time-limit, a longer deadline or shorter layers."
    return replace(outcome, reason=f"{reason} {advice}" if advice else reason)


def export(workload: Workload, goal: ScheduleGoal, path: Path, options: dict[str, object]) -> None:
    from layerplan.formulations.scheduling import exact
    from layerplan.strategies.scheduling.highs import ModelOptions

    form = validated_options(ModelOptions, options).formulation
    board = build_board(workload)
    if cause := lone_obstacle(board):
        raise InputError(f"there is no MIP to write: {cause}")
    exact.export(board, form, path)


def sample() -> Workload:
    """A workload just large enough to take every solver through its paces."""
    layers = [{"name": "layer", "time": {"device": 1}}]
    tasks = [{"name": name, "period": 2, "layers": layers} for name in ("first", "second")]
    return Workload.model_validate({"devices": ["device"], "tasks": tasks})
