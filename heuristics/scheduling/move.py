"""The record of one ruin-and-recreate move: which jobs it removes, and how they are to be placed again.

A *step* is a position in the order in which a job's layers are placed. A move removes a job's steps from a *cut* on.

The repair places the removed jobs in *turns*. Where tasks form a sensor-to-output *chain*, a *reader* uses the latest
output of a *producer*, and the repair may make the reader wait for that output.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.placing import NONE
from layerplan.instances.scheduling.arrays import ScheduleArrays

REMOVED_JOB = np.dtype(
    [
        ("job", np.int64),
        ("cut", np.int64),  # the first step to remove
        ("first_changed", np.int64),  # the first step that may change: with segments, it may be before the cut
        ("lag", np.int64),  # added to its turns: distant lags repair job after job, and close ones interleave them
        ("turn", np.int64),  # the next layer's former start plus `lag`, or NEVER when done; the least goes next
        ("not_before", np.int64),  # the earliest start for the removed layers
        ("template", np.int64),  # another job of the same task whose devices this one copies, or NONE
        ("reserved", float),  # the cost set aside for it until its first turn, so that a hopeless repair ends early
        # On chains.
        ("waits", np.int64),  # 1 if it waits for its producers
        ("reach", float),  # how long past its former start it may wait, in units of the time between producer ends
        ("shift", np.int64),  # by how many ticks its start is meant to move
        ("follows", np.int64),  # the index of a job in the move whose `moved_by` replaces `shift`, or NONE
        ("moved_by", np.int64),  # by how much its end has moved, once it is placed
    ]
)


class ScheduleMove(NamedTuple):
    """The jobs that the current move removes. The first is the *seed*, around which the others were chosen."""

    removed: np.ndarray
    """The REMOVED_JOB records, of which the first `size[0]` are in use."""
    size: Ints
    """One number: how many jobs are removed."""
    position: Ints
    """By job: its index in `removed`. It is stale for a job that is not in the move."""


def new_move(arrays: ScheduleArrays) -> ScheduleMove:
    """Allocate an empty move with space for every job."""
    removed = np.zeros(arrays.num_jobs, REMOVED_JOB)
    return ScheduleMove(removed, np.zeros(1, np.int64), np.zeros(arrays.num_jobs, np.int64))


@kernel
def is_in_move(move: ScheduleMove, job: int) -> bool:
    """Return whether the move removes any part of this job."""
    return bool(move.position[job] < move.size[0] and move.removed[move.position[job]]["job"] == job)


@kernel
def add_to_move(move: ScheduleMove, job: int, cut: int, lag: int) -> None:
    """Mark a job for removal from step `cut` on. One that is already marked keeps its lag and the earlier cut."""
    if not is_in_move(move, job):
        move.position[job] = move.size[0]
        move.size[0] += 1
        new = move.removed[move.position[job]]
        new["job"] = job
        new["cut"] = cut
        new["lag"] = lag
        new["not_before"] = 0
        new["template"] = NONE
        new["reserved"] = 0.0
        new["shift"] = 0
        new["follows"] = NONE
        new["moved_by"] = 0
    entry = move.removed[move.position[job]]
    entry["cut"] = min(entry["cut"], cut)
