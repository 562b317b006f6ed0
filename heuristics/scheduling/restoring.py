"""The part of the search that keeps tasks where a former schedule had them, and charges for each that has moved.

A move *restores* a job by pinning its layers to their former devices, and by letting none start before its former
time. The repair then puts them in exactly their former slots, unless another job has taken one.

A layer's *slot* is its former device and start. A job has *moved* if a layer has left its slot. That is unrelated to a
*move*, which is one step of the search: it removes some jobs, starting from a *seed* job, and places them again.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.rng import Rng, between, chance
from layerplan.heuristics.scheduling.move import ScheduleMove
from layerplan.heuristics.scheduling.placing import NONE, UNPINNED, PlacingWorkspace
from layerplan.heuristics.scheduling.state import WorkingSchedule, is_complete
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.former_arrays import ANYWHERE, FormerArrays
from layerplan.instances.scheduling.windows import layers_of

RESTORE_KEPT = 0.85
"""The probability that a removed job which was in its former slots is restored. Lower tries moving it more often."""
RESTORE_MOVED = 0.25
"""The probability that a removed job which had moved is restored. Higher leaves fewer tries to improve it."""
RESTORED_FIRST = 0.5
"""The probability that the restored jobs go back before all others, so that none loses its slots."""
FREE_SEED = 0.8
"""The probability that a move starts from a job that has moved or has no slots to keep, if one is found."""
TRIES_FOR_A_FREE_SEED = 256
"""How many jobs are examined for such a seed. A larger value finds a rare one sooner, and slows moves."""
JOBS_SHARE = 0.5
"""A moved task also pays this share of its cost for the fraction of its jobs that have moved.

Without that, bringing back one job of several would gain nothing.
"""


class MovedLedger(NamedTuple):
    """Which jobs and tasks of a working schedule have left their former slots."""

    former: FormerArrays
    cost: float
    """The cost of a moved task, which is more than moving it could gain in the objective."""
    is_moved: Ints
    """By job: 1 if it has moved."""
    moved_jobs: Ints
    """By task: how many of its jobs have moved."""


def new_moved_ledger(arrays: ScheduleArrays, former: FormerArrays, cost: float) -> MovedLedger:
    """Return a ledger in which nothing has moved."""
    return MovedLedger(former, cost, np.zeros_like(former.has_slots), np.zeros(arrays.num_tasks, np.int64))


@kernel
def is_replanning(ledger: MovedLedger) -> bool:
    """Return whether there is a former schedule."""
    return len(ledger.is_moved) > 0


@kernel
def enter_moved(arrays: ScheduleArrays, schedule: WorkingSchedule, ledger: MovedLedger, move: ScheduleMove) -> float:
    """Record whether each of the move's jobs has moved, and return by how much that raises the cost."""
    former = ledger.former
    rise = 0.0
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        task = arrays.task[job]
        is_moved = former.has_slots[job] and not is_complete(arrays, schedule, job)
        for layer in layers_of(arrays, job):
            if former.device[layer] != ANYWHERE:
                is_moved |= arrays.device[schedule.option[layer]] != former.device[layer]
                is_moved |= abs(schedule.start[layer] - former.start[layer]) > former.precision
        rise -= _cost_of_task(arrays, ledger, task)
        ledger.moved_jobs[task] += is_moved - ledger.is_moved[job]
        ledger.is_moved[job] = is_moved
        rise += _cost_of_task(arrays, ledger, task)
    return rise


@kernel
def _cost_of_task(arrays: ScheduleArrays, ledger: MovedLedger, task: int) -> float:
    share = ledger.moved_jobs[task] / (arrays.first_job[task + 1] - arrays.first_job[task])
    return float(ledger.cost * ((share > 0) + JOBS_SHARE * share))


@kernel
def most_restoring_gain(ledger: MovedLedger, move: ScheduleMove) -> float:
    """Return the most that the move could save by bringing jobs back."""
    moved = 0
    for index in range(move.size[0]):
        moved += ledger.is_moved[move.removed[index]["job"]]
    return moved * ledger.cost * (1 + JOBS_SHARE)


@kernel
def count_moved(ledger: MovedLedger) -> int:
    """Return how many tasks have moved, among those that have slots to keep."""
    moved = 0
    for jobs in ledger.moved_jobs:
        moved += jobs > 0
    return moved


@kernel
def free_seed(ledger: MovedLedger, rng: Rng) -> int:
    """With probability FREE_SEED, look for a job that can change without moving one more task. Return it or NONE."""
    num_jobs = len(ledger.is_moved)
    for _ in range(min(4 * num_jobs, TRIES_FOR_A_FREE_SEED) if chance(rng, FREE_SEED) else 0):
        job = between(rng, 0, num_jobs)
        if ledger.is_moved[job] or not ledger.former.has_slots[job]:
            return job
    return NONE


@kernel
def draw_restoring(ledger: MovedLedger, job: int, rng: Rng) -> bool:
    """Decide whether a move restores this job."""
    probability = RESTORE_MOVED if ledger.is_moved[job] else RESTORE_KEPT
    return bool(ledger.former.has_slots[job]) and chance(rng, probability)


@kernel
def steer_restoring(
    arrays: ScheduleArrays,
    workspace: PlacingWorkspace,
    ledger: MovedLedger,
    move: ScheduleMove,
    restores_seed: bool,
    later: int,
    rng: Rng,
) -> None:
    """Choose which of the move's jobs are restored, and perhaps put the others behind them by the lag `later`."""
    lag = later if chance(rng, RESTORED_FIRST) else 0
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        is_restored = restores_seed if index == 0 else draw_restoring(ledger, job, rng)  # entry 0 is the seed
        if is_restored:
            restore(arrays, workspace, ledger.former, move, index)
        else:
            move.removed[index]["lag"] += lag
            for layer in layers_of(arrays, job):
                workspace.earliest[layer] = 0


@kernel
def restore(
    arrays: ScheduleArrays, workspace: PlacingWorkspace, former: FormerArrays, move: ScheduleMove, index: int
) -> None:
    """Steer one of the move's jobs to its former slots, in place of wherever the move would have steered it."""
    entry = move.removed[index]
    entry["not_before"] = 0
    entry["template"] = NONE
    entry["waits"] = 0
    entry["follows"] = NONE
    for layer in layers_of(arrays, entry["job"]):
        workspace.pin[layer] = UNPINNED if former.device[layer] == ANYWHERE else former.device[layer]
        workspace.earliest[layer] = former.start[layer]
