"""The schedule checker. It reads the workload as the user wrote it, and shares no code with any solver."""

import math
import statistics

from layerplan.core.errors import quoted
from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.scheduling.checker.assignment import assignment_faults
from layerplan.instances.scheduling.checker.jobs import lay_out, tolerance_of
from layerplan.instances.scheduling.checker.margin import margin_of
from layerplan.instances.scheduling.checker.overlap import overlap_faults
from layerplan.instances.scheduling.checker.rules import segment_faults, timing_faults
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult


def check_schedule(workload: Workload, result: ScheduleResult) -> Verdict:
    """Recompute a schedule's objective, and list the rules that it breaks and the responses that it misstates."""
    schedule = result.tasks or []
    tolerance = tolerance_of(workload)
    if violations := list(assignment_faults(workload, schedule)):
        return Verdict(None, violations)
    stated = judged = lay_out(workload, schedule)
    responses = {name: statistics.fmean([job.response for job in jobs]) for name, jobs in stated.items()}
    if result.objective_name == "response":
        objective = sum(float(task.weight) * responses[task.name] for task in workload.tasks)
    elif result.objective_name == "makespan":
        objective = max(job.end for jobs in stated.values() for job in jobs)
    else:
        # The schedule reserves room for the stretched times, so those are what the rules must hold for.
        objective = margin_of(workload, stated)
        judged = lay_out(workload, schedule, stretch=max(1.0, objective))

    violations += timing_faults(judged, tolerance)
    violations += segment_faults(workload, judged, tolerance)
    violations += overlap_faults(judged, tolerance)
    for entry in schedule:
        real = responses[entry.name]
        claimed = entry.response
        if claimed is not None and not math.isclose(claimed, real, rel_tol=CLAIM_TOLERANCE, abs_tol=tolerance):
            violations.append(f"{FALSE_CLAIM}{quoted(entry.name)} responds in {real:.10g}, not in {claimed:.10g}")
    return Verdict(objective, violations)
