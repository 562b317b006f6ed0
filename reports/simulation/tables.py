"""A simulation's tables, for the terminal and the page. Except in the first, each policy has a column."""

from layerplan.reports.parts import Cell, Table, rounded
from layerplan.reports.simulation.summary import factor
from layerplan.simulation.result import WorkloadSimulation

MEASURES = {"median": "median", "p99": "99th percentile", "worst": "worst"}
"""The statistics of a task's responses or a chain's ages, by attribute, each with its name for a reader."""


def policy_table(simulation: WorkloadSimulation) -> Table:
    """A row for each policy, with its tolerance and its misses."""
    policies = simulation.policies
    failures = [policy.fails_first for policy in policies]
    columns: dict[str, list[Cell]] = {
        "policy": [policy.name for policy in policies],
        "tolerance": list(map(factor, policies)),
        "misses": [f"{policy.misses:,}" for policy in policies],
        "jobs": [f"{policy.jobs:,}" for policy in policies],
        "power (W)": [policy.power and f"{policy.power:.2f}" for policy in policies],
        "fails first": [f"{first.kind} {first.name}" if first else None for first in failures],
    }
    if policies[0].power is None:
        del columns["power (W)"]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    caption = "The tolerance is the largest factor on all times at which the policy missed nothing, without noise."
    return Table("Policies", list(columns), rows, caption, ends_in_text=True)


def time_table(simulation: WorkloadSimulation, measure: str) -> Table:
    """One of the `MEASURES` for each task's response and each chain's age. The table of the worst adds reactions."""
    policies = simulation.policies
    rows: list[list[Cell]] = []
    for tasks in zip(*(policy.tasks for policy in policies), strict=True):
        rows.append([tasks[0].name, *_times(tasks[0].deadline, *(getattr(task, measure) for task in tasks))])
    for chains in zip(*(policy.chains for policy in policies), strict=True):
        chain = chains[0]
        rows.append([f"age of {chain.name}", *_times(chain.max_age, *(getattr(each, measure) for each in chains))])
        if measure == "worst" and chain.max_reaction is not None:
            reactions = _times(chain.max_reaction, *(each.worst_reaction for each in chains))
            rows.append([f"reaction of {chain.name}", *reactions])
    name = MEASURES[measure]
    what = "responses and ages" if policies[0].chains else "responses"
    columns = [f"{name} ({simulation.unit})", "limit", *(policy.name for policy in policies)]
    return Table(f"{name.capitalize()} {what}", columns, rows)


def miss_tables(simulation: WorkloadSimulation) -> list[Table]:
    """The table of the tasks and chains that missed under any policy, or none if none did."""
    policies = simulation.policies
    names = [task.name for task in policies[0].tasks] + [f"chain {chain.name}" for chain in policies[0].chains]
    counts = [[task.misses for task in each.tasks] + [chain.misses for chain in each.chains] for each in policies]
    rows: list[list[Cell]] = [
        [name, *(f"{count:,}" for count in own)] for name, *own in zip(names, *counts, strict=True) if any(own)
    ]
    caption = "A job that was dropped is a miss, and has no response." if _has_drops(simulation) else ""
    return [Table("Misses", ["misses", *(policy.name for policy in policies)], rows, caption)] if rows else []


def device_table(simulation: WorkloadSimulation) -> Table:
    """The devices that each task uses under each policy, with any release that was chosen for it."""
    rows: list[list[Cell]] = []
    for tasks in zip(*(policy.tasks for policy in simulation.policies), strict=True):
        rows.append([tasks[0].name, *(" ".join(task.devices) for task in tasks)])
        if tasks[0].release is not None:
            rows.append([f"release of {tasks[0].name}", *_times(*(task.release for task in tasks))])
    return Table("Devices", ["devices", *(policy.name for policy in simulation.policies)], rows)


def _has_drops(simulation: WorkloadSimulation) -> bool:
    return any(task.dropped for policy in simulation.policies for task in policy.tasks)


def _times(*times: float | None) -> list[Cell]:
    """The times to four digits, which is about what a histogram resolves."""
    return [rounded(time) for time in times]
