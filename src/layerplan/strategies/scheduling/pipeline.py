"""What happens around every scheduling solver: the array form, the objective, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.formulations.bounds.scheduling.obstacles import lone_obstacle
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.board import build_board
from layerplan.instances.scheduling.schedule import ScheduleGoal, TaskSchedule
from layerplan.instances.scheduling.workload import Workload
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.validation import validated_options
from layerplan.strategies.scheduling.attempts import attempt
from layerplan.strategies.scheduling.margin import widest_margin

SECONDS_PER_LAYER, SECONDS_PER_JOB, SECONDS_PER_PAIR_OF_PERIODS = 7e-6, 20e-6, 0.8e-6
"""Writing out and checking a schedule, which the time limit includes."""
LEEWAY_SECONDS = 0.15
"""Of the 10% and 0.2 s by which a solve may overrun."""


def run(
    workload: Workload, goal: ScheduleGoal, solver: Solver, options: Data, budget: Budget
) -> Outcome[list[TaskSchedule]]:
    if solver.refusal and (feature := solver.refusal(workload, goal)):
        raise InputError(f"this solver cannot honour {feature}; use auto, highs or grasp")
    began = budget.elapsed
    board = build_board(workload, goal)
    # A slow machine shows in the time that the board took.
    budget.reserved += max(SECONDS_PER_LAYER * len(board.arrays.task), 1.5 * (budget.elapsed - began))
    budget.reserved += (
        SECONDS_PER_JOB * len(board.arrays.source) + SECONDS_PER_PAIR_OF_PERIODS * len(board.periods) ** 2
    )
    if budget.reserved > budget.remaining:  # the search would be left with the smaller half, or with nothing
        budget.reserved -= min(LEEWAY_SECONDS, budget.reserved / 2)
    explains = getattr(options, "explain", False) and not budget.first_is_enough
    if goal.objective == "margin":
        outcome = widest_margin(board, solver, options, budget, explains)
    else:
        placed: Outcome[Any] = attempt(board, solver, options, budget)
        outcome = placed if placed.solution is None else replace(placed, solution=board.schedule(placed.solution))
    if outcome.solution is None and explains:
        from layerplan.strategies.scheduling.why_not import explain

        outcome = explain(board, outcome, budget.part(1.0))
    return outcome


def export(workload: Workload, goal: ScheduleGoal, path: Path, options: dict[str, object]) -> None:
    from layerplan.formulations.scheduling import exact
    from layerplan.strategies.scheduling.highs import ModelOptions

    form = validated_options(ModelOptions, options).formulation
    if goal.objective == "margin":
        raise InputError("the margin is found by bisection and has no single MIP; export another objective")
    board = build_board(workload, goal)
    if cause := lone_obstacle(board):
        raise InputError(f"there is no MIP to write: {cause}")
    exact.export(board, form, path)


def sample() -> Workload:
    """A workload just large enough to take every solver through its paces."""
    layers = [{"name": "layer", "time": {"device": 1}}]
    tasks = [{"name": name, "period": 2, "layers": layers} for name in ("first", "second")]
    return Workload.model_validate({"devices": ["device"], "tasks": tasks})
