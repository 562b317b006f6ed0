"""The checker of a plan and its levels: each choice as a selection, and its schedule on the workload that it makes."""

import math

from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.result import ScheduleResult, TaskSchedule
from layerplan.instances.selection.checker import check_selection
from layerplan.instances.selection.result import SelectionResult


def check_plan(plan: Plan, result: PlanResult) -> Verdict:
    """Recompute a plan's score, and list what its choice, its schedule or any of its levels violates."""
    selection = plan.selection()

    def check_level(choice: dict[str, str], tasks: list[TaskSchedule] | None) -> Verdict:
        chosen = check_selection(selection, SelectionResult(choice=plan.completed(choice)))
        if chosen.objective is None:
            return chosen
        scheduled = check_schedule(plan.workload(choice), ScheduleResult(tasks=tasks))
        objective = None if scheduled.objective is None else chosen.objective
        return Verdict(objective, chosen.violations + scheduled.violations)

    verdict = check_level(result.choice or {}, result.tasks)
    objective = verdict.objective
    violations = list(verdict.violations)
    for index, level in enumerate(result.levels or ()):
        found = check_level(level.choice, level.tasks)
        violations += [f"{violation} (levels[{index}])" for violation in found.violations]
        if found.objective is None:
            objective = None  # which tells reports that there is nothing to draw
        elif not math.isclose(level.score, found.objective, rel_tol=CLAIM_TOLERANCE, abs_tol=1e-12):
            violations.append(f"{FALSE_CLAIM}levels[{index}] scores {found.objective:.10g}, not {level.score:.10g}")
    return Verdict(objective, violations)
