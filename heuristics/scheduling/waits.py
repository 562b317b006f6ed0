"""The part of a move that makes readers wait for their producers, so that a chain's data is fresh.

The repair places every job as early as it can, but a reader that starts just before its producer ends gets data that
is a whole period older. So a move decides for each removed reader which job of each producer it *awaits*. Once that
is decided, the earliest start is the best. A reader with a free release is also released just then.

As a reader sees them, a producer's jobs recur every gcd of their two period classes. An awaited job is numbered so:
with n jobs in the arrays, number q is job q mod n, moved by q div n times that gcd.
"""

from layerplan.core.jit.decorators import inlined, kernel
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.heuristics.scheduling.chain_costs import ChainLedger, start_of_job
from layerplan.heuristics.scheduling.costs import due_of, end_of_job
from layerplan.heuristics.scheduling.move import NO_WAIT, ScheduleMove, add_to_move, is_in_move
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.placing import NONE
from layerplan.heuristics.scheduling.state import WorkingSchedule, is_complete, release_of
from layerplan.heuristics.scheduling.structure import ReadLinks
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.chain_ages import (
    JobSpans,
    first_to_read,
    last_number_by,
    number_read,
    pivot_of,
    time_of_number,
)
from layerplan.instances.scheduling.windows import stages_of

# The cumulative probabilities of the ways to change what a reader awaits. In the rest, it awaits any job in its window.
NO_JOB = 0.25
"""A draw below this lets the reader start without waiting."""
NEXT_JOB = 0.6
"""Any other draw below this makes it await the job after the one that it reads now."""
PREVIOUS_JOB = 0.7
"""Any other draw below this makes it await the job before that one."""


@inlined
def _gcd_of(arrays: ScheduleArrays, job: int, task: int) -> int:
    """Return the time after which a task's jobs recur, as this job sees them."""
    gcd: int = arrays.gcd[arrays.period_class[job], arrays.period_class[arrays.first_job[task]]]
    return gcd


@inlined
def _job_of(arrays: ScheduleArrays, task: int, number: int) -> int:
    """Return the job in the arrays that stands for a task's job number."""
    job: int = arrays.first_job[task] + number % (arrays.first_job[task + 1] - arrays.first_job[task])
    return job


@kernel
def seed_on_chain(arrays: ScheduleArrays, ledger: ChainLedger, rng: Rng) -> int:
    """Return a job on the worst path of a chain that is past a limit or has a weight, or NONE if there is none."""
    chains = arrays.chains
    first = between(rng, 0, chains.num_chains)
    chosen = NONE
    for offset in range(chains.num_chains):
        chain = (first + offset) % chains.num_chains
        if ledger.latency[chain]["excess"] > 0:
            chosen = chain
            break
        if chosen == NONE and chains.weight[chain] > 0:
            chosen = chain
    if chosen == NONE:
        return NONE
    stages = stages_of(chains, chosen)
    target = between(rng, stages.start, stages.stop)
    pivot, _ = pivot_of(arrays, chosen)
    # The path leads back from the pivot's job, and onwards from the next one, whose data replaces it.
    number = ledger.latency[chosen]["worst"] + (target > pivot or (target == pivot and chance(rng, 0.5)))
    for stage in range(pivot, target, -1):
        number = number_read(arrays, ledger.spans, stage, number)
    for stage in range(pivot + 1, target + 1):
        number = first_to_read(arrays, ledger.spans, stage, number)
    if target > pivot and chance(rng, 0.5):
        number -= 1  # the last job that still has the old data
    return _job_of(arrays, chains.task[target], number)


@inlined
def add_readers(
    arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, move: ScheduleMove, index: int, rng: Rng, share: float
) -> None:
    """Add, whole and each with probability `share`, the first job of each task that reads the move's job `index`."""
    job = move.removed[index]["job"]
    task = arrays.task[job]
    for reader in links.reader[links.first_reader[task] : links.first_reader[task + 1]]:
        if chance(rng, share):
            gcd = _gcd_of(arrays, job, reader)
            number = last_number_by(arrays, spans.start, reader, gcd, spans.end[job] - 1) + 1
            first = _job_of(arrays, reader, number)
            shift = time_of_number(arrays, spans.start, reader, gcd, number) - spans.start[first]
            add_to_move(move, first, arrays.first_layer[first], move.removed[index]["lag"] + shift)


@inlined
def just_in_time(arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, job: int, rng: Rng) -> int:
    """Return a shift that makes the job end where a reader starts, or start where a producer ends, or else NEVER."""
    task = arrays.task[job]
    readers = links.first_reader[task + 1] - links.first_reader[task]
    producers = links.first_link[task + 1] - links.first_link[task]
    if readers + producers == 0:
        return NEVER
    choice = between(rng, 0, readers + producers)
    if choice < readers:
        other = links.reader[links.first_reader[task] + choice]
        times = spans.start
        own_time = spans.end[job]
    else:
        other = links.producer[links.first_link[task] + choice - readers]
        times = spans.end
        own_time = spans.start[job]
    gcd = _gcd_of(arrays, job, other)
    some_time = own_time + between(rng, 0, arrays.latest_phase[task] + 1)
    number = last_number_by(arrays, times, other, gcd, some_time)
    shift: int = time_of_number(arrays, times, other, gcd, number) - own_time
    return shift


