"""What the search works out once about how layers and tasks depend on each other."""

from typing import NamedTuple

import numpy as np

from layerplan.instances.scheduling.arrays import PLAIN, UNLIMITED, Arrays, jobs_can_overtake, layer_of_edge
from layerplan.instances.vectors import Ints, firsts, ints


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


def find_links(arrays: Arrays) -> Links:
    tasks, waiting, before = len(arrays.source), layer_of_edge(arrays), arrays.predecessor
    own = arrays.task[waiting] == arrays.task[before]
    only = (np.diff(arrays.first_predecessor)[waiting] == 1) & (
        np.bincount(before[own], minlength=len(arrays.task))[before] == 1
    )
    in_line = np.zeros(len(arrays.task), np.int64)
    in_line[waiting[own & only & (before == waiting - 1)]] = 1
    branches = np.add.reduceat(in_line, arrays.first_layer[:-1]) < np.diff(arrays.first_layer) - 1
    segmented, ordered = bool((arrays.role != PLAIN).any()), jobs_can_overtake(arrays)

    leader, follower = np.divmod(np.unique(arrays.task[before[~own]] * tasks + arrays.task[waiting[~own]]), tasks)
    depth = np.zeros(tasks, np.int64)
    for first, second in zip(leader.tolist(), follower.tolist(), strict=True):
        depth[second] = max(depth[second], depth[first] + 1)
    capped = bool((arrays.max_segments != UNLIMITED).any())
    followers = firsts(np.bincount(leader, minlength=tasks)), ints(follower)
    return Links(
        segmented, capped, in_line, ints(ordered), ints(branches & ~ordered & (not segmented)), depth, *followers
    )
