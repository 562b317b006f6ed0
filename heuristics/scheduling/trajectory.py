"""The state of one annealing trajectory. A search runs several, each on one thread at a time.

A *construction* builds the first schedule, one job at a time. In *re-planning*, the search starts from a former
schedule, and a task has *moved* if it no longer has its former devices and starts.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints
from layerplan.heuristics.rng import Rng, new_rng
from layerplan.heuristics.scheduling.chain_costs import ChainLedger, new_chain_ledger
from layerplan.heuristics.scheduling.costs import CostWeights, new_weights
from layerplan.heuristics.scheduling.move import ScheduleMove, new_move
from layerplan.heuristics.scheduling.placing import UNPINNED, PlacingWorkspace, new_workspace
from layerplan.heuristics.scheduling.power import PowerLedger, new_power_ledger
from layerplan.heuristics.scheduling.restoring import MovedLedger, new_moved_ledger
from layerplan.heuristics.scheduling.state import WorkingSchedule, empty_schedule
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, phases_of
from layerplan.instances.scheduling.former_arrays import FormerArrays

STATUS = np.dtype(
    [
        ("constructed", np.int64),  # how many jobs of the queue the construction has dealt with
        ("moves", np.int64),  # the moves made since the construction
        ("violations", np.int64),  # the current schedule's late jobs, plus the other limits that it exceeds
        ("moved", np.int64),  # in re-planning, the current schedule's number of moved tasks
        ("warm_start", np.int64),  # 1 if the construction takes the options and starts that the schedule holds
        ("objective", float),  # of the current schedule
        ("cost", float),  # of the current schedule, with penalties
        ("best_moved", float),  # of the best valid schedule, or infinity; it counts before the objective
        ("best_objective", float),  # of the best valid schedule, or infinity
    ]
)
INITIAL_PENALTY = 4
"""Each job's first penalty weight, as a multiple of the least.

A larger value favours deadlines over responses at first.
"""
MOVED_COST = 10
"""In re-planning, a moved task costs this many times the sum of all deadlines, at the least penalty weight."""


class ScheduleTrajectory(NamedTuple):
    """Everything that one run of simulated annealing reads and writes, apart from the workload."""

    schedule: WorkingSchedule
    """The current schedule, which each move changes in place."""
    accepted: WorkingSchedule
    """The schedule before the move under way, from which a rejected move is undone. It has no busy intervals."""
    best: Placement
    """The best valid schedule that this trajectory has seen."""
    queue: Ints
    """The jobs in the order of their construction."""
    status: np.ndarray
    """One STATUS record, in an array so that kernels can write to it."""
    weights: CostWeights
    chains: ChainLedger
    power: PowerLedger
    moved: MovedLedger
    workspace: PlacingWorkspace
    move: ScheduleMove
    rng: Rng


def new_trajectory(
    arrays: ScheduleArrays, structure: WorkloadStructure, former: FormerArrays, seed: int, number: int
) -> ScheduleTrajectory:
    """Allocate a trajectory with an empty schedule. Each `number` gets its own random numbers."""
    status = np.zeros(1, STATUS)
    status[["best_moved", "best_objective"]] = np.inf
    weights = new_weights(arrays)
    schedule = empty_schedule(arrays)
    # `accepted` is a copy of `schedule` without the `edges`, which hold the busy intervals.
    return ScheduleTrajectory(
        schedule=schedule,
        accepted=WorkingSchedule._make(array.copy() for array in schedule._replace(edges=schedule.edges[:0])),
        best=Placement(*np.zeros((2, arrays.num_layers), np.int64)),
        queue=np.arange(arrays.num_jobs),
        status=status,
        weights=weights,
        chains=new_chain_ledger(arrays),
        power=new_power_ledger(arrays),
        moved=new_moved_ledger(arrays, former, MOVED_COST * weights.least_penalty * float(arrays.deadline.sum())),
        workspace=new_workspace(arrays, structure),
        move=new_move(arrays),
        rng=new_rng(seed, number),
    )


def clear(arrays: ScheduleArrays, trajectory: ScheduleTrajectory) -> None:
    """Empty the schedule for a new construction, whose order, releases and devices the caller may then steer."""
    schedule = trajectory.schedule
    schedule.next_step[:] = arrays.first_layer[:-1]
    schedule.timeline_end[:] = schedule.timeline_first[:-1]
    schedule.price[:] = 0.0
    schedule.watt_price[:] = 0.0
    schedule.phase[:] = 0
    trajectory.workspace.pin[:] = UNPINNED
    trajectory.workspace.earliest[:] = 0
    for counts in trajectory.workspace.counts:
        counts[:] = 0
    trajectory.weights.penalty[:] = INITIAL_PENALTY * trajectory.weights.least_penalty
    trajectory.chains.penalty[:] = trajectory.weights.penalty[0]
    power = trajectory.power.status
    power["penalty"] = trajectory.weights.penalty[0] * power["ticks_per_watt"]
    trajectory.status[["constructed", "moves", "warm_start"]] = 0, 0, 0


def start_from(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, placement: Placement) -> None:
    """Have a cleared trajectory construct exactly this valid schedule."""
    trajectory.schedule.option[:] = placement.option
    trajectory.schedule.start[:] = placement.start
    trajectory.schedule.phase[:] = phases_of(arrays, placement)
    trajectory.status["warm_start"] = 1


def is_constructed(trajectory: ScheduleTrajectory) -> bool:
    """Return whether the construction has dealt with every job."""
    return bool(trajectory.status["constructed"][0] == len(trajectory.queue))


def copy_state(source: ScheduleTrajectory, target: ScheduleTrajectory) -> None:
    """Make `target` continue from where `source` is. It keeps its own random numbers and its own best schedule."""
    for target_array, source_array in zip(_state_arrays(target), _state_arrays(source), strict=True):
        np.copyto(target_array, source_array)
    copied = ["constructed", "violations", "moved", "objective", "cost"]
    target.status[copied] = source.status[copied]


def _state_arrays(trajectory: ScheduleTrajectory) -> tuple[np.ndarray, ...]:
    """Return the arrays that `copy_state` copies."""
    return (
        *trajectory.schedule,
        *trajectory.accepted,
        *trajectory.workspace.counts,
        trajectory.workspace.pin,
        trajectory.weights.penalty,
        trajectory.weights.target_makespan,
        *trajectory.chains.spans,
        trajectory.chains.latency,
        trajectory.chains.penalty,
        trajectory.power.by_job,
        trajectory.power.status,
        trajectory.moved.is_moved,
        trajectory.moved.moved_jobs,
        trajectory.queue,
    )
