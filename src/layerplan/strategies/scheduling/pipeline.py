"""What happens around every scheduling solver: the array form, the objective, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.solver import Outcome
from layerplan.core.validation import validated_options
from layerplan.formulations.scheduling.certificates import single_task_certificate
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.strategies.pipeline import Pipeline, Request
from layerplan.strategies.scheduling.margin import widest_margin
from layerplan.strategies.scheduling.sample import sample
from layerplan.strategies.scheduling.stages import attempt

SECONDS_PER_LAYER, SECONDS_PER_JOB, SECONDS_PER_PAIR_OF_PERIODS = 7e-6, 20e-6, 0.8e-6
"""Writing out and checking a schedule, which the time limit includes."""
LEEWAY_SECONDS = 0.15
"""Of the 10% and 0.2 s by which a solve may overrun."""


def _compile(workload: Workload, request: Request) -> CompiledWorkload:
    budget = request.budget
    began = budget.elapsed
    compiled = compile_workload(workload, request.goal)
    # A slow machine shows in the time that compiling took.
    checking = max(SECONDS_PER_LAYER * compiled.arrays.num_layers, 1.5 * (budget.elapsed - began))
    checking += SECONDS_PER_JOB * compiled.arrays.num_jobs + SECONDS_PER_PAIR_OF_PERIODS * len(compiled.periods) ** 2
    if 2 * checking > budget.remaining:  # the search would be left with the smaller half, or with nothing
        checking -= min(LEEWAY_SECONDS, checking / 2)
    budget.reserve(checking)
    return compiled


def _optimise(compiled: CompiledWorkload, request: Request) -> Outcome[list[TaskSchedule]]:
    goal, solver, options, budget = request
    if goal.objective == "margin":
        return widest_margin(compiled, solver, options, budget, _wants_fixes(request))
    placed: Outcome[Any] = attempt(compiled, solver, options, budget)
    return placed if placed.solution is None else replace(placed, solution=compiled.schedule(placed.solution))


def _wants_fixes(request: Request) -> bool:
    return getattr(request.options, "explain", False) and not request.budget.first_is_enough


def _explain(compiled: CompiledWorkload, outcome: Outcome[Any], request: Request) -> Outcome[Any]:
    if not _wants_fixes(request):
        return outcome
    from layerplan.strategies.scheduling.explain import explain

    return explain(compiled, outcome, request.budget.part(1.0))


def export(workload: Workload, goal: ScheduleGoal, path: Path, options: dict[str, object]) -> None:
    from layerplan.formulations.scheduling import exact
    from layerplan.strategies.scheduling.highs import ModelOptions

    form = validated_options(ModelOptions, options).formulation
    if goal.objective == "margin":
        raise InputError("the margin is found by bisection and has no single MIP; export another objective")
    compiled = compile_workload(workload, goal)
    if cause := single_task_certificate(compiled):
        raise InputError(f"there is no MIP to write: {cause}")
    exact.export(compiled, form, path)


PIPELINE = Pipeline(_compile, _optimise, export, sample, _explain)
