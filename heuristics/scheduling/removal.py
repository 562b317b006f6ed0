"""Related removal: choose which jobs a ruin-and-recreate move removes, and from which of their layers on.

The move starts from a *seed* job. Jobs are *related* to it if they run at the same time in some period, so that they
compete with it for devices.

A *step* is a position in the order in which a job's layers are placed, and a job's *cut* is its first removed step. The
repair places jobs in the order of their former starts plus their *lags*.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import Rng, between, chance
from layerplan.heuristics.scheduling.chain_moves import add_readers
from layerplan.heuristics.scheduling.costs import CostWeights, end_of_job, is_penalised
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move, is_in_move
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.state import WorkingSchedule, end_of, release_of
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.chain_ages import JobSpans

TRIES_FOR_A_LATE_SEED = 64
"""How many jobs are examined for a penalised one.

A larger value finds a rare one sooner, and slows moves when there is none.
"""
TRIES_FOR_A_RELATED_JOB = 8
"""How many random jobs are examined for a related one. A larger value makes moves larger where few jobs overlap."""


@kernel
def choose_seed(
    arrays: ScheduleArrays, schedule: WorkingSchedule, weights: CostWeights, rng: Rng, parameters: MoveParameters
) -> int:
    """Return a random job, or with probability `late_seed` the first penalised (late) job at or after it."""
    num_jobs = arrays.num_jobs
    seed = between(rng, 0, num_jobs)
    if chance(rng, parameters.late_seed):
        for offset in range(min(num_jobs, TRIES_FOR_A_LATE_SEED)):
            job = seed + offset if seed + offset < num_jobs else seed + offset - num_jobs
            if is_penalised(arrays, schedule, weights, job):
                return job
    return seed


@kernel
def add_related_job(
    arrays: ScheduleArrays,
    schedule: WorkingSchedule,
    move: ScheduleMove,
    since: int,
    until: int,
    rng: Rng,
    parameters: MoveParameters,
) -> bool:
    """Add a job that is under way between `since` and `until`, cut where it overlaps. Return whether one was found."""
    for _ in range(TRIES_FOR_A_RELATED_JOB):
        job = _job_near(arrays, schedule, between(rng, 0, arrays.num_tasks), since, until, rng)
        if is_in_move(move, job):
            continue
        # As this job sees it, the seed's interval recurs every gcd of their periods: repetition k begins at
        # `since + k * gcd`. Find the first and the last k that overlap the job.
        gcd = arrays.gcd[arrays.period_class[move.removed[0]["job"]], arrays.period_class[job]]
        first_overlap = -((until - release_of(arrays, schedule, job)) // gcd)
        last_overlap = (end_of_job(arrays, schedule, job) - since) // gcd
        if first_overlap > last_overlap:
            continue
        overlap = first_overlap
        if not chance(rng, parameters.first_overlap):
            overlap = between(rng, first_overlap, last_overlap + 1)
        cut = arrays.first_layer[job]
        last_cut = min(schedule.next_step[job], arrays.first_layer[job + 1] - 1)
        if not chance(rng, parameters.remove_whole_related):
            while cut < last_cut and end_of(arrays, schedule, schedule.order[cut]) < since + overlap * gcd:
                cut += 1
        # The lag makes this job's starts comparable with the seed's.
        add_to_move(move, job, cut, -overlap * gcd)
        return True
    return False


@kernel
def _job_near(arrays: ScheduleArrays, schedule: WorkingSchedule, task: int, since: int, until: int, rng: Rng) -> int:
    """Return a random job of the task that may be under way between `since` and `until`."""
    first: int = arrays.first_job[task]
    num_jobs: int = arrays.first_job[task + 1] - first
    if num_jobs == 1:
        return first
    # A task with several jobs repeats once a hyperperiod, so this is the time between two releases.
    period = arrays.period[arrays.period_class[first]] // num_jobs
    earliest = since - max(0, arrays.deadline[first] - period)
    moment = between(rng, earliest, until + 1) - release_of(arrays, schedule, first)
    job: int = first + moment // period % num_jobs
    return job


@kernel
def add_jobs_of_same_task(arrays: ScheduleArrays, move: ScheduleMove, seed: int) -> None:
    """Add the other jobs of the seed's task, to copy the seed's devices. That is how they come to share segments."""
    for job in range(arrays.first_job[arrays.task[seed]], arrays.first_job[arrays.task[seed] + 1]):
        if job != seed:
            add_to_move(move, job, arrays.first_layer[job], 0)
            move.removed[move.position[job]]["template"] = seed


@kernel
def add_dependants(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    spans: JobSpans,
    move: ScheduleMove,
    rng: Rng,
    parameters: MoveParameters,
) -> None:
    """Add, whole, every job that runs `after` one in the move, directly or not, and perhaps those that read one."""
    with_readers = arrays.chains.num_chains > 0 and chance(rng, parameters.with_readers)
    index = 0
    while index < move.size[0]:  # the move grows meanwhile
        job = move.removed[index]["job"]
        lag = move.removed[index]["lag"]
        for follower in structure.follower[structure.first_follower[job] : structure.first_follower[job + 1]]:
            add_to_move(move, follower, arrays.first_layer[follower], lag)
            move.removed[move.position[follower]]["follows"] = index
        if with_readers:
            add_readers(arrays, structure.links, spans, move, index, rng, parameters)
        index += 1
