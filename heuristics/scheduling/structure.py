"""Facts about a workload's precedence graph and devices, which the search derives once before it starts.

Two kinds of chain appear here. A *chain of layers* is layers in a row within one job. The workload's *chains*, in
`arrays.chains`, are paths of tasks from a sensor to an output, on which a *reader* task uses the latest output of a
*producer* task.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.instances.scheduling.arrays import (
    MEAN_POWER,
    PLAIN,
    UNLIMITED,
    ScheduleArrays,
    conflict_matrix,
    jobs_can_overtake,
    layer_of_edge,
    shares_hardware,
    twin_groups,
)


class ReadLinks(NamedTuple):
    """The `reads` that lie on the chains. A *link* joins a producer task to a reader task."""

    first_link: Ints
    """By task: where the links in which it is the reader begin."""
    producer: Ints
    """By link: the task that is read."""
    first_reader: Ints
    """By task: where its entries in `reader` begin."""
    reader: Ints
    """For each task in turn, the tasks that read it."""
    on_chain: Ints
    """By task: 1 if it is on any chain's path."""
    sets_phase: Ints
    """By job: 1 if its release may simply be set to its start.

    That holds for a task's only job if it has no leader, and its `release: auto` also releases some task on a chain.
    """


class WorkloadStructure(NamedTuple):
    """How layers and jobs depend on each other. A job that runs `after` another is a follower of that leader."""

    segmented: bool
    """Whether any device runs consecutive layers as one segment."""
    capped: bool
    """Whether any device limits its number of segments."""
    continues_chain: Ints
    """By layer: 1 if it waits only for the previous layer, and no other layer of its job waits for that one."""
    ordered: Ints
    """By job: 1 if its layers could overtake those of its task's previous or next job, and must be kept from it."""
    reorderable: Ints
    """By job: 1 if its network branches, and no rule ties its layers to their order in the file."""
    depth: Ints
    """By job: the length of the longest sequence of leaders before it."""
    first_follower: Ints
    """By job: where its entries in `follower` begin."""
    follower: Ints
    """The direct followers of all jobs."""
    first_conflict: Ints
    """By device: where its entries in `conflict` begin."""
    conflict: Ints
    """The devices that cannot run at the same time as each device, including itself."""
    has_device_groups: bool
    """Whether any device conflicts with another, or has a twin: an equal member of its pool."""
    counts_power: bool
    """Whether power is capped or minimised."""
    links: ReadLinks


def find_structure(arrays: ScheduleArrays) -> WorkloadStructure:
    """Find the workload's chains of layers, and its leaders and followers."""
    num_jobs = arrays.num_jobs
    # These five arrays have an entry for each precedence edge.
    successor = layer_of_edge(arrays)
    predecessor = arrays.predecessor
    within_job = arrays.job[successor] == arrays.job[predecessor]
    only_input = np.diff(arrays.first_predecessor)[successor] == 1
    only_output = np.bincount(predecessor[within_job], minlength=arrays.num_layers)[predecessor] == 1

    continues_chain = np.zeros(arrays.num_layers, np.int64)
    continues_chain[successor[within_job & only_input & only_output & (predecessor == successor - 1)]] = 1
    # By job. In a network without branches, every layer but the first continues the chain.
    branches = np.add.reduceat(continues_chain, arrays.first_layer[:-1]) < np.diff(arrays.first_layer) - 1
    segmented = bool((arrays.role != PLAIN).any())
    ordered = jobs_can_overtake(arrays)

    # Each (leader, follower) pair is packed into one number. Leaders are numbered before their followers, so one pass
    # over the sorted pairs finds all depths.
    job_pairs = np.unique(arrays.job[predecessor[~within_job]] * num_jobs + arrays.job[successor[~within_job]])
    leaders, followers = np.divmod(job_pairs, num_jobs)
    depth = np.zeros(num_jobs, np.int64)
    for leader, follower in zip(leaders.tolist(), followers.tolist(), strict=True):
        depth[follower] = max(depth[follower], depth[leader] + 1)
    conflicts = conflict_matrix(arrays)
    return WorkloadStructure(
        segmented=segmented,
        capped=bool((arrays.max_segments != UNLIMITED).any()),
        continues_chain=continues_chain,
        ordered=ints(ordered),
        reorderable=ints(branches & ~ordered & (not segmented)),
        depth=depth,
        first_follower=csr_offsets(np.bincount(leaders, minlength=num_jobs)),
        follower=ints(followers),
        first_conflict=csr_offsets(conflicts.sum(axis=1)),
        conflict=ints(conflicts.nonzero()[1]),
        has_device_groups=shares_hardware(arrays) or bool(twin_groups(arrays)),
        counts_power=arrays.objective == MEAN_POWER or arrays.power_limit < np.inf,
        links=_find_links(arrays, depth),
    )


def _find_links(arrays: ScheduleArrays, depth: Ints) -> ReadLinks:
    """List the chains' distinct `reads`, both by reader and by producer."""
    chains = arrays.chains
    # A stage is one task at one place on a chain. These stages read the stage before them.
    stages = np.flatnonzero(chains.reads)
    pairs = np.unique(chains.task[stages] * arrays.num_tasks + chains.task[stages - 1])
    reader, producer = np.divmod(pairs, arrays.num_tasks)
    links_of_task = np.bincount(reader, minlength=arrays.num_tasks)
    is_only_job = np.diff(arrays.first_job)[arrays.task] == 1
    # `arrays.phase` names, for each job, the task whose `release: auto` delays the job's release.
    owns_phase_on_chain = (arrays.phase == arrays.task) & np.isin(
        arrays.task, arrays.phase[arrays.first_job[chains.task]]
    )
    return ReadLinks(
        first_link=csr_offsets(links_of_task),
        producer=ints(producer),
        first_reader=csr_offsets(np.bincount(producer, minlength=arrays.num_tasks)),
        reader=ints(reader[np.argsort(producer, kind="stable")]),
        on_chain=ints(np.isin(np.arange(arrays.num_tasks), chains.task)),
        sets_phase=ints(is_only_job & owns_phase_on_chain & (depth == 0)),
    )


def data_flow_depth(arrays: ScheduleArrays, structure: WorkloadStructure) -> Ints:
    """Return each job's `depth`, but with readers behind their producers too, as far as cycles of `reads` allow."""
    links = structure.links
    first_jobs = arrays.first_job[:-1]
    waits_for: dict[int, list[int]] = {task: [] for task in range(arrays.num_tasks)}
    for task, job in enumerate(first_jobs.tolist()):
        for follower in structure.follower[structure.first_follower[job] : structure.first_follower[job + 1]]:
            waits_for[int(arrays.task[follower])].append(task)
    leaders = {task: set(tasks) for task, tasks in waits_for.items()}
    for task, tasks in waits_for.items():
        tasks += links.producer[links.first_link[task] : links.first_link[task + 1]].tolist()
    depth: dict[int, int] = {}
    while waits_for:
        ready = [task for task, tasks in waits_for.items() if all(other in depth for other in tasks)]
        # If none is ready, the `reads` form a cycle. Break it at the first task whose leaders all have a depth.
        for task in ready or [next(task for task in waits_for if leaders[task] <= depth.keys())]:
            depth[task] = 1 + max((depth.get(other, -1) for other in waits_for.pop(task)), default=-1)
    return ints([depth[task] for task in range(arrays.num_tasks)])[arrays.task]
