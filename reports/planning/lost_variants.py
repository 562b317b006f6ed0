"""Why a plan's better variants lost, where no budget is to blame: what is known of their schedules.

An upgrade is a variant that scores more than its task's chosen one, with every other task as it is chosen.
"""

from layerplan.core.errors import InputError
from layerplan.core.result import ROUNDING
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal
from layerplan.reports.parts import Table
from layerplan.reports.selection.upgrades import Upgrade, upgrade_tables

MOST_LAYERS = 30_000
"""The most layers, over all upgrades, that are searched for a cause. A larger value explains more, but more slowly."""


def lost_variant_tables(plan: Plan, result: PlanResult, upgrades: list[Upgrade]) -> list[Table]:
    """The table that says why each better variant lost, or none if every task has its best."""
    per_job = bool(result.options.get("per_job")) or any(entry.jobs for entry in result.tasks or ())
    layers_left = MOST_LAYERS
    bound = result.objective if result.status == "optimal" else result.bound

    def why(upgrade: Upgrade) -> str:
        nonlocal layers_left
        if layers_left > 0:
            workload = plan.workload((result.choice or {}) | {upgrade.task: upgrade.variant.name})
            layers_left -= sum(len(task.layers) for task in workload.tasks)
            if cause := _why_no_schedule(workload, ScheduleGoal(per_job=per_job)):
                return f"It has no schedule: {cause}"
        if not upgrade.gain:
            return "Its task has no weight, so it would add nothing."
        if bound is not None and (result.objective or 0.0) + upgrade.gain > bound + ROUNDING * abs(bound):
            return "It has no schedule, as the search proved."
        return "No schedule is known for it, but none is ruled out. A longer --time-limit may find one."

    remark = "Making room by a lighter variant of another task scores no more." if result.status == "optimal" else ""
    return upgrade_tables(upgrades, why, remark)


def _why_no_schedule(workload: Workload, goal: ScheduleGoal) -> str | None:
    """Give a simple cause for which a workload has no schedule, or None if there is none."""
    # These load numba, which takes longer than the rest of a page, so only a page that needs a cause waits for them.
    from layerplan.core.jit.decorators import announcing_compilation
    from layerplan.formulations.scheduling.certificates import infeasibility_certificate
    from layerplan.instances.scheduling.compiled import compile_workload

    try:
        with announcing_compilation():
            return infeasibility_certificate(compile_workload(workload, goal))
    except InputError:  # with this variant, the workload is too large for the solvers
        return None
