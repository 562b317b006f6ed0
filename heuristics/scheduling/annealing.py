"""The inner loop of the search: large neighbourhood search (ruin and recreate) under simulated annealing.

A *trajectory* is one annealing run with its own schedule. It first constructs the schedule greedily, one job at a time.
Then each move removes some layers of some jobs, places them again, and is accepted or undone. Deadlines are soft: a
late job pays a penalty whose weight adapts.

Effort is counted as *work*, in layers removed, so that a call takes about the same time on any workload.

*Joint* costs belong to no single job. They come from chains (paths of tasks, on which a reader uses the latest output
of a producer), from power, and in re-planning from tasks that have moved away from a former schedule.
"""

import math

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.heuristics.rng import chance, uniform
from layerplan.heuristics.scheduling.chain_costs import keep_trials, links_followed, mark_touched, try_touched
from layerplan.heuristics.scheduling.costs import cost_bound, final_cost, is_penalised
from layerplan.heuristics.scheduling.destroy import destroy
from layerplan.heuristics.scheduling.devices import pin_to_home
from layerplan.heuristics.scheduling.evaluation import enter_move, evaluate, follow_all_chains, update_penalties
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move
from layerplan.heuristics.scheduling.parameters import LAYER_WISE, MoveParameters
from layerplan.heuristics.scheduling.power import draw_watt_price, power_cost, update_power
from layerplan.heuristics.scheduling.repair import ONE_LAYER, repair
from layerplan.heuristics.scheduling.restoring import is_replanning, most_restoring_gain, restore
from layerplan.heuristics.scheduling.segments import recount
from layerplan.heuristics.scheduling.state import copy_steps, insert_steps, release_of, remove_steps, toggle_steps
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.heuristics.scheduling.trajectory import ScheduleTrajectory
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

MOVES_PER_PENALTY_UPDATE = 64
"""The least number of moves between updates of the penalty weights. A smaller value makes them adapt faster."""
ROUNDING_TOLERANCE = 1e-12
"""The share added to a move's allowed cost, so that rounding does not reject a move that changes nothing."""
PUNCTUAL_REPAIRS = 0.8
"""Where power counts, the fraction of repairs that must keep every job on time.

The others let the search pass through schedules that are late.
"""
FIRST_REACH = 0.999
"""In a construction, a reader looks for its producers' ends up to just short of a period after its release."""
WORK_PER_JOB = 8
"""The work of removing and placing a job, besides that of its layers."""
JOBS_SCANNED_PER_WORK = 16
"""Each move also passes over all jobs, and this many count as one unit of work."""
LINKS_FOLLOWED_PER_WORK = 8
"""A move may also follow every chain, and this many steps along one count as one unit of work."""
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
        work -= _construct_next(arrays, structure, trajectory, parameters)

    schedule = trajectory.schedule
    workspace = trajectory.workspace
    move = trajectory.move
    weights = trajectory.weights
    rng = trajectory.rng
    spans = trajectory.chains.spans
    has_joint_costs = arrays.chains.num_chains > 0 or structure.counts_power or is_replanning(trajectory.moved)
    work_per_move = arrays.num_jobs // JOBS_SCANNED_PER_WORK + links_followed(arrays) // LINKS_FOLLOWED_PER_WORK
    moves = 0
    while work > 0 and moves < most_moves:
        # Select and destroy.
        quantum = destroy(
            arrays, structure, schedule, workspace, move, weights, trajectory.chains, trajectory.moved, rng, parameters
        )
        punctual = structure.counts_power and _steer_power(trajectory, parameters)
        # Repair. The acceptance threshold is drawn first, so that the repair can stop once it is out of reach.
        threshold = _acceptance_threshold(arrays, trajectory, temperature)
        _reserve_expected_delays(arrays, trajectory, parameters.expected_delay)
        joint_gain, former_power_cost = (
            _most_joint_gain(arrays, structure, trajectory) if has_joint_costs else (0.0, 0.0)
        )
        allowance_left = repair(
            arrays, structure, schedule, workspace, move, weights, spans, quantum, threshold + joint_gain, punctual
        )
        # The repair was allowed the most that joint costs could fall. Take that back, and charge the real change.
        if has_joint_costs and allowance_left >= 0:
            allowance_left -= joint_gain + _joint_rise(arrays, structure, trajectory, former_power_cost)
        # Accept or reject.
        if allowance_left >= 0:
            _accept(arrays, trajectory)
            keep_trials(arrays, trajectory.chains)
            evaluate(arrays, structure, trajectory)
        else:
            _undo(arrays, structure, trajectory)

        moves += 1
        status["moves"] += 1
        work -= _work_of(arrays, structure, move) + work_per_move
        if status["moves"] % max(MOVES_PER_PENALTY_UPDATE, arrays.num_jobs) == 0:
            update_penalties(arrays, trajectory, parameters)
    return moves


@kernel
def _construct_next(
    arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory, parameters: MoveParameters
) -> int:
    """Place the next job of the queue, evaluate the schedule if that was the last, and return the work that it took."""
    status = trajectory.status[0]
    move = trajectory.move
    job = trajectory.queue[status["constructed"]]
    status["constructed"] += 1
    move.size[0] = 0
    add_to_move(move, job, arrays.first_layer[job], 0)
    move.removed[0]["first_changed"] = arrays.first_layer[job]
    if status["warm_start"]:
        _insert_next_as_given(arrays, structure, trajectory)
    else:
        _insert_greedily(arrays, structure, trajectory, parameters)
    _accept(arrays, trajectory)
    enter_move(arrays, structure, trajectory)
    if status["constructed"] == arrays.num_jobs:
        follow_all_chains(arrays, trajectory)
        evaluate(arrays, structure, trajectory)
    return _work_of(arrays, structure, move)


