"""The schedule checker. It reads the workload as the user wrote it, and shares no code with any solver."""

import math
import statistics
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from layerplan.core.errors import quoted
from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Verdict
from layerplan.instances.scheduling.checker.assignment import assignment_faults
from layerplan.instances.scheduling.checker.capacities import capacity_faults, mean_power, unused_capacities
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out, resolution_of
from layerplan.instances.scheduling.checker.margin import margin_of
from layerplan.instances.scheduling.checker.overlap import overlap_faults
from layerplan.instances.scheduling.checker.rules import segment_faults, timing_faults
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import ScheduleResult

if TYPE_CHECKING:
    from layerplan.instances.scheduling.checker.chains import ChainTrace


def check_schedule(workload: Workload, result: ScheduleResult, *, with_tolerance: bool = False) -> Verdict:
    """Recompute a schedule's objective, chains and power, and list the rules that it breaks and its false figures.

    `with_tolerance` adds the tolerance of a schedule that breaks no rule: the factor by which all times may grow if
    starts may slip. The hyperperiod is unrolled for it.
    """
    schedule = result.tasks or []
    resolution = resolution_of(workload)
    if violations := list(assignment_faults(workload, schedule)):
        return Verdict(None, violations)
    # `stated` holds the jobs at the workload's own times, and `judged` at the times for which the rules must hold.
    stated = lay_out(workload, schedule)
    judged = stated
    if result.objective_name == "margin":
        # The margin is the factor by which all times may grow while the starts stay fixed, so judge the grown times.
        margin = margin_of(workload, stated)
        judged = lay_out(workload, schedule, stretch=max(1.0, margin))
    responses = {name: statistics.fmean([job.response for job in jobs]) for name, jobs in stated.items()}
    chains, broken_limits = _follow_chains(workload, judged)
    power = mean_power(workload, stated) if workload.states_power() else None

    if result.objective_name == "response":
        objective = sum(float(task.weight) * responses[task.name] for task in workload.tasks)
        objective += sum(float(trace.chain.weight) * trace.age for trace in chains)
    elif result.objective_name == "makespan":
        objective = max(job.end for jobs in stated.values() for job in jobs)
    elif result.objective_name == "power":
        objective = power or 0.0
    else:
        objective = margin

    violations += timing_faults(judged, resolution)
    violations += segment_faults(workload, judged, resolution)
    violations += overlap_faults(workload, judged, resolution)
    violations += broken_limits
    violations += capacity_faults(workload, power or 0.0)
    figures = _tolerance_figures(workload, judged) if with_tolerance and not violations else {}
    violations += _false_claims(result, responses, chains, power, resolution)
    violations += _false_tolerance(result.tolerance, figures.get("tolerance"))

    used = {resource for task in workload.tasks for resource in task.uses}
    if chains:
        figures["chains"] = [{"name": each.chain.name, "age": each.age, "reaction": each.reaction} for each in chains]
    if power is not None:
        figures["power"] = float(f"{power:.13g}")
        used.add(POWER)
    return Verdict(objective, violations, unused_capacities(workload.capacity, used), figures)


def _follow_chains(workload: Workload, jobs: Jobs) -> tuple[list["ChainTrace"], list[str]]:
    """Follow the data along each chain of tasks. Return their ages and reactions, and a violation per broken limit."""
    if not workload.chains:
        return [], []
    # This loads numpy, which `import layerplan` and loading a file do without.
    from layerplan.instances.scheduling.checker.chains import chain_faults, trace_chain

    resolution = resolution_of(workload)
    traces = [trace_chain(chain, jobs, resolution) for chain in workload.chains]
    return traces, [fault for trace in traces for fault in chain_faults(trace, resolution)]


def _tolerance_figures(workload: Workload, jobs: Jobs) -> dict[str, Any]:
    """A valid schedule's `tolerance` and `fails_first`, as a result holds them."""
    from layerplan.instances.scheduling.tolerance import schedule_tolerance  # which loads numpy

    found = schedule_tolerance(workload, jobs)
    if found is None:
        return {"tolerance": None}
    # A valid schedule may be late by less than a nanosecond, which does not count.
    return {"tolerance": max(1.0, found.factor), "fails_first": found.fails_first.model_dump()}


def _false_tolerance(claimed: float | None, real: float | None) -> Iterator[str]:
    """Describe the result's tolerance if it is stated wrongly."""
    if claimed is not None and real is not None and not math.isclose(claimed, real, rel_tol=CLAIM_TOLERANCE):
        yield f"{FALSE_CLAIM}the tolerance is {real:.10g}, not {claimed:.10g}"


def _false_claims(
    result: ScheduleResult,
    responses: dict[str, float],
    chains: list["ChainTrace"],
    power: float | None,
    resolution: float,
) -> Iterator[str]:
    """Describe each response, age, reaction or power that the result states wrongly."""

    def differs(claimed: float | None, real: float) -> bool:
        return claimed is not None and not math.isclose(claimed, real, rel_tol=CLAIM_TOLERANCE, abs_tol=resolution)

    for entry in result.tasks or ():
        real = responses[entry.name]
        if differs(entry.response, real):
            yield f"{FALSE_CLAIM}{quoted(entry.name)} responds in {real:.10g}, not in {entry.response:.10g}"
    traces = {trace.chain.name: trace for trace in chains}
    for claim in result.chains:
        if claim.name not in traces:
            continue
        for measure in "age", "reaction":
            claimed = getattr(claim, measure)
            real = getattr(traces[claim.name], measure)
            if differs(claimed, real):
                yield f"{FALSE_CLAIM}the {measure} of {quoted(claim.name)} is {real:.10g}, not {claimed:.10g}"
    if result.power is not None and not math.isclose(result.power, power or 0.0, rel_tol=CLAIM_TOLERANCE):
        yield f"{FALSE_CLAIM}the mean power is {power or 0.0:.10g}, not {result.power:.10g}"
