"""What chains add to the penalised cost: each one's weighted age, and a penalty for each tick past a limit.

A *chain* is a path of tasks from a sensor to an output. Its *age* is how old the data behind an output can be, and its
*reaction* is how long an event can take to show in an output. Both are found by following one *path* of jobs through
each job of the chain's slowest task, the *pivot*. To *enter* a job is to record its times in `spans`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.costs import end_of_job
from layerplan.heuristics.scheduling.move import ScheduleMove
from layerplan.heuristics.scheduling.state import WorkingSchedule, release_of
from layerplan.instances.scheduling.arrays import ScheduleArrays, stages_of
from layerplan.instances.scheduling.chain_ages import JobSpans, latency_through, pivot_of

MEAN_AGE_WEIGHT = 0.5
"""Where jobs are placed one by one, a chain also pays this fraction of its weight on its mean age.

The age is that of the worst path, so without this no move would pay until all the worst paths had been improved.
"""
LATENCY = np.dtype(
    [
        ("age", np.int64),  # the highest of any path
        ("excess", np.int64),  # the most by which a path is past the limits on age and reaction together
        ("worst", np.int64),  # the pivot's job number on the path of most excess, or else on the oldest path
        ("weighted", float),  # the cost of the age
        ("penalised", float),  # the ticks that the penalty is paid for
    ]
)


class ChainLedger(NamedTuple):
    """The latency of each chain in a working schedule."""

    spans: JobSpans
    """Each job as it was last entered. A removed job keeps its former times until it has been placed again."""
    latency: np.ndarray
    """By chain: its LATENCY record in the last accepted schedule."""
    trial: np.ndarray
    """By chain: its LATENCY record after the move under way, if the move touches the chain."""
    is_touched: np.ndarray
    """By chain: whether the move under way removes a job of one of its tasks."""
    penalty: np.ndarray
    """By chain: the cost of a tick past a limit. It grows while the chain is past one, and shrinks otherwise."""
    on_chain: np.ndarray
    """[task, chain]: whether the task is on the chain's path."""


def new_chain_ledger(arrays: ScheduleArrays) -> ChainLedger:
    """Allocate a ledger. It means nothing until every job has been entered and every chain followed."""
    chains = arrays.chains
    on_chain = np.zeros((arrays.num_tasks, chains.num_chains), dtype=np.bool_)
    for chain in range(chains.num_chains):
        on_chain[chains.task[stages_of(chains, chain)], chain] = True
    return ChainLedger(
        spans=JobSpans(*np.zeros((3, arrays.num_jobs if chains.num_chains else 0), np.int64)),
        latency=np.zeros(chains.num_chains, LATENCY),
        trial=np.zeros(chains.num_chains, LATENCY),
        is_touched=np.zeros(chains.num_chains, np.bool_),
        penalty=np.zeros(chains.num_chains),
        on_chain=on_chain,
    )


@kernel
def links_followed(arrays: ScheduleArrays) -> int:
    """Return how many steps from job to job it takes to follow all chains."""
    steps = 0
    for chain in range(arrays.chains.num_chains):
        _, paths = pivot_of(arrays, chain)
        steps += paths * (arrays.chains.first_stage[chain + 1] - arrays.chains.first_stage[chain])
    return steps


@kernel
def start_of_job(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return the earliest start of a job's placed layers, or its end if none is placed."""
    start = end_of_job(arrays, schedule, job)
    for step in range(arrays.first_layer[job], schedule.next_step[job]):
        start = min(start, schedule.start[schedule.order[step]])
    return start


@kernel
def enter_job(arrays: ScheduleArrays, schedule: WorkingSchedule, spans: JobSpans, job: int) -> None:
    """Enter a job's present release, start and end."""
    spans.release[job] = release_of(arrays, schedule, job)
    spans.start[job] = start_of_job(arrays, schedule, job)
    spans.end[job] = end_of_job(arrays, schedule, job)


@kernel
def mark_touched(arrays: ScheduleArrays, ledger: ChainLedger, move: ScheduleMove) -> float:
    """Mark the chains that the move touches, and return the most that it could lower their cost."""
    gain = 0.0
    for chain in range(arrays.chains.num_chains):
        ledger.is_touched[chain] = False
        for index in range(move.size[0]):
            ledger.is_touched[chain] |= ledger.on_chain[arrays.task[move.removed[index]["job"]], chain]
        if ledger.is_touched[chain]:
            least = arrays.chains.weight[chain] * arrays.chains.least_age[chain]
            gain += max(0.0, chain_cost(ledger, ledger.latency, chain) - least)
    return gain


@kernel
def chain_cost(ledger: ChainLedger, latencies: np.ndarray, chain: int) -> float:
    """Return a chain's cost by its record in `latencies`, at the present penalty."""
    return float(latencies[chain]["weighted"] + ledger.penalty[chain] * latencies[chain]["penalised"])


@kernel
def try_touched(arrays: ScheduleArrays, ledger: ChainLedger) -> float:
    """Follow the touched chains through the entered jobs, and return by how much their cost has risen."""
    rise = 0.0
    for chain in range(arrays.chains.num_chains):
        if ledger.is_touched[chain]:
            _follow(arrays, ledger, chain)
            rise += chain_cost(ledger, ledger.trial, chain) - chain_cost(ledger, ledger.latency, chain)
    return rise


@kernel
def keep_trials(arrays: ScheduleArrays, ledger: ChainLedger) -> None:
    """Accept the move's effect on the touched chains, by copying their `trial` records to `latency`."""
    for chain in range(arrays.chains.num_chains):
        if ledger.is_touched[chain]:
            ledger.latency[chain] = ledger.trial[chain]


@kernel
def _follow(arrays: ScheduleArrays, ledger: ChainLedger, chain: int) -> None:
    """Fill in a chain's trial record from the paths through all its pivot's jobs."""
    chains = arrays.chains
    pivot, paths = pivot_of(arrays, chain)
    oldest = 0
    oldest_path = 0
    most_excess = 0
    most_excess_path = 0
    sum_of_ages = 0.0
    sum_of_excess = 0.0
    for number in range(paths):
        age, reaction = latency_through(arrays, ledger.spans, chain, pivot, number)
        excess = max(0, age - chains.max_age[chain]) + max(0, reaction - chains.max_reaction[chain])
        sum_of_ages += age
        sum_of_excess += excess
        if age > oldest:
            oldest = age
            oldest_path = number
        if excess > most_excess:
            most_excess = excess
            most_excess_path = number
    pivot_jobs = arrays.first_job[chains.task[pivot] + 1] - arrays.first_job[chains.task[pivot]]
    mean_weight = MEAN_AGE_WEIGHT if arrays.num_jobs > arrays.num_tasks else 0.0
    trial = ledger.trial[chain]
    trial["age"] = oldest
    trial["excess"] = most_excess
    trial["worst"] = most_excess_path if most_excess else oldest_path
    trial["weighted"] = chains.weight[chain] * (oldest + mean_weight * sum_of_ages / paths)
    # Half for the worst path, and half for the mean path times the pivot's jobs, so that improving any path pays.
    trial["penalised"] = (most_excess + sum_of_excess * pivot_jobs / paths) / 2
