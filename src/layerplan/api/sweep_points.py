"""Solve one point of a sweep, which is one combination of the swept values, check its schedules, and describe it.

A point's margin is the largest factor on all the workload's times that still has a schedule. It is searched for twice:
among strictly periodic schedules, which are the same in every period, and among per-job ones, which need not be. Each
search gives a bracket, in which `fits` is the largest factor with a schedule (or 0), and `impossible` is the least
factor that is proven to have none.
"""

from threading import Event
from typing import NamedTuple

from layerplan.api.checking import require_valid
from layerplan.api.kernels import compile_kernels
from layerplan.api.kinds import KINDS
from layerplan.core.budget import Budget
from layerplan.core.fields import ChangeValue
from layerplan.core.files.documents import naming
from layerplan.core.result import Status
from layerplan.instances.scheduling.change_syntax import as_options
from layerplan.instances.scheduling.changes import apply_changes
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Fix, ScheduleGoal, ScheduleResult
from layerplan.instances.scheduling.sweep import SweepPoint
from layerplan.strategies.scheduling.margin_bracket import MarginBracket
from layerplan.strategies.scheduling.sweep_point import PointMargins, point_margins, why_no_margin

DIGITS = 9
"""The significant digits of a point's margins."""


class PointRequest(NamedTuple):
    """A workload, one combination of the sweep's values, and the budget for it."""

    workload: Workload
    changes: dict[str, ChangeValue]
    time_limit: float | None
    iterations: int | None
    workers: int
    seed: int


def load_kernels() -> None:
    """Load or compile the numba functions that a point needs, so that this counts in no point's time."""
    compile_kernels("workload", "grasp")
    KINDS["workload"].pipeline.load_kernels(ScheduleGoal(objective="margin"))


def solve_point(request: PointRequest, stop: Event) -> SweepPoint | None:
    """Find a point's margins. Return None if `stop` is set before it is finished."""
    changed = apply_changes(request.workload, request.changes)
    budget = Budget(request.time_limit, request.iterations, request.workers, request.seed, cancel=stop)
    with naming(as_options(request.changes)):
        margins = point_margins(changed, budget)
    return None if stop.is_set() else _point(request.changes, margins)


def _point(changes: dict[str, ChangeValue], margins: PointMargins) -> SweepPoint:
    """Check the schedule with the widest margin and the strictly periodic one, and describe the point."""
    widest = margins.widest
    limit, reason = (widest.limit, None) if widest.fits else why_no_margin(margins.per_job)
    bound = margins.per_job.bound if margins.covers_per_job else None
    return SweepPoint(
        set=changes,
        status=_status(margins),
        margin=_checked_margin(widest),
        per_job=margins.periodic.fits < 1 <= widest.fits,  # only a per-job schedule was found at the stated times
        limit=limit and limit.name,
        limit_kind=limit and limit.kind,
        periodic_margin=_checked_margin(margins.periodic),
        bound=bound,
        reason=" ".join(filter(None, [reason, margins.remark])) or None,
    )


def _status(margins: PointMargins) -> Status:
    """The point's status. Only what is proven for per-job schedules holds for all schedules."""
    proves = margins.covers_per_job
    if margins.widest.fits >= 1:
        return "optimal" if proves and margins.per_job.is_closed else "feasible"
    return "infeasible" if proves and margins.per_job.impossible <= 1 else "unknown"


def _checked_margin(bracket: MarginBracket) -> float | None:
    """Check a bracket's best schedule, and return its margin, or None if the bracket has no schedule.

    A margin below 1 means that the workload fits only a faster board: 0.5 is checked on a board twice as fast.
    """
    if bracket.best is None:
        return None
    stretched, outcome = bracket.best  # the workload compiled with its times multiplied by `fits`, and its schedule
    assert outcome.solution is not None
    workload = stretched.workload  # as stated, without the factor
    tasks = [entry.model_copy(update={"response": None}) for entry in stretched.schedule(outcome.solution)]
    margin = float(bracket.fits)
    if margin < 1:
        faster = apply_fix(workload, Fix(change="speed_up", text="", speed_up=1 / margin))
        verdict = check_schedule(faster, ScheduleResult(tasks=tasks))
    else:
        verdict = check_schedule(workload, ScheduleResult(objective_name="margin", tasks=tasks))
        margin = verdict.objective or 0.0
    require_valid("sweep", verdict.violations)
    return float(f"{margin:.{DIGITS}g}")
