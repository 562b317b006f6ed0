"""The penalised cost that the search minimises: weighted responses, plus a penalty for each tick that a job is late.

A job's *response* is the time from its release to its end, and a tick is the unit of time. A *step* is a position in
the order in which a job's layers are placed, and `schedule.next_step[job]` is the first that is not placed.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.scheduling.state import WorkingSchedule, is_complete, release_of
from layerplan.instances.scheduling.arrays import MAKESPAN, NEVER, RESPONSE, ScheduleArrays

MAKESPAN_WEIGHT = 0.1
"""The weight of each response when the objective is the makespan. At 0, most moves would not change the cost."""
POWER_RESPONSE_WEIGHT = 1e-3
"""The weight of each response when the objective is the power. It only breaks ties, in favour of early ends."""
POWER_WEIGHT = 10.0
"""The factor on power as the objective, and on the penalties with it. A larger value anneals colder."""


class CostWeights(NamedTuple):
    """The coefficients of the penalised cost, which the search adapts as it runs."""

    response: Floats
    """By job: the cost of a tick of its response."""
    penalty: Floats
    """By job: the cost of a tick of lateness. It grows while the job stays late, and shrinks otherwise."""
    target_makespan: Ints
    """An array of one time, after which any job is penalised: just under the best makespan if that is minimised."""
    least_penalty: float
    """The value below which no penalty weight shrinks."""


def new_weights(arrays: ScheduleArrays) -> CostWeights:
    """Return the weights for the workload's objective, with no penalties and no target makespan yet."""
    if arrays.objective == RESPONSE:
        response = arrays.weight
        least_penalty = float((response.sum() + arrays.chains.weight.sum()) / len(response) or 1)
    else:
        response = np.full_like(
            arrays.weight, MAKESPAN_WEIGHT if arrays.objective == MAKESPAN else POWER_RESPONSE_WEIGHT
        )
        least_penalty = 1.0 if arrays.objective == MAKESPAN else POWER_WEIGHT
    return CostWeights(response, np.zeros_like(response), ints([NEVER]), least_penalty)


@kernel
def due_of(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return a job's absolute deadline."""
    due: int = release_of(arrays, schedule, job) + arrays.deadline[job]
    return due


@kernel
def horizon_of(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return the latest end that the search considers for a job: one period after its deadline."""
    time: int = due_of(arrays, schedule, job) + arrays.period[arrays.period_class[job]]
    return time


@kernel
def end_of_job(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return when a job's last layer ends, or its horizon if some layers are not placed."""
    if not is_complete(arrays, schedule, job):
        return horizon_of(arrays, schedule, job)
    end: int = schedule.end_bound[schedule.next_step[job] - 1]
    return end


@kernel
def is_late(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> bool:
    """Return whether a job misses its deadline or is incomplete."""
    return end_of_job(arrays, schedule, job) > due_of(arrays, schedule, job)


@kernel
def is_penalised(arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, job: int) -> bool:
    """Return whether a job is late or ends after the target makespan."""
    return bool(end_of_job(arrays, schedule, job) > min(weights.target_makespan[0], due_of(arrays, schedule, job)))


@kernel
def _cost_of_ending(
    arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, job: int, end: float
) -> float:
    """Return what a job would cost if it ended at `end`."""
    lateness = max(0.0, end - min(weights.target_makespan[0], due_of(arrays, schedule, job)))
    return float(weights.response[job] * (end - release_of(arrays, schedule, job)) + weights.penalty[job] * lateness)


@kernel
def cost_bound(arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, job: int) -> float:
    """Return a lower bound on what a job will cost once the rest of its layers are placed."""
    step = schedule.next_step[job]
    end = release_of(arrays, schedule, job) + arrays.shortest[job]
    if step > arrays.first_layer[job]:
        end = schedule.end_bound[step - 1]
    return _cost_of_ending(arrays, schedule, weights, job, end)


@kernel
def final_cost(arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, job: int) -> float:
    """Return a job's cost if it stays as it is.

    An incomplete job counts as ending after its horizon, by a period times the share of its layers that are missing.
    """
    first = arrays.first_layer[job]
    last = arrays.first_layer[job + 1]
    extra_time = arrays.period[arrays.period_class[job]] * (last - schedule.next_step[job]) / (last - first)
    return _cost_of_ending(arrays, schedule, weights, job, end_of_job(arrays, schedule, job) + extra_time)


@kernel
def latest_affordable_end(
    arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, job: int, allowance: float
) -> int:
    """Return the latest end at which a job costs at most `allowance`, rounded up and capped at its horizon."""
    weight = weights.response[job]
    release = release_of(arrays, schedule, job)
    horizon = horizon_of(arrays, schedule, job)
    longest_unpenalised = min(weights.target_makespan[0], due_of(arrays, schedule, job)) - release
    for_lateness = allowance - weight * longest_unpenalised
    affordable_lateness = for_lateness / (weight + weights.penalty[job])
    response = allowance / weight if for_lateness < 0 else longest_unpenalised + affordable_lateness
    # The inner cap keeps an infinite allowance from overflowing the conversion to an integer.
    return min(horizon, release + int(min(response + 1, horizon - release + 1e3)))
