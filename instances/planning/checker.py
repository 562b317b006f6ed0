"""The checker of a plan's result.

A plan is a workload whose tasks have variants. Its result holds a *choice* of one variant for each task, and a schedule
for that choice. It may also hold *levels*: further choices from the lightest to the best, each with its own schedule,
between which a board can switch as it runs.
"""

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

    def check_choice(choice: dict[str, str], schedule: ScheduleResult, with_tolerance: bool = False) -> Verdict:
        """Check one choice and its schedule, be they the result's own or a level's.

        The objective is the choice's score. It is None if the choice or the schedule is too malformed to evaluate, as
        when it names an unknown variant or lacks a layer.
        """
        chosen = check_selection(selection, SelectionResult(choice=plan.completed(choice)))
        if chosen.objective is None:
            return chosen
        # `check_selection` has compared the variants' `uses` with every capacity. Only power is checked again, since
        # the watts that layers draw depend on the schedule.
        capacity = {POWER: plan.capacity[POWER]} if POWER in plan.capacity else {}
        workload = plan.workload(choice).model_copy(update={"capacity": capacity})
        scheduled = check_schedule(workload, schedule, with_tolerance=with_tolerance)
        objective = None if scheduled.objective is None else chosen.objective
        return Verdict(objective, chosen.violations + scheduled.violations, figures=scheduled.figures)

    claims = ScheduleResult(tasks=result.tasks, chains=result.chains, power=result.power, tolerance=result.tolerance)
    verdict = check_choice(result.choice or {}, claims, with_tolerance=True)
    objective = verdict.objective
    violations = list(verdict.violations)
    for index, level in enumerate(result.levels or ()):
        found = check_choice(level.choice, ScheduleResult(tasks=level.tasks))
        violations += [f"{violation} (levels[{index}])" for violation in found.violations]
        if found.objective is None:
            objective = None  # a report draws nothing without an objective, and this level cannot be drawn
        elif not math.isclose(level.score, found.objective, rel_tol=CLAIM_TOLERANCE, abs_tol=1e-12):
            violations.append(f"{FALSE_CLAIM}levels[{index}] scores {found.objective:.10g}, not {level.score:.10g}")
    used = {resource for task in plan.tasks for variant in task.alternatives for resource in task.uses_with(variant)}
    if "power" in verdict.figures:
        used.add(POWER)
    return Verdict(objective, violations, unused_capacities(plan.capacity, used), verdict.figures)
