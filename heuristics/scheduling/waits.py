"""The part of the repair that makes readers wait for their producers, so that a chain's data is fresh.

A *reader* is a task that uses the latest output of a *producer*, on a chain of tasks from a sensor to an output. The
repair places every job as early as it can, but a reader that starts just before its producer ends gets data that is a
whole period older. So a removed reader has an *aim*: its former start, plus its `shift` and its `reach` in the move. It
waits for each producer's last job that ends by the aim, and starts as early as those jobs allow. If the solver chooses
its release (its *phase*), it is also released just then.

As a reader sees them, a producer's jobs recur every gcd of the two periods. A job's *number* counts through those
repetitions: with 2 jobs in the arrays, number 5 is job 1, moved by 2 times the gcd. An `index` is a position in
`move.removed`.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.chain_costs import enter_job, start_of_job
from layerplan.heuristics.scheduling.costs import due_of
from layerplan.heuristics.scheduling.move import ScheduleMove, is_in_move
from layerplan.heuristics.scheduling.placing import NONE
from layerplan.heuristics.scheduling.state import WorkingSchedule, is_complete
from layerplan.heuristics.scheduling.structure import ReadLinks
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.chain_ages import JobSpans, last_number_by, time_of_number


@kernel
def gcd_with(arrays: ScheduleArrays, job: int, task: int) -> int:
    """Return the time after which a task's jobs recur, as this job sees them."""
    gcd: int = arrays.gcd[arrays.period_class[job], arrays.period_class[arrays.first_job[task]]]
    return gcd


@kernel
def job_of_number(arrays: ScheduleArrays, task: int, number: int) -> int:
    """Return the job in the arrays that stands for a task's job number."""
    job: int = arrays.first_job[task] + number % (arrays.first_job[task + 1] - arrays.first_job[task])
    return job


@kernel
def _shift_of(move: ScheduleMove, index: int) -> int:
    """Return by how much a removed job is meant to move: as far as the job that it follows did, or by its own shift."""
    follows = move.removed[index]["follows"]
    shift: int = move.removed[index]["shift"] if follows == NONE else move.removed[follows]["moved_by"]
    return shift


@kernel
def _awaited_number(arrays: ScheduleArrays, spans: JobSpans, move: ScheduleMove, index: int, producer: int) -> int:
    """Return the number of the producer's last job that ends by a removed reader's aim."""
    job = move.removed[index]["job"]
    gcd = gcd_with(arrays, job, producer)
    between_ends = gcd // (arrays.first_job[producer + 1] - arrays.first_job[producer])
    aim = spans.start[job] + _shift_of(move, index) + int(move.removed[index]["reach"] * between_ends)
    return last_number_by(arrays, spans.end, producer, gcd, aim)


@kernel
def unplaced_producer(arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, move: ScheduleMove, index: int) -> int:
    """Return a job that a removed reader follows or would wait for, and that is still to be placed, or NONE."""
    entry = move.removed[index]
    if entry["follows"] != NONE and move.removed[entry["follows"]]["turn"] != NEVER:
        followed: int = move.removed[entry["follows"]]["job"]
        return followed
    task = arrays.task[entry["job"]]
    # The range is empty for a job that does not wait.
    for link in range(links.first_link[task], links.first_link[task + 1] if entry["waits"] else 0):
        producer = links.producer[link]
        other = job_of_number(arrays, producer, _awaited_number(arrays, spans, move, index, producer))
        if other != entry["job"] and is_in_move(move, other) and move.removed[move.position[other]]["turn"] != NEVER:
            return other
    return NONE


@kernel
def begin_waiting(
    arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, schedule: WorkingSchedule, move: ScheduleMove, index: int
) -> None:
    """Keep a wholly removed job from starting before its awaited jobs end, or release it then if it `sets_phase`.

    If a wait would make the job miss its deadline, it waits for the producer's last job that ends in time.
    """
    entry = move.removed[index]
    job = entry["job"]
    task = arrays.task[job]
    last_start = NEVER if links.sets_phase[job] else due_of(arrays, schedule, job) - _least_length(arrays, job)
    ready = -NEVER  # the latest end among the awaited jobs
    for link in range(links.first_link[task], links.first_link[task + 1] if entry["waits"] else 0):
        producer = links.producer[link]
        gcd = gcd_with(arrays, job, producer)
        number = _awaited_number(arrays, spans, move, index, producer)
        if time_of_number(arrays, spans.end, producer, gcd, number) > last_start:
            number = last_number_by(arrays, spans.end, producer, gcd, last_start)
        if is_complete(arrays, schedule, job_of_number(arrays, producer, number)):
            ready = max(ready, time_of_number(arrays, spans.end, producer, gcd, number))
    if links.sets_phase[job]:
        release = ready if ready > -NEVER else spans.release[job] + _shift_of(move, index)
        _set_group_phase(arrays, schedule, job, (release - arrays.release[job]) % (arrays.latest_phase[task] + 1))
    else:
        entry["not_before"] = max(entry["not_before"], ready)


@kernel
def end_placing(
    arrays: ScheduleArrays, links: ReadLinks, spans: JobSpans, schedule: WorkingSchedule, move: ScheduleMove, index: int
) -> None:
    """Record a newly placed job in `spans`, for its readers. If it `sets_phase`, its release moves up to its start."""
    job = move.removed[index]["job"]
    if links.sets_phase[job]:
        phase = start_of_job(arrays, schedule, job) - arrays.release[job]
        _set_group_phase(arrays, schedule, job, min(phase, arrays.latest_phase[arrays.task[job]]))
    former_end = spans.end[job]
    enter_job(arrays, schedule, spans, job)
    move.removed[index]["moved_by"] = spans.end[job] - former_end


@kernel
def _least_length(arrays: ScheduleArrays, job: int) -> int:
    """Return a lower bound on the time from a job's start to its end."""
    first = arrays.first_layer[job]
    least = NEVER
    for option in range(arrays.first_option[first], arrays.first_option[first + 1]):
        least = min(least, arrays.duration[option] + arrays.tail[option])
    return least


@kernel
def _set_group_phase(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, phase: int) -> None:
    """Give a phase to the job and to the followers that share it, none of which may be placed."""
    for other in range(job, arrays.num_jobs):  # followers are numbered after the job that they run `after`
        if arrays.phase[other] == arrays.phase[job]:
            schedule.phase[other] = phase
