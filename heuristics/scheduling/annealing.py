"""The inner loop of the search: large neighbourhood search (ruin and recreate) under simulated annealing.

A trajectory first constructs a schedule greedily, one job at a time. Then each move removes parts of some jobs, places
them again, and is accepted or undone. Deadlines are soft: a late job pays a penalty whose weight adapts.

Effort is counted as *work*, in layers removed, so that a call takes about the same time on any workload.
"""

import math

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.heuristics.rng import uniform
from layerplan.heuristics.scheduling.costs import cost_bound, end_of_job, final_cost, is_late, is_penalised
from layerplan.heuristics.scheduling.destroy import destroy
from layerplan.heuristics.scheduling.devices import pin_to_home
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move
from layerplan.heuristics.scheduling.parameters import LAYER_WISE, MoveParameters
from layerplan.heuristics.scheduling.repair import ONE_LAYER, repair
from layerplan.heuristics.scheduling.segments import exceeds_cap, recount
from layerplan.heuristics.scheduling.state import copy_steps, insert_steps, release_of, remove_steps, toggle_steps
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.heuristics.scheduling.trajectory import ScheduleTrajectory
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

MOVES_PER_PENALTY_UPDATE = 64
"""The least number of moves between updates of the penalty weights. A smaller value makes them adapt faster."""
PENALTY_DECAY = -0.25
"""A punctual job's penalty weight is multiplied by the growth factor to this power. Nearer 0 forgives more slowly."""
PENALTY_RANGE = 1e9
"""The highest penalty weight, as a multiple of the least."""
TARGET_DIVISOR = 200
"""The target makespan is under the best one by a tick and by the best over this.

A larger value aims at smaller steps.
"""
ROUNDING_TOLERANCE = 1e-12
"""The share added to a move's allowed cost, so that rounding does not reject a move that changes nothing."""
WORK_PER_JOB = 8
"""The work of removing and placing a job, besides that of its layers."""
JOBS_SCANNED_PER_WORK = 16
"""Each move also passes over all jobs, and this many count as one unit of work."""
LAYERS_RECOUNTED_PER_WORK = 4
"""With capped segments, a removed job's whole task is counted again, and this many layers count as one unit of work."""


@entry_point
def anneal(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    trajectory: ScheduleTrajectory,
    parameters: MoveParameters,
    temperature: float,
    most_moves: int,
    work: int,
) -> int:
    """Finish the construction and make up to `most_moves` moves, until about `work` is done. Return the moves made."""
    status = trajectory.status[0]
    while work > 0 and status["constructed"] < arrays.num_jobs:
        if status["warm_start"]:
            work -= _insert_next_as_given(arrays, structure, trajectory)
        else:
            work -= _construct_next(arrays, structure, trajectory, parameters)

    schedule = trajectory.schedule
    workspace = trajectory.workspace
    move = trajectory.move
    weights = trajectory.weights
    moves = 0
    while work > 0 and moves < most_moves:
        # Select and destroy.
        quantum = destroy(arrays, structure, schedule, workspace, move, weights, trajectory.rng, parameters)
        # Repair. The acceptance threshold is drawn first, so that the repair can stop once it is out of reach.
        threshold = _acceptance_threshold(arrays, trajectory, temperature)
        _reserve_expected_delays(arrays, trajectory, parameters.expected_delay)
        acceptable = repair(arrays, structure, schedule, workspace, move, weights, quantum, threshold)
        # Accept or reject.
        if acceptable:
            _accept(arrays, trajectory)
        else:
            _undo(arrays, structure, trajectory)

        moves += 1
        status["moves"] += 1
        work -= _work_of(arrays, structure, move) + arrays.num_jobs // JOBS_SCANNED_PER_WORK
        if status["moves"] % max(MOVES_PER_PENALTY_UPDATE, arrays.num_jobs) == 0:
            _update_penalties(arrays, trajectory, 1 + parameters.penalty_step)
    return moves


@inlined
def _construct_next(
    arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory, parameters: MoveParameters
) -> int:
    """Place the next job of the queue, by a repair that may cost anything. Return the work that this took."""
    status = trajectory.status[0]
    schedule = trajectory.schedule
    move = trajectory.move
    job = trajectory.queue[status["constructed"]]
    status["constructed"] += 1
    move.size[0] = 0
    add_to_move(move, job, arrays.first_layer[job], 0)
    entry = move.removed[0]
    entry["first_changed"] = arrays.first_layer[job]
    if parameters.whole_networks != LAYER_WISE:
        pin_to_home(arrays, schedule, trajectory.workspace, job)
    elif structure.capped:  # share the segments of the task's first job
        entry["template"] = arrays.first_job[arrays.task[job]]
    if parameters.layer_by_layer and status["constructed"] == 1 and status["best_objective"] < np.inf:
        # Plain GRASP varies its later constructions by delaying the first job, mostly by little.
        slack = arrays.deadline[job] - arrays.shortest[job]
        entry["not_before"] = release_of(arrays, schedule, job) + int(slack * uniform(trajectory.rng) ** 4)
    quantum = ONE_LAYER if parameters.layer_by_layer else NEVER
    repair(arrays, structure, schedule, trajectory.workspace, move, trajectory.weights, quantum, np.inf)
    _accept(arrays, trajectory)
    return _work_of(arrays, structure, move)


