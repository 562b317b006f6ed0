"""Each chain's age and reaction against its limits.

A chain is a path of tasks from a sensor to an output. A schedule for the `margin` objective reserves more time for each
layer than the workload states, by the factor `stretch`.
"""

from layerplan.instances.scheduling.checker.chains import trace_chain
from layerplan.instances.scheduling.checker.jobs import Jobs, resolution_of
from layerplan.instances.scheduling.checker.margin import margin_of
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Objective
from layerplan.reports.parts import Cell, Table, shown


def reserved_stretch(workload: Workload, jobs: Jobs, objective: Objective) -> float:
    """The factor on all times at which the checker follows the chains: a `margin` schedule's margin, or else 1."""
    return max(1.0, margin_of(workload, jobs)) if workload.chains and objective == "margin" else 1.0


def reserved_remark(stretch: float) -> str:
    """A sentence that says that the chains are measured at the reserved times, or nothing if they are not."""
    if stretch == 1:
        return ""
    return f"Chains are measured at the reserved times, which are {shown(stretch)} times the stated ones."


def chain_tables(workload: Workload, jobs: Jobs, stretch: float) -> list[Table]:
    """The table of the chains, with all times multiplied by `stretch`, or none if there are no chains."""
    if not workload.chains:
        return []
    rows: list[list[Cell]] = []
    for chain in workload.chains:
        trace = trace_chain(chain, jobs, resolution_of(workload), stretch)
        limits = {key: float(limit) for key, limit in chain.limits().items()}
        path = " → ".join(chain.path)
        rows.append([chain.name, trace.age, limits.get("max_age"), trace.reaction, limits.get("max_reaction"), path])
    columns = ["chain", f"age ({workload.unit})", "limit", f"reaction ({workload.unit})", "limit", "path"]
    return [Table("Chains", columns, rows, reserved_remark(stretch), ends_in_text=True)]
