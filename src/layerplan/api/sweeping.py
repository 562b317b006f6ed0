"""`sweep`: a workload's margin for every combination of some values. Each schedule behind one passes the checker."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from threading import Event

from layerplan.api.checking import require_valid
from layerplan.api.kernels import compile_kernels
from layerplan.api.kinds import kind_of
from layerplan.api.solving import SolveLimits, available_cores
from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.core.fields import ChangeValue
from layerplan.core.files.documents import naming
from layerplan.core.result import Status
from layerplan.core.validation import validated
from layerplan.instances.scheduling.change_syntax import as_options
from layerplan.instances.scheduling.changes import apply_changes
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Fix, ScheduleGoal, ScheduleResult
from layerplan.instances.scheduling.sweep import Sweep, SweepPoint, Values, combinations, read_values
from layerplan.strategies.scheduling.margin_bracket import MarginBracket
from layerplan.strategies.scheduling.sweep_point import PointMargins, point_margins, why_no_margin

DEFAULT_SECONDS_PER_POINT = 1.0
"""The time limit of each point, if the sweep is given neither a time limit nor an iteration count."""
POLL_SECONDS = 0.05
"""How often the sweep looks whether it was cancelled."""
DIGITS = 9
"""The significant digits of a point's margins."""


def sweep(
    workload: Workload,
    values: Mapping[str, Values],
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Find the margin for every combination of some values, with strictly periodic and with per-job schedules.

    Args:
        workload: The workload to vary.
        values: The values of each `NAME.KEY` that `apply_changes` takes, as in `{"detector.rate": range(20, 61, 5)}`.
            Text is read as on the command line, so `"20,30"` is a list and `"0.5:1:0.1"` a range.
        time_limit: The seconds for each point. It is 1 by default, and there is none if `iterations` is given. A
            proof ends a point early.
        seed: The seed of all random choices.
        iterations: A count of work for each point. The same seed and count give the same margins on any machine.
        workers: How many cores to use, and so how many points are solved at once. The default is all.
        cancel: An event that another thread can set, to make the sweep return the points that are finished.
        on_progress: A function that is given how many points are finished, and how many there are.

    Returns:
        The sweep, whose `points` each have `set`, `status`, `margin`, `per_job` and `limit`.

    Raises:
        InputError: A name, key or value is wrong, or there are over 1,000 points. This comes before any solving.
    """
    if not isinstance(workload, Workload):
        raise InputError(f"a sweep needs a workload, and this is a {kind_of(workload).name}")
    given = {"time_limit": time_limit, "seed": seed, "iterations": iterations, "workers": workers}
    limits = validated(SolveLimits, given)
    listed = read_values(values)
    wanted = combinations(listed)
    for changes in wanted:
        apply_changes(workload, changes)
    compile_kernels("workload", "grasp")
    kind_of(workload).pipeline.load_kernels(ScheduleGoal(objective="margin"))

    began = time.perf_counter()
    seconds = limits.time_limit or (None if limits.iterations else DEFAULT_SECONDS_PER_POINT)
    cores = limits.workers or available_cores()
    stop = Event()

    def solve_point(changes: dict[str, ChangeValue]) -> SweepPoint | None:
        if stop.is_set() or (cancel and cancel.is_set()):
            return None
        changed = apply_changes(workload, changes)
        budget = Budget(seconds, limits.iterations, max(1, cores // len(wanted)), limits.seed, cancel=stop)
        with naming(as_options(changes)):
            margins = point_margins(changed, budget)
        return None if stop.is_set() else _point(changes, margins)

    points = _solve_all(solve_point, wanted, cores, stop, cancel, on_progress or (lambda *_: None))
    options = {"seed": limits.seed, "time_limit": seconds, "iterations": limits.iterations}
    return Sweep(
        problem_hash=workload.content_hash(),
        values=listed,
        points=points,
        options={key: value for key, value in options.items() if value is not None},
        seconds=round(time.perf_counter() - began, 6),
    )


def _solve_all(
    solve_point: Callable[[dict[str, ChangeValue]], SweepPoint | None],
    wanted: list[dict[str, ChangeValue]],
    cores: int,
    stop: Event,
    cancel: Event | None,
    on_progress: Callable[[int, int], None],
) -> list[SweepPoint]:
    """Solve the points on threads, and return those that finish. `stop` is set on a cancellation or an error."""
    on_progress(0, len(wanted))
    with ThreadPoolExecutor(cores, thread_name_prefix="layerplan") as pool:
        try:
            futures = [pool.submit(solve_point, changes) for changes in wanted]
            pending = set(futures)
            while pending and not (cancel and cancel.is_set()):
                done, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                for count, future in enumerate(done, len(wanted) - len(pending) - len(done) + 1):
                    if future.result():
                        on_progress(count, len(wanted))
        finally:
            stop.set()
    return [point for future in futures if (point := future.result())]


def _point(changes: dict[str, ChangeValue], margins: PointMargins) -> SweepPoint:
    """Check the two schedules, and describe the point."""
    widest = margins.widest
    limit, reason = (widest.limit, None) if widest.fits else why_no_margin(margins.per_job)
    bound = margins.per_job.bound if margins.covers_per_job else None
    return SweepPoint(
        set=changes,
        status=_status(margins),
        margin=_checked_margin(widest),
        per_job=margins.periodic.fits < 1 <= widest.fits,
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
    """The margin of a bracket's schedule, once the checker accepts it. Below 1, it does so on a faster board."""
    if bracket.best is None:
        return None
    stretched, outcome = bracket.best
    assert outcome.solution is not None
    workload = stretched.workload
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
