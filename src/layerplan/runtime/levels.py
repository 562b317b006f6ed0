"""Checking a problem's result, and turning it, or one level of its ladder, into a workload with a schedule.

A `Plan` is a workload whose tasks have variants, which are lighter or heavier models. Its result may have a ladder: a
list of levels from the lightest to the best, each with one variant for each task and a schedule.
"""

from pathlib import Path
from typing import NamedTuple

from layerplan.api.checking import advice_on_changes, check
from layerplan.api.loading import FilePath, load_result, read_result
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document, naming
from layerplan.core.result import Result
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.checker.margin import margin_of
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.instances.scheduling.result import ScheduleResult, TaskSchedule

AnyResult = Result | Document | FilePath
"""A result as an object, as a dict, or as the path of its file."""


class ScheduledWorkload(NamedTuple):
    """A workload whose variants are chosen, with its schedule if there is one."""

    workload: Workload
    schedule: list[TaskSchedule] | None
    choice: dict[str, str]
    """The variant of each task that has any."""
    stretch: float = 1.0
    """The factor on all times that the schedule reserves room for. It is over 1 only for the `margin` objective."""


def folder_of(problem: Problem) -> Path:
    """Return the folder from which the problem's paths to its models start."""
    return problem.sources[-1].parent if problem.sources else Path()


def tasks_with_models(workload: Workload, folder: Path) -> list[Task]:
    """Return the tasks that `split` can cut: with a profiled model, a model as a step, or blocks under `folder`."""
    return [
        task
        for task in workload.tasks
        if any(step.model for step in task.steps) or (task.model and (task.profile or (folder / task.model).is_dir()))
    ]


def checked(problem: Problem, source: AnyResult | None) -> ScheduleResult | PlanResult | None:
    """Read a result, and refuse it unless it holds a valid schedule for this very problem. None gives None."""
    if not isinstance(problem, Workload | Plan):
        raise InputError("this needs a workload, as `layerplan profile` writes it")
    if source is None:
        return None
    if isinstance(source, Result | dict):
        place = "the result"
        document = source
    else:
        place = str(source)
        with naming(place):
            document = read_result(problem, Path(source))
    made_for = document.problem_hash if isinstance(document, Result) else document.get("problem_hash")
    if made_for not in (None, problem.content_hash()):
        command = "plan" if isinstance(problem, Plan) else "schedule"
        solved_with = document.set if isinstance(document, Result) else document.get("set")
        advice = advice_on_changes(problem, solved_with if isinstance(solved_with, dict) else {})
        message = (
            f"{place}: was made for another workload, or for this one before it was changed; "
            f"make a new one with `layerplan {command}`"
        )
        raise InputError(f"{message}.{advice}" if advice else message)
    with naming(place):
        result = load_result(problem, document)
    if result.solution is None:
        raise InputError(f"{place}: holds no schedule, since its status is {result.status}; find one first")
    verdict = check(problem, result)
    if not verdict.valid:
        raise InputError(f"{place}: is no valid schedule for this workload: {verdict.violations[0]}")
    assert isinstance(result, ScheduleResult | PlanResult)
    return result


def level_of(
    problem: Problem, result: ScheduleResult | PlanResult | None, number: int | None = None
) -> ScheduledWorkload:
    """Return the workload and the schedule of the result itself, or of level `number` of its ladder."""
    if number is not None:
        if not isinstance(result, PlanResult) or not result.levels:
            raise InputError("the result has no levels; make one with `layerplan plan --ladder`")
        if not 0 <= number < len(result.levels):
            raise InputError(f"there is no level {number}; the ladder has 0 to {len(result.levels) - 1}")
    if isinstance(problem, Workload):
        schedule = result.tasks if result else None
        if result and schedule and result.objective_name == "margin":
            # This objective maximises the factor by which all times may grow while the start times stay fixed.
            return ScheduledWorkload(problem, schedule, {}, max(1.0, margin_of(problem, lay_out(problem, schedule))))
        return ScheduledWorkload(problem, schedule, {})
    if not isinstance(result, PlanResult):
        raise InputError("the tasks have variants; give the result of `layerplan plan`, which chooses them")
    assert isinstance(problem, Plan)
    chosen = result if number is None else (result.levels or [])[number]
    return ScheduledWorkload(problem.workload(chosen.choice or {}), chosen.tasks, chosen.choice or {})
