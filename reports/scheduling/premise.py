"""What a schedule's promise rests on. Measured times are not worst cases, and the verdict has to say so."""

from typing import TYPE_CHECKING

from layerplan.instances.scheduling.hardware import Hardware
from layerplan.reports.parts import joined

if TYPE_CHECKING:
    from layerplan.instances.planning.problem import Plan
    from layerplan.instances.scheduling.problem import Workload


def rules_met(problem: "Workload | Plan", *, with_capacities: bool) -> str:
    """The opening words of a valid schedule's verdict."""
    rules = ["deadline"]
    rules += ["chain limit"] if any(chain.limits() for chain in problem.chains) else []
    rules += ["capacity"] if with_capacities else []
    return f"Every {joined(rules)} is met{' at the measured times' if premise(problem) else ''}"


def premise(problem: Hardware) -> str | None:
    """A sentence on how profiled or imported times were derived. None for times that the user wrote as worst cases."""
    machine = problem.machine
    origin = problem.origin or {}
    bases = []
    if machine and machine.quantile and machine.margin:
        bases.append(f"the {machine.quantile:g} quantile of the profiled runs multiplied by {machine.margin:g}")
    imported = origin.get("imported_tables")
    for source in [origin, *(imported if isinstance(imported, list) else [])]:
        if isinstance(source, dict) and "format" in source and isinstance(source.get("margin"), int | float):
            bases.append(f"a profiler's means multiplied by {source['margin']:g}")
    if not bases:
        return None
    basis = " or ".join(dict.fromkeys(bases))
    return f"The times are not worst cases. They are {basis}, so a job that is slower than that can be late."