@inlined
def _insert_next_as_given(arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory) -> int:
    """Place the next job of a warm start, and return the work that this took."""
    status = trajectory.status[0]
    job = trajectory.queue[status["constructed"]]
    first = arrays.first_layer[job]
    last = arrays.first_layer[job + 1]
    insert_steps(arrays, trajectory.schedule, job, last)
    copy_steps(arrays, trajectory.schedule, trajectory.accepted, job, first)
    status["constructed"] += 1
    if status["constructed"] == arrays.num_jobs:
        if structure.capped:
            for task in range(arrays.num_tasks):
                recount(arrays, trajectory.schedule, trajectory.workspace.counts, task)
        _evaluate(arrays, trajectory)
    work: int = last - first + WORK_PER_JOB
    return work


@inlined
def _acceptance_threshold(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, temperature: float) -> float:
    """Draw the most that the removed jobs may cost after the repair, by the Metropolis criterion."""
    move = trajectory.move
    threshold = -temperature * math.log(1 - uniform(trajectory.rng))
    for index in range(move.size[0]):
        threshold += final_cost(arrays, trajectory.accepted, trajectory.weights, move.removed[index]["job"])
    return threshold * (1 + ROUNDING_TOLERANCE)


@inlined
def _reserve_expected_delays(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, share: float) -> None:
    """Expect each removed job that was punctual to exceed its lower bound by a share of what it did before."""
    weights = trajectory.weights
    for index in range(trajectory.move.size[0]):
        entry = trajectory.move.removed[index]
        job = entry["job"]
        if not is_penalised(arrays, trajectory.accepted, weights, job):
            former_cost = final_cost(arrays, trajectory.accepted, weights, job)
            entry["reserved"] = share * max(0.0, former_cost - cost_bound(arrays, trajectory.schedule, weights, job))


@inlined
def _accept(arrays: ScheduleArrays, trajectory: ScheduleTrajectory) -> None:
    """Keep the repaired jobs, and evaluate the schedule unless it is still under construction."""
    for index in range(trajectory.move.size[0]):
        entry = trajectory.move.removed[index]
        copy_steps(arrays, trajectory.schedule, trajectory.accepted, entry["job"], entry["first_changed"])
    if trajectory.status[0]["constructed"] == arrays.num_jobs:
        _evaluate(arrays, trajectory)


@inlined
def _undo(arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory) -> None:
    """Restore the move's jobs from the last accepted schedule."""
    schedule = trajectory.schedule
    move = trajectory.move
    for index in range(move.size[0]):
        remove_steps(arrays, schedule, move.removed[index]["job"], move.removed[index]["first_changed"])
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        first_changed = move.removed[index]["first_changed"]
        copy_steps(arrays, trajectory.accepted, schedule, job, first_changed)
        toggle_steps(arrays, schedule, job, first_changed, schedule.next_step[job])
    if structure.capped:
        for index in range(move.size[0]):
            recount(arrays, schedule, trajectory.workspace.counts, arrays.task[move.removed[index]["job"]])


@inlined
def _work_of(arrays: ScheduleArrays, structure: WorkloadStructure, move: ScheduleMove) -> int:
    """Return the work of removing the move's jobs and placing them again."""
    work = 0
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        work += arrays.first_layer[job + 1] - move.removed[index]["cut"] + WORK_PER_JOB
        if structure.capped:
            task = arrays.task[job]
            layers = arrays.first_layer[arrays.first_job[task + 1]] - arrays.first_layer[arrays.first_job[task]]
            work += layers // LAYERS_RECOUNTED_PER_WORK
    return work


@inlined
def _update_penalties(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, growth: float) -> None:
    """Multiply the penalty weights of the penalised jobs by `growth`, and lower the others more slowly."""
    weights = trajectory.weights
    for job in range(arrays.num_jobs):
        factor = growth if is_penalised(arrays, trajectory.schedule, weights, job) else growth**PENALTY_DECAY
        penalty = weights.penalty[job] * factor
        weights.penalty[job] = min(max(penalty, weights.least_penalty), PENALTY_RANGE * weights.least_penalty)


@inlined
def _evaluate(arrays: ScheduleArrays, trajectory: ScheduleTrajectory) -> None:
    """Update the status from the current schedule, and keep that schedule if it is valid and the best so far."""
    schedule = trajectory.schedule
    status = trajectory.status[0]
    cost = 0.0
    responses = 0.0
    makespan = 0
    violations = 0
    for job in range(arrays.num_jobs):
        end = end_of_job(arrays, schedule, job)
        cost += final_cost(arrays, schedule, trajectory.weights, job)
        responses += arrays.weight[job] * (end - release_of(arrays, schedule, job))
        makespan = max(makespan, end)
        if is_late(arrays, schedule, job):
            violations += 1
    # Removing a job can leave its task's other jobs with more segments than before.
    for device in range(arrays.num_devices):
        if exceeds_cap(arrays, trajectory.workspace.counts, device):
            violations += 1
    status["cost"] = cost
    status["violations"] = violations
    status["objective"] = makespan if arrays.makespan else responses
    if violations == 0 and status["objective"] < status["best_objective"]:
        status["best_objective"] = status["objective"]
        for layer in range(arrays.num_layers):
            trajectory.best.option[layer] = schedule.option[layer]
            trajectory.best.start[layer] = schedule.start[layer]
        if arrays.makespan:
            target = trajectory.weights.target_makespan
            target[0] = min(target[0], makespan - 1 - makespan // TARGET_DIVISOR)
