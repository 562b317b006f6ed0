"""The tasks that `after` ties together, whose jobs the C dispatcher releases together."""

import math
from dataclasses import dataclass
from fractions import Fraction

import networkx as nx

from layerplan.instances.scheduling.dispatch import Dispatch

MOST_PERIODS_FOR_DEADLINE = 16
"""A deadline of more than this many periods gets only as many buffers as one of this length.

A higher limit rides out longer stalls, and takes more memory. Jobs that overlap in the table always get a buffer each.
"""


@dataclass(frozen=True)
class TaskGroup:
    """Tasks that are connected through `after`. Times are in the workload's unit."""

    leaders: dict[str, list[str]]
    """For each task of the group, the tasks that it runs after, directly or through others."""
    period: Fraction
    min_gap: Fraction | None
    """The least time between two arrivals, if the tasks are sporadic."""
    jobs: int
    """How many jobs each task has in a hyperperiod."""
    span: float
    """The longest planned time, over all n, from the first release of any task's job n until every job n has ended."""
    buffers: int
    """How many jobs of each task can be unfinished at once: one more than there are if all meet their deadlines."""


def first_releases(table: Dispatch) -> dict[str, float]:
    """The release of each task's job 0."""
    return {row.task: row.release for row in table.rows if row.job == 0}


def task_groups(table: Dispatch) -> list[TaskGroup]:
    """Return the table's groups. Most have a single task."""
    tasks = {task.name: task for task in table.workload.tasks}
    timings = table.workload.timings()
    releases = first_releases(table)
    responses = dict.fromkeys(tasks, 0.0)
    for row in table.rows:
        # A row runs `lap` hyperperiods after the one in which its job is released.
        responses[row.task] = max(responses[row.task], row.lap * table.hyperperiod + row.end - row.release)
    after: nx.DiGraph[str] = nx.DiGraph()
    after.add_nodes_from(tasks)
    after.add_edges_from((name, leader) for name, task in tasks.items() for leader in task.after)
    groups = []
    for component in nx.weakly_connected_components(after):
        names = [name for name in tasks if name in component]
        period = timings[names[0]].period
        earliest = min(releases[name] for name in names)
        span = max(releases[name] + responses[name] for name in names) - earliest
        due = max(releases[name] + float(timings[name].deadline) for name in names) - earliest
        periods_in_flight = max(span / period, min(due / period, MOST_PERIODS_FOR_DEADLINE))
        group = TaskGroup(
            leaders={name: sorted(nx.descendants(after, name)) for name in names},
            period=period,
            min_gap=tasks[names[0]].min_gap,
            jobs=round(table.hyperperiod / period),
            span=span,
            buffers=math.ceil(round(periods_in_flight, 6)) + 1,  # rounding keeps 1.0000000001 from counting as 2
        )
        groups.append(group)
    return groups
