"""Simple bounds from each job's shortest response: on the objective, and on responses that can beat an incumbent.

`compiled.relaxed` is the array form for proofs. It is `compiled.arrays` itself, unless times had to be rounded to whole
ticks.
"""

import math

import numpy as np

from layerplan.formulations.scheduling.makespan_bound import least_makespan
from layerplan.formulations.scheduling.power_bound import least_power
from layerplan.instances.scheduling.arrays import (
    MAKESPAN,
    MEAN_POWER,
    Placement,
    ScheduleArrays,
    ends_of,
    responses_of,
)
from layerplan.instances.scheduling.chain_ages import ages_of
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.periods import gcd_of


def lower_bound(compiled: CompiledWorkload) -> float:
    """A value that no schedule beats. For the response, each job and chain counts as if it had the board to itself."""
    arrays = compiled.relaxed
    if arrays.objective == MAKESPAN:
        return rounded_up(compiled, compiled.value(least_makespan(arrays)))
    if arrays.objective == MEAN_POWER:
        return compiled.value(least_power(arrays))
    return compiled.value(float((arrays.weight * arrays.shortest).sum()) + least_chain_cost(arrays))


def least_chain_cost(arrays: ScheduleArrays) -> float:
    """A lower bound on what the chains' ages add to the weighted response, in ticks."""
    return float(arrays.chains.weight @ arrays.chains.least_age)


def rounded_up(compiled: CompiledWorkload, bound: float) -> float:
    """Raise a lower bound to the next objective that an optimal schedule, whose starts are whole ticks, can have."""
    arrays = compiled.arrays
    jobs = np.diff(arrays.first_job).tolist()
    weights = [task.weight / count for (task, _), count in zip(compiled.tasks, jobs, strict=True)]
    weights += [chain.weight for chain in compiled.chains]
    # The objective sums whole ticks times weights, so it is a multiple of the weights' gcd.
    step = 1.0 if arrays.objective == MAKESPAN else float(gcd_of(weights))
    is_rounded = compiled.relaxed is not arrays
    if is_rounded or not step or arrays.objective == MEAN_POWER:
        return bound
    steps = (bound * (1 - 1e-12) - compiled.constant) / float(compiled.tick) / step
    return max(bound, compiled.value(math.ceil(steps) * step)) if math.isfinite(steps) else bound


def no_worse_than(compiled: CompiledWorkload, incumbent: Placement) -> ScheduleArrays:
    """The relaxed arrays, with deadlines tightened to what a schedule as good as the incumbent can have.

    A job that is slower than its new deadline would lose more than all the others could gain.
    """
    arrays = compiled.relaxed
    if arrays.objective == MEAN_POWER:
        return arrays
    if arrays.objective == MAKESPAN:
        return arrays._replace(due=np.minimum(arrays.due, ends_of(compiled.arrays, incumbent).max()))
    gap = float(arrays.weight @ (responses_of(compiled.arrays, incumbent) - arrays.shortest))
    gap += float(arrays.chains.weight @ (ages_of(compiled.arrays, incumbent) - arrays.chains.least_age))
    gap *= 1 + 1e-9  # for rounding
    # By job: how far past its shortest response it can be before it alone uses up the gap.
    delay = np.divide(gap, arrays.weight, out=np.full(len(arrays.weight), np.inf), where=arrays.weight > 0)
    deadline = np.minimum(
        arrays.deadline, arrays.shortest + np.ceil(np.minimum(delay, arrays.deadline)).astype(np.int64)
    )
    return arrays._replace(deadline=deadline, due=arrays.due - (arrays.deadline - deadline))
