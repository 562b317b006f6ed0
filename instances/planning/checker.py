"""The checker of a plan and its levels: each choice as a selection, and its schedule on the workload that it makes."""

import math

from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.capacities import unused_capacities
from layerplan.instances.scheduling.problem import POWER
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.instances.selection.checker import check_selection
from layerplan.instances.selection.result import SelectionResult


def check_plan(plan: Plan, result: PlanResult) -> Verdict:
    """Recompute a plan's score, and list what its choice, its schedule or any of its levels violates."""
    selection = plan.selection()

    def check_level(choice: dict[str, str], schedule: ScheduleResult, with_tolerance: bool = False) -> Verdict:
        chosen = check_selection(selection, SelectionResult(choice=plan.completed(choice)))
        if chosen.objective is None:
            return chosen
        # The selection's checker has held every capacity, but knows nothing of the watts that layers draw.
        capacity = {POWER: plan.capacity[POWER]} if POWER in plan.capacity else {}
        workload = plan.workload(choice).model_copy(update={"capacity": capacity})
        scheduled = check_schedule(workload, schedule, with_tolerance=with_tolerance)
        objective = None if scheduled.objective is None else chosen.objective
        return Verdict(objective, chosen.violations + scheduled.violations, figures=scheduled.figures)

    claims = ScheduleResult(tasks=result.tasks, chains=result.chains, power=result.power, tolerance=result.tolerance)
    verdict = check_level(result.choice or {}, claims, with_tolerance=True)
    objective = verdict.objective
    violations = list(verdict.violations)
    for index, level in enumerate(result.levels or ()):
        found = check_level(level.choice, ScheduleResult(tasks=level.tasks))
        violations += [f"{violation} (levels[{index}])" for violation in found.violations]
        if found.objective is None:
            objective = None  # which tells reports that there is nothing to draw
        elif not math.isclose(level.score, found.objective, rel_tol=CLAIM_TOLERANCE, abs_tol=1e-12):
            violations.append(f"{FALSE_CLAIM}levels[{index}] scores {found.objective:.10g}, not {level.score:.10g}")
    used = {resource for task in plan.tasks for variant in task.alternatives for resource in task.uses_with(variant)}
    if "power" in verdict.figures:
        used.add(POWER)
    return Verdict(objective, violations, unused_capacities(plan.capacity, used), verdict.figures)
