"""How much time a simulation covers.

A *lap* is one hyperperiod, after which all periods repeat. A policy's *tolerance* is the factor by which all times may
grow before it misses a deadline, and a *trial* is a short simulation at one such factor. A *chain* is a path of tasks
from a sensor to an output, and is *filled* once the first data has come through it.
"""

import math
from typing import NamedTuple

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.instances.scheduling.checker.jobs import cycle_of
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.wait_graph import count_unrolled

TRIAL_HYPERPERIODS = 5
"""How long a trial of a policy's tolerance lasts once the chains are filled. More finds rarer misses, and is slower."""
DEFAULT_JOBS = 1_000
"""The jobs of the slowest task in a simulation of the default duration. Ten of them lie above the 99th percentile."""
MOST_DEFAULT_RUNS = 3_000_000
"""The most layer runs in a trial, or in a simulation of the default duration. They take well under a second."""


class Horizon(NamedTuple):
    """The lengths of a workload's simulations."""

    hyperperiod: float
    laps: int
    """The hyperperiods in the simulation that is reported."""
    trial_laps: int
    """The hyperperiods in each trial of a run-time policy's tolerance."""


def horizon_of(workload: Workload, seconds: float | None) -> Horizon:
    """Choose the lengths, given the duration that was asked for. Raises `InputError` if they are past a limit."""
    try:
        counts = count_unrolled(workload)
    except InputError as error:
        fix = "give rates that fall into step sooner, such as `rate: 30` in place of `period: 33.333`"
        raise InputError(f"the workload {error} for a simulation; {fix}") from None
    timings = workload.timings()
    hyperperiod = cycle_of(timings)
    runs_per_lap = sum(counts[task.name] * len(task.layers) for task in workload.tasks)
    arrival_gaps = [task.min_gap or timings[task.name].period for task in workload.tasks]
    delay_in_chain = {name: timing.period + min(timing.deadline, hyperperiod) for name, timing in timings.items()}
    time_to_fill = max(arrival_gaps) + max(
        (sum(delay_in_chain[name] for name in chain.path) for chain in workload.chains), default=0
    )
    most_laps = MOST_DEFAULT_RUNS // runs_per_lap
    trial_laps = min(
        most_laps, math.ceil((time_to_fill + TRIAL_HYPERPERIODS * max(hyperperiod, *arrival_gaps)) / hyperperiod)
    )
    if seconds is None:
        laps = max(trial_laps, min(most_laps, math.ceil(DEFAULT_JOBS * max(arrival_gaps) / hyperperiod)))
    else:
        # Rounding first keeps a float's error from adding a lap.
        laps = max(1, math.ceil(round(seconds * PER_SECOND[workload.unit] / hyperperiod, 9)))
    if laps * runs_per_lap > limits.SIMULATED_RUNS:
        longest = float(limits.SIMULATED_RUNS // runs_per_lap * hyperperiod / PER_SECOND[workload.unit])
        too_many = f"more than {limits.SIMULATED_RUNS:,} layer runs, which is the limit"
        raise InputError(f"duration: {seconds:g} s hold {too_many}; simulate at most {longest:g} s")
    return Horizon(float(hyperperiod), laps, trial_laps)