@kernel
def choose_waits(
    arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, move: ScheduleMove, rng: Rng, parameters: MoveParameters
) -> None:
    """Decide which jobs each removed reader awaits. Mostly those are the ones that it reads now."""
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        task = arrays.task[job]
        change = parameters.new_wait_of_seed if index == 0 else parameters.new_wait
        for link in range(links.first_link[task], links.first_link[task + 1]):
            producer = links.producer[link]
            gcd = _gcd_of(arrays, job, producer)
            number = last_number_by(arrays, spans.end, producer, gcd, spans.start[job])
            if chance(rng, change):
                draw = uniform(rng)
                if draw < NO_JOB:
                    number = NO_WAIT
                elif draw < NEXT_JOB:
                    number += 1
                elif draw < PREVIOUS_JOB:
                    number -= 1
                else:
                    slack = arrays.latest_phase[task] if links.sets_phase[job] else arrays.deadline[job]
                    some_time = spans.release[job] + between(rng, 0, slack + 1)
                    number = last_number_by(arrays, spans.end, producer, gcd, some_time)
            move.awaited[links.first_wait[job] + link - links.first_link[task]] = number


@kernel
def choose_first_waits(
    arrays: ScheduleArrays,
    links: ReadLinks,
    schedule: WorkingSchedule,
    spans: JobSpans,
    move: ScheduleMove,
    rng: Rng,
    share: float,
) -> None:
    """In a construction, let the new job await each placed producer's next job, with probability `share`."""
    job = move.removed[0]["job"]
    task = arrays.task[job]
    for link in range(links.first_link[task], links.first_link[task + 1]):
        producer = links.producer[link]
        number = NO_WAIT
        if is_complete(arrays, schedule, arrays.first_job[producer + 1] - 1) and chance(rng, share):
            gcd = _gcd_of(arrays, job, producer)
            number = last_number_by(arrays, spans.end, producer, gcd, release_of(arrays, schedule, job) - 1) + 1
        move.awaited[links.first_wait[job] + link - links.first_link[task]] = number


@inlined
def wait_for_nothing(links: ReadLinks, move: ScheduleMove, job: int) -> None:
    """Cancel all of a job's waits."""
    for wait in range(links.first_wait[job], links.first_wait[job + 1]):
        move.awaited[wait] = NO_WAIT


@inlined
def unplaced_producer(arrays: ScheduleArrays, links: ReadLinks, move: ScheduleMove, job: int) -> int:
    """Return a job that this one awaits and that still has a turn in the move, or NONE."""
    first_link = links.first_link[arrays.task[job]]
    for wait in range(links.first_wait[job], links.first_wait[job + 1]):
        if move.awaited[wait] != NO_WAIT:
            other = _job_of(arrays, links.producer[first_link + wait - links.first_wait[job]], move.awaited[wait])
            if other != job and is_in_move(move, other) and move.removed[move.position[other]]["turn"] != NEVER:
                return other
    return NONE


@kernel
def begin_waiting(
    arrays: ScheduleArrays, links: ReadLinks, schedule: WorkingSchedule, move: ScheduleMove, job: int
) -> int:
    """Return when the jobs that a wholly removed job awaits have ended, or release it then if it `sets_phase`.

    A wait that would cost the job its deadline is left out.
    """
    first_link = links.first_link[arrays.task[job]]
    ready = -NEVER
    for wait in range(links.first_wait[job], links.first_wait[job + 1]):
        number = move.awaited[wait]
        producer = links.producer[first_link + wait - links.first_wait[job]]
        if number == NO_WAIT or not is_complete(arrays, schedule, _job_of(arrays, producer, number)):
            continue
        laps = number // (arrays.first_job[producer + 1] - arrays.first_job[producer])
        end = end_of_job(arrays, schedule, _job_of(arrays, producer, number)) + laps * _gcd_of(arrays, job, producer)
        if links.sets_phase[job] or end + _least_length(arrays, job) <= due_of(arrays, schedule, job):
            ready = max(ready, end)
    if links.sets_phase[job] and ready > -NEVER:
        _set_group_phase(
            arrays, schedule, job, (ready - arrays.release[job]) % (arrays.latest_phase[arrays.task[job]] + 1)
        )
        return 0
    return max(0, ready)


@inlined
def _least_length(arrays: ScheduleArrays, job: int) -> int:
    """Return a lower bound on the time from a job's start to its end."""
    first = arrays.first_layer[job]
    least = NEVER
    for option in range(arrays.first_option[first], arrays.first_option[first + 1]):
        least = min(least, arrays.duration[option] + arrays.tail[option])
    return least


@kernel
def release_at_start(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> None:
    """Move the free release of a job that was just placed up to its start, so that no wait counts against it."""
    phase = start_of_job(arrays, schedule, job) - arrays.release[job]
    _set_group_phase(arrays, schedule, job, min(phase, arrays.latest_phase[arrays.task[job]]))


@inlined
def _set_group_phase(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, phase: int) -> None:
    """Give a phase to the job and to the followers that share it, none of which may be placed."""
    for other in range(job, arrays.num_jobs):
        if arrays.phase[other] == arrays.phase[job]:
            schedule.phase[other] = phase
