"""Scheduling's steps for the shared solve pipeline: compile the workload, optimise it, explain a failure, export."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.solver import Outcome
from layerplan.core.validation import validated_options
from layerplan.formulations.scheduling.certificates import exceeded_capacity, single_task_certificate
from layerplan.instances.scheduling import tolerance
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.former import FormerSchedule
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.strategies.pipeline import Pipeline, Request
from layerplan.strategies.scheduling import beam_passes
from layerplan.strategies.scheduling.margin import widest_margin
from layerplan.strategies.scheduling.replanning import replan
from layerplan.strategies.scheduling.sample import sample
from layerplan.strategies.scheduling.stages import attempt

SECONDS_PER_LAYER = 7e-6
"""The estimated time per layer to write out and check a schedule.

The time limit includes that work, so a larger estimate ends the search earlier.
"""
SECONDS_PER_JOB = 20e-6
"""The estimated time per job to write out and check a schedule."""
SECONDS_PER_PAIR_OF_PERIODS = 0.8e-6
"""The estimated time per pair of distinct periods to check a schedule."""
CHECKING_OVER_COMPILING = 1.5
"""Checking is expected to take at least this many times as long as compiling did, which reveals a slow machine."""
LEEWAY_SECONDS = 0.15
"""How far checking may run past a short time limit. A solve is allowed to overrun by 10% and 0.2 s."""


def _compile(workload: Workload, request: Request) -> CompiledWorkload:
    """Compile the workload, and reserve the time that checking its schedule will take."""
    tolerance.load_kernels()  # this takes time only in the trial run before the first solve
    budget = request.budget
    began = budget.elapsed
    if request.goal.objective == "power" and not workload.layers_draw_power():
        raise InputError("no device or layer gives a `power`, so there is none to save; add it in watts")
    compiled = compile_workload(workload, request.goal)
    checking = max(SECONDS_PER_LAYER * compiled.arrays.num_layers, CHECKING_OVER_COMPILING * (budget.elapsed - began))
    checking += SECONDS_PER_JOB * compiled.arrays.num_jobs + SECONDS_PER_PAIR_OF_PERIODS * len(compiled.periods) ** 2
    checking += tolerance.expected_seconds(workload)
    if 2 * checking > budget.remaining:  # the search would be left with the smaller half, or with nothing
        checking -= min(LEEWAY_SECONDS, checking / 2)
    budget.reserve(checking)
    return compiled


def _optimise(compiled: CompiledWorkload, request: Request) -> Outcome[list[TaskSchedule]]:
    """Run the solver once, or many times for the margin, and give the schedule in the user's names and units."""
    goal, solver, options, budget, start_from = request
    if start_from is not None:
        return replan(compiled, FormerSchedule(compiled.workload, start_from), solver, options, budget)
    if goal.objective == "margin":
        return widest_margin(compiled, solver, options, budget, _wants_fixes(request))
    placed: Outcome[Any] = attempt(compiled, solver, options, budget)
    return placed if placed.solution is None else replace(placed, solution=compiled.schedule(placed.solution))


def _wants_fixes(request: Request) -> bool:
    return getattr(request.options, "explain", False) and not request.budget.first_is_enough


def _explain(compiled: CompiledWorkload, outcome: Outcome[Any], request: Request) -> Outcome[Any]:
    """Add the conflict and the fixes, if the solver's options ask for them."""
    if not _wants_fixes(request):
        return outcome
    from layerplan.strategies.scheduling.explain import explain

    return explain(compiled, outcome, request.budget.part(1.0))


def _load_kernels(goal: ScheduleGoal) -> None:
    if goal.objective == "margin" or goal.per_job:
        beam_passes.load_kernels()


def export(workload: Workload, goal: ScheduleGoal, path: Path, options: dict[str, object]) -> None:
    """Write the workload's plain MIP to a file. Raises InputError if there is no single MIP to write."""
    from layerplan.formulations.scheduling import exact
    from layerplan.strategies.scheduling.highs import ModelOptions

    form = validated_options(ModelOptions, options).formulation
    if goal.objective == "margin":
        raise InputError("the margin is found by repeated solves and has no single MIP; export another objective")
    compiled = compile_workload(workload, goal)
    cause = exceeded_capacity(compiled) or single_task_certificate(compiled)
    if cause:
        raise InputError(f"there is no MIP to write: {cause}")
    exact.export(compiled, form, path)


PIPELINE = Pipeline(_compile, _optimise, export, sample, _explain, _load_kernels)
