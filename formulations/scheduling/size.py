"""How large the MIP will be, found without building it or importing Pyomo.

An option is one layer on one device. A job's window runs from its release until it is due.
"""

from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.instances.scheduling.arrays import (
    ScheduleArrays,
    conflict_matrix,
    latest_starts,
    layer_of_option,
    shares_hardware,
    task_periods,
)
from layerplan.instances.scheduling.periods import hyperperiod

Form = Literal["compact", "hyperperiod"]
MOST_JOB_PAIRS = 4_000_000
"""Past this many pairs of jobs, all are assumed to meet. Raising it sharpens the estimate and takes more memory."""


def jobs_that_meet(arrays: ScheduleArrays) -> NDArray[np.bool_]:
    """Whether any layers of two jobs could overlap, as a matrix [job, later or same job]."""
    gcd = arrays.gcd[np.ix_(arrays.period_class, arrays.period_class)]
    # Some multiple of the gcd lies strictly between the least and the greatest offset of their windows.
    least = arrays.release[None, :] - arrays.due[:, None]
    most = arrays.due[None, :] - arrays.release[:, None]
    meet = np.triu((most - 1) // gcd > least // gcd)
    # A job meets itself unless its layers run one after another (`is_chain`) and end within its period.
    layers = np.arange(arrays.num_layers)
    last_predecessor = np.concatenate(([-1], arrays.predecessor))[arrays.first_predecessor[1:]]
    # By layer: whether it waits for the layer just before it in the same job.
    follows = (np.diff(arrays.first_predecessor) > 0) & (last_predecessor == layers - 1)
    follows[arrays.first_layer[:-1]] = False
    is_chain = np.bincount(arrays.job, weights=follows) == np.diff(arrays.first_layer) - 1
    np.fill_diagonal(meet, ~is_chain | (arrays.deadline > gcd.diagonal()))
    return meet


def jobs_per_hyperperiod(arrays: ScheduleArrays, periods: list[Fraction]) -> list[int]:
    """How many jobs a task of each period has in the hyperperiod. Refuses one that is too long to unroll."""
    cycle = hyperperiod(periods)
    jobs = [int(cycle / period) for period in periods]
    layers = np.bincount(arrays.period_class[arrays.job]).tolist()
    if sum(count * runs for count, runs in zip(layers, jobs, strict=True)) > limits.UNROLLED_RUNS:
        raise InputError(
            f"the hyperperiod holds more than {limits.UNROLLED_RUNS:,} layer runs, the limit for unrolling it; "
            "use the compact formulation, or periods that divide each other"
        )
    return jobs


def estimate_rows(arrays: ScheduleArrays, periods: list[Fraction], form: Form) -> float:
    """Estimate the MIP's rows: two for each pair of layers (or, if unrolled, of their runs) on each device."""
    occupying = (arrays.head <= latest_starts(arrays)) & (arrays.duration > 0)
    counts = np.zeros((arrays.num_jobs, arrays.num_devices))  # the options that can be on time and take any time
    np.add.at(counts, (arrays.job[layer_of_option(arrays)][occupying], arrays.device[occupying]), 1)
    # [job, device]: how many of the job's options must not overlap a layer on that device.
    conflicting = counts @ conflict_matrix(arrays) if shares_hardware(arrays) else counts
    if len(counts) > MOST_JOB_PAIRS**0.5:
        return float(counts.sum(axis=0) @ conflicting.sum(axis=0)) + _chain_rows(arrays)
    pairs = (conflicting @ counts.T) * jobs_that_meet(arrays)
    pairs[np.diag_indices_from(pairs)] /= 2
    if form == "hyperperiod":
        jobs = np.array(jobs_per_hyperperiod(arrays, periods))[arrays.period_class]
        window = arrays.due - arrays.release
        period = arrays.period[arrays.period_class]
        window = np.minimum(window, 2.0 * np.diff(arrays.first_layer) * period)  # no layer waits a whole period
        pairs *= np.maximum(1, jobs[:, None] * ((window[:, None] + window[None, :]) / period[None, :]))
    by_layer = 2 * arrays.num_layers + arrays.num_devices * len(arrays.predecessor)
    return float(2 * pairs.sum() + by_layer) + _chain_rows(arrays)


def _chain_rows(arrays: ScheduleArrays) -> float:
    """Estimate the chains' rows: two for each job on a chain and each job of its producer that it might read."""
    chains = arrays.chains
    if not chains.num_chains:
        return 0.0
    period = task_periods(arrays)[chains.task]
    window = (arrays.due - arrays.release)[arrays.first_job[chains.task]].astype(float)
    jobs = np.repeat(chains.cycle, np.diff(chains.first_stage)) / period
    # These arrays are by stage (a task's place on a chain), so rolling one by 1 gives the producer's value.
    candidates = 1 + chains.reads * (window + np.roll(window, 1)) / np.roll(period, 1)
    return float(2 * jobs @ candidates)
