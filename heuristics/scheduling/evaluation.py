"""Judging a trajectory's whole schedule: its objective, the limits that it exceeds, and their penalties' weights.

A *trajectory* is one annealing run. Its *ledgers* track the costs that belong to no single job: the ages of chains
(paths of tasks from a sensor to an output), the power, and in re-planning the tasks that have moved away from a former
schedule.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.chain_costs import chain_cost, enter_job, keep_trials, try_touched
from layerplan.heuristics.scheduling.costs import end_of_job, final_cost, is_late, is_penalised
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.power import power_cost, total_power, update_power
from layerplan.heuristics.scheduling.restoring import count_moved, enter_moved, is_replanning
from layerplan.heuristics.scheduling.segments import exceeds_cap
from layerplan.heuristics.scheduling.state import release_of
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.heuristics.scheduling.trajectory import ScheduleTrajectory
from layerplan.instances.scheduling.arrays import MAKESPAN, MEAN_POWER, ScheduleArrays

PENALTY_DECAY = -0.25
"""A punctual job's penalty weight is multiplied by the growth factor to this power. Nearer 0 forgives more slowly."""
PENALTY_RANGE = 1e9
"""The highest penalty weight, as a multiple of the least."""
TARGET_DIVISOR = 200
"""After a new best makespan m, the search aims at `m - 1 - m // TARGET_DIVISOR`.

A larger value aims at smaller steps.
"""


@kernel
def enter_move(arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory) -> float:
    """Record the move's jobs, as they now are, in all ledgers. Return the rise in the cost of moved tasks."""
    move = trajectory.move
    if arrays.chains.num_chains:
        for index in range(move.size[0]):
            enter_job(arrays, trajectory.schedule, trajectory.chains.spans, move.removed[index]["job"])
    if structure.counts_power:
        for index in range(move.size[0]):
            update_power(arrays, trajectory.schedule, trajectory.power, move.removed[index]["job"])
    return enter_moved(arrays, trajectory.schedule, trajectory.moved, move) if is_replanning(trajectory.moved) else 0.0


@kernel
def follow_all_chains(arrays: ScheduleArrays, trajectory: ScheduleTrajectory) -> None:
    """Find every chain's latency, once the construction has recorded all jobs in the ledgers."""
    for chain in range(arrays.chains.num_chains):
        trajectory.chains.is_touched[chain] = True
    try_touched(arrays, trajectory.chains)
    keep_trials(arrays, trajectory.chains)


@kernel
def update_penalties(arrays: ScheduleArrays, trajectory: ScheduleTrajectory, parameters: MoveParameters) -> None:
    """Raise the penalty weight of each job, chain or power that is past its limit, and lower the others slowly."""
    weights = trajectory.weights
    least = weights.least_penalty
    job_growth = 1 + parameters.penalty_step
    for job in range(arrays.num_jobs):
        is_past = is_penalised(arrays, trajectory.schedule, weights, job)
        weights.penalty[job] = _adapted(weights.penalty[job], is_past, job_growth, least)
    chains = trajectory.chains
    growth = 1 + parameters.chain_penalty_step
    for chain in range(arrays.chains.num_chains):
        chains.penalty[chain] = _adapted(chains.penalty[chain], chains.latency[chain]["excess"] > 0, growth, least)
    power = trajectory.power.status[0]
    is_past = power["total"] > arrays.power_limit
    power["penalty"] = _adapted(power["penalty"], is_past, growth, least * power["ticks_per_watt"])


@kernel
def _adapted(penalty: float, is_past: bool, growth: float, least: float) -> float:
    """Return a penalty weight after one update."""
    penalty *= growth if is_past else growth**PENALTY_DECAY
    return min(max(penalty, least), PENALTY_RANGE * least)


@kernel
def evaluate(arrays: ScheduleArrays, structure: WorkloadStructure, trajectory: ScheduleTrajectory) -> None:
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
    # The repair keeps the caps on segments, but removing a job can make its task's other jobs count for more.
    for device in range(arrays.num_devices):
        if exceeds_cap(arrays, trajectory.workspace.counts, device):
            violations += 1
    chains = trajectory.chains
    for chain in range(arrays.chains.num_chains):
        cost += chain_cost(chains, chains.latency, chain)
        responses += arrays.chains.weight[chain] * chains.latency[chain]["age"]
        if chains.latency[chain]["excess"] > 0:
            violations += 1
    status["objective"] = makespan if arrays.objective == MAKESPAN else responses
    if structure.counts_power:
        power = total_power(trajectory.power)
        cost += power_cost(arrays, trajectory.power)
        if power > arrays.power_limit:
            violations += 1
        if arrays.objective == MEAN_POWER:
            status["objective"] = power
    status["cost"] = cost
    status["violations"] = violations
    status["moved"] = count_moved(trajectory.moved) if is_replanning(trajectory.moved) else 0
    # Fewer moved tasks count first, and then the objective.
    is_better = status["moved"] == status["best_moved"] and status["objective"] < status["best_objective"]
    if violations == 0 and (is_better or status["moved"] < status["best_moved"]):
        status["best_moved"] = status["moved"]
        status["best_objective"] = status["objective"]
        for layer in range(arrays.num_layers):
            trajectory.best.option[layer] = schedule.option[layer]
            trajectory.best.start[layer] = schedule.start[layer]
        if arrays.objective == MAKESPAN:
            target = trajectory.weights.target_makespan
            target[0] = min(target[0], makespan - 1 - makespan // TARGET_DIVISOR)
