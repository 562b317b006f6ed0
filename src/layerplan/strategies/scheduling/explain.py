"""Explain why a workload has no schedule: the cause, the tasks that conflict, and the changes that would fix it."""

from collections.abc import Callable
from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.errors import listed, quoted
from layerplan.core.solver import Outcome
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.result import Conflict, Fix, TaskSchedule
from layerplan.strategies.scheduling import beam_passes
from layerplan.strategies.scheduling.binding_limits import describe_binding_limits, with_binding_limits
from layerplan.strategies.scheduling.conflict import find_conflict
from layerplan.strategies.scheduling.fixes import FixFinder
from layerplan.strategies.scheduling.limit_fixes import capacity_fix, chain_fix
from layerplan.strategies.scheduling.quick_search import quick_search
from layerplan.strategies.scheduling.rate_fix import rate_fix
from layerplan.strategies.scheduling.stages import not_together

CONFLICT_SHARE = 0.35
"""The share of the time left for finding the conflict. A larger value leaves less for the fixes."""
LIMITS_SHARE = 0.3
"""The share of the time left for finding the chains and the capacities that take part in the conflict."""
SEGMENT_TRIAL_SHARE = 0.3
"""The share of the time left for testing whether segments (layers launched as one engine) are the cause."""
EXTRA_SHARE = 0.4
"""How much more than an equal share of the time each kind of fix gets, since most leave some of theirs unused."""
FIX_ORDER = ("per_job", "chain", "capacity", "deadline", "period", "speed_up")
"""The order in which the kinds of fix are listed."""
Answer = Outcome[list[TaskSchedule]]


def explain(compiled: CompiledWorkload, outcome: Answer, budget: Budget) -> Answer:
    """Add the conflict and the fixes to an outcome without a schedule, unless a schedule turns up on the way."""
    if len(compiled.periods) > 1:  # a per-job schedule may be a fix
        began = budget.elapsed
        beam_passes.load_kernels()
        budget.reserve(began - budget.elapsed)  # a negative reserve, so compiling is not charged to the time limit
    if budget.spent:
        return outcome
    conflict, suspects = find_conflict(compiled, outcome.infeasible, budget.part(CONFLICT_SHARE))
    conflict = with_binding_limits(compiled, conflict, budget.part(LIMITS_SHARE))
    cause = _cause(compiled, outcome, conflict, budget)
    fixes = _fixes(FixFinder(compiled, conflict, suspects), budget)
    for fix in fixes:
        if fix.change in ("deadline", "chain", "capacity") and not (fix.edits or fix.chain_edits or fix.capacity):
            # A fix that changes nothing has found a schedule for the workload as it is.
            return Outcome(fix.tasks, "grasp")
    if not conflict.proven and not budget.iterations:  # spend the rest of the time on searching again
        found = GraspSearch(compiled, budget).run()
        if found:
            return Outcome(compiled.schedule(found), "grasp")

    lines = cause
    if any(fix.per_job for fix in fixes):
        if conflict.proven:
            lines.insert(0, "No strictly periodic schedule exists, but a per-job one does: add --per-job.")
        else:
            lines.insert(0, "No strictly periodic schedule was found, but a per-job one was: add --per-job.")
    if fixes:
        heading = "Each of these" if conflict.proven else "If a longer search fails too, each of these"
        lines += [f"{heading} was tried, and gives a valid schedule:", *(f"  - {fix.text}" for fix in fixes)]
    details = outcome.details | {"conflict": conflict, "fixes": fixes}
    return replace(outcome, infeasible=conflict.proven, reason="\n".join(lines), details=details)


def _fixes(finder: FixFinder, budget: Budget) -> list[Fix]:
    """Look for one fix of each kind, and return those found."""
    methods: list[Callable[[FixFinder, Budget], Fix | None]] = []
    if any(chain.limits() for chain in finder.workload.chains):
        methods.append(chain_fix)
    if finder.workload.capacity:
        methods.append(capacity_fix)
    methods += [FixFinder.per_job, FixFinder.speed_up, FixFinder.deadline, rate_fix]
    fixes = []
    for done, find in enumerate(methods):
        if budget.spent:
            break
        share = (1 + EXTRA_SHARE) / (len(methods) - done + EXTRA_SHARE)
        fix = find(finder, budget.part(share))
        if fix:
            fixes.append(fix)
    return sorted(fixes, key=lambda fix: FIX_ORDER.index(fix.change))


def _cause(compiled: CompiledWorkload, outcome: Answer, conflict: Conflict, budget: Budget) -> list[str]:
    """Return the lines that say why there is no schedule."""
    binding = [describe_binding_limits(conflict)] if conflict.chains or conflict.capacities else []
    if not conflict.proven:
        return [outcome.reason or "", *binding]
    unspecific = not_together(compiled.workload)
    reason = (outcome.reason or "") if outcome.infeasible else unspecific
    part = compile_workload(compiled.workload, compiled.goal, only=frozenset(conflict.tasks))
    is_part = len(conflict.tasks) < len(compiled.tasks)
    if is_part and not all(quoted(name) in reason for name in conflict.tasks):
        reason = infeasibility_certificate(part) or reason  # prefer the cause that concerns the conflict's tasks
    lines = binding if binding and reason == unspecific else [reason]
    if is_part:
        lines.append(f"There is no schedule even for {listed(conflict.tasks)} without the other tasks.")
    elif reason == unspecific:
        lines.append(f"The tasks in conflict are {listed(conflict.tasks)}.")
    if reason == unspecific and _fits_without_segments(part, budget):
        devices = listed(device.name for device in compiled.workload.segmented_devices())
        lines.append(
            f"The cause is the segments on {devices}: without them there is a schedule. Consecutive layers there run "
            "as one engine, which needs all its inputs when it starts and gives its outputs when it ends. Each engine "
            "also pays `segment_overhead` and counts towards `max_segments`."
        )
    return lines


def _fits_without_segments(compiled: CompiledWorkload, budget: Budget) -> bool:
    """Return whether the workload has devices with segments, and a short search succeeds once they are plain."""
    workload = compiled.workload
    names = frozenset(task.name for task, _ in compiled.tasks)
    if not workload.segmented_devices():
        return False
    no_segments = {"max_segments": None, "segment_overhead": None}
    devices = [
        device if isinstance(device, str) else device.model_copy(update=no_segments) for device in workload.devices
    ]
    plain = workload.model_copy(update={"devices": devices})
    return quick_search(compile_workload(plain, compiled.goal, only=names), budget, SEGMENT_TRIAL_SHARE) is not None