@kernel
def _insert_greedily(
    arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory, parameters: MoveParameters
) -> None:
    """Place the move's one job by a repair that may cost anything."""
    status = trajectory.status[0]
    schedule = trajectory.schedule
    move = trajectory.move
    entry = move.removed[0]
    job = entry["job"]
    spans = trajectory.chains.spans
    if parameters.whole_networks != LAYER_WISE:
        pin_to_home(arrays, schedule, trajectory.workspace, job)
    elif structure.capped:  # share the segments of the task's first job
        entry["template"] = arrays.first_job[arrays.task[job]]
    if parameters.layer_by_layer and status["constructed"] == 1 and status["best_objective"] < np.inf:
        # Plain GRASP varies its later constructions by delaying the first job, mostly by little.
        slack = arrays.deadline[job] - arrays.shortest[job]
        entry["not_before"] = release_of(arrays, schedule, job) + int(slack * uniform(trajectory.rng) ** 4)
    if arrays.chains.num_chains:
        # It aims at each producer's first end after its release.
        spans.release[job] = spans.start[job] = release_of(arrays, schedule, job)
        entry["waits"] = chance(trajectory.rng, parameters.first_wait)
        entry["reach"] = FIRST_REACH
    if is_replanning(trajectory.moved) and trajectory.moved.former.has_slots[job]:
        restore(arrays, trajectory.workspace, trajectory.moved.former, move, 0)
    quantum = ONE_LAYER if parameters.layer_by_layer else NEVER
    # Where power counts, a first repair keeps the job on time, so that saving power costs no deadline that can be
    # met. A second then places any layers that are left. Otherwise there is only one repair.
    for punctual in (structure.counts_power, False):
        repair(
            arrays,
            structure,
            schedule,
            trajectory.workspace,
            move,
            trajectory.weights,
            spans,
            quantum,
            np.inf,
            punctual,
        )
        if not punctual:
            break


@kernel
def _insert_next_as_given(arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory) -> None:
    """Place the move's one job with the devices and starts that a warm start has put in the schedule."""
    job = trajectory.move.removed[0]["job"]
    insert_steps(arrays, trajectory.schedule, job, arrays.first_layer[job + 1])
    if structure.capped and trajectory.status[0]["constructed"] == arrays.num_jobs:
        for task in range(arrays.num_tasks):
            recount(arrays, trajectory.schedule, trajectory.workspace.counts, task)


@kernel
def _steer_power(trajectory: ScheduleTrajectory, parameters: MoveParameters) -> bool:
    """Change some removed jobs' prices for power, and return whether the repair must keep all jobs on time.

    At a high price a job takes the slowest devices that it may, so most repairs hold it to its deadline.
    """
    for index in range(trajectory.move.size[0]):
        if chance(trajectory.rng, parameters.new_watt_price):
            draw_watt_price(
                trajectory.schedule, trajectory.power, trajectory.move.removed[index]["job"], trajectory.rng
            )
    return chance(trajectory.rng, PUNCTUAL_REPAIRS)


@kernel
def _most_joint_gain(
    arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory
) -> tuple[float, float]:
    """Return the most that the move could save on joint costs, and the power's cost before the move."""
    gain = mark_touched(arrays, trajectory.chains, trajectory.move)
    if is_replanning(trajectory.moved):
        gain += most_restoring_gain(trajectory.moved, trajectory.move)
    # Removed layers count with their most frugal devices, so the update below gives the least power possible.
    former_cost = power_cost(arrays, trajectory.power)
    if structure.counts_power:
        for index in range(trajectory.move.size[0]):
            update_power(arrays, trajectory.schedule, trajectory.power, trajectory.move.removed[index]["job"])
    return gain + former_cost - power_cost(arrays, trajectory.power), former_cost


@kernel
def _joint_rise(
    arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory, former_power_cost: float
) -> float:
    """Return by how much the repaired move has raised the cost of chains, power and moved tasks."""
    rise = enter_move(arrays, structure, trajectory)
    rise += try_touched(arrays, trajectory.chains) + power_cost(arrays, trajectory.power) - former_power_cost
    return rise - ROUNDING_TOLERANCE * former_power_cost


@kernel
def _acceptance_threshold(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, temperature: float) -> float:
    """Draw the most that the removed jobs may cost after the repair, by the Metropolis criterion."""
    move = trajectory.move
    threshold = -temperature * math.log(1 - uniform(trajectory.rng))
    for index in range(move.size[0]):
        threshold += final_cost(arrays, trajectory.accepted, trajectory.weights, move.removed[index]["job"])
    return threshold * (1 + ROUNDING_TOLERANCE)


@kernel
def _reserve_expected_delays(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, share: float) -> None:
    """Set aside a cost for each removed job that was not penalised, so that a hopeless repair stops sooner.

    The amount is `share` of how far the job's former cost was above its present lower bound.
    """
    weights = trajectory.weights
    for index in range(trajectory.move.size[0]):
        entry = trajectory.move.removed[index]
        job = entry["job"]
        if not is_penalised(arrays, trajectory.accepted, weights, job):
            former_cost = final_cost(arrays, trajectory.accepted, weights, job)
            entry["reserved"] = share * max(0.0, former_cost - cost_bound(arrays, trajectory.schedule, weights, job))


@kernel
def _accept(arrays: ScheduleArrays, trajectory: ScheduleTrajectory) -> None:
    """Keep the repaired jobs."""
    for index in range(trajectory.move.size[0]):
        entry = trajectory.move.removed[index]
        copy_steps(arrays, trajectory.schedule, trajectory.accepted, entry["job"], entry["first_changed"])


@kernel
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
    enter_move(arrays, structure, trajectory)


@kernel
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
