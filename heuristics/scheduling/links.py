"""What the search works out once about how layers and tasks depend on each other."""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, firsts, ints
from layerplan.instances.scheduling.arrays import PLAIN, UNLIMITED, ScheduleArrays, jobs_can_overtake, layer_of_edge


class Links(NamedTuple):
    segmented: bool
    capped: bool
    in_line: Ints
    """By layer: 1 if it waits only for the layer above, and no other layer waits for that one."""
    # By task.
    ordered: Ints
    """1 if its layers must keep their order with those of the jobs before and after it."""
    reorderable: Ints
    """1 if it branches, and no rule ties its layers to their order in the file."""
    depth: Ints
    """The length of the longest line of leaders before it."""
    first_follower: Ints
    follower: Ints


def find_links(arrays: ScheduleArrays) -> Links:
    tasks, waiting, before = arrays.num_jobs, layer_of_edge(arrays), arrays.predecessor
    own = arrays.job[waiting] == arrays.job[before]
    only = (np.diff(arrays.first_predecessor)[waiting] == 1) & (
        np.bincount(before[own], minlength=arrays.num_layers)[before] == 1
    )
    in_line = np.zeros(arrays.num_layers, np.int64)
    in_line[waiting[own & only & (before == waiting - 1)]] = 1
    branches = np.add.reduceat(in_line, arrays.first_layer[:-1]) < np.diff(arrays.first_layer) - 1
    segmented, ordered = bool((arrays.role != PLAIN).any()), jobs_can_overtake(arrays)

    leader, follower = np.divmod(np.unique(arrays.job[before[~own]] * tasks + arrays.job[waiting[~own]]), tasks)
    depth = np.zeros(tasks, np.int64)
    for first, second in zip(leader.tolist(), follower.tolist(), strict=True):
        depth[second] = max(depth[second], depth[first] + 1)
    capped = bool((arrays.max_segments != UNLIMITED).any())
    followers = firsts(np.bincount(leader, minlength=tasks)), ints(follower)
    return Links(
        segmented, capped, in_line, ints(ordered), ints(branches & ~ordered & (not segmented)), depth, *followers
    )
