"""Facts about a workload's precedence graph and devices, which the search derives once before it starts."""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, firsts, ints
from layerplan.instances.scheduling.arrays import PLAIN, UNLIMITED, ScheduleArrays, jobs_can_overtake, layer_of_edge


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
    branches = np.add.reduceat(continues_chain, arrays.first_layer[:-1]) < np.diff(arrays.first_layer) - 1
    segmented = bool((arrays.role != PLAIN).any())
    ordered = jobs_can_overtake(arrays)

    job_pairs = np.unique(arrays.job[predecessor[~within_job]] * num_jobs + arrays.job[successor[~within_job]])
    leaders, followers = np.divmod(job_pairs, num_jobs)
    depth = np.zeros(num_jobs, np.int64)
    for leader, follower in zip(leaders.tolist(), followers.tolist(), strict=True):
        depth[follower] = max(depth[follower], depth[leader] + 1)
    return WorkloadStructure(
        segmented=segmented,
        capped=bool((arrays.max_segments != UNLIMITED).any()),
        continues_chain=continues_chain,
        ordered=ints(ordered),
        reorderable=ints(branches & ~ordered & (not segmented)),
        depth=depth,
        first_follower=firsts(np.bincount(leaders, minlength=num_jobs)),
        follower=ints(followers),
    )
