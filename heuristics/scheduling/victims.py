"""Which tasks a move rebuilds, and from which step."""

from layerplan.core.jit.decorators import inlined
from layerplan.heuristics.rng import Rng, between, chance
from layerplan.heuristics.scheduling.costs import Terms, end_of_task, is_fined
from layerplan.heuristics.scheduling.draft import Draft, end_of, release_of
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.mix import Mix
from layerplan.heuristics.scheduling.rebuilding import Move, enlist, is_enlisted
from layerplan.instances.scheduling.arrays import ScheduleArrays

LOOKS_FOR_A_FINED_TASK = 64
LOOKS_FOR_A_RIVAL = 8


@inlined
def choose_lead(arrays: ScheduleArrays, draft: Draft, terms: Terms, rng: Rng, mix: Mix) -> int:
    tasks = arrays.num_jobs
    lead = between(rng, 0, tasks)
    if chance(rng, mix.fined_lead):
        for offset in range(min(tasks, LOOKS_FOR_A_FINED_TASK)):
            task = lead + offset if lead + offset < tasks else lead + offset - tasks
            if is_fined(arrays, draft, terms, task):
                return task
    return lead


@inlined
def add_rival(arrays: ScheduleArrays, draft: Draft, move: Move, since: int, until: int, rng: Rng, mix: Mix) -> bool:
    """Look for a task with a job that is under way between `since` and `until`, and cut it where they meet."""
    for _ in range(LOOKS_FOR_A_RIVAL):
        task = _job_near(arrays, draft, between(rng, 0, arrays.num_tasks), since, until, rng)
        if is_enlisted(move, task):
            continue
        circle = arrays.gcd[arrays.period_class[move.victim[0]["task"]], arrays.period_class[task]]
        first_lap = -((until - release_of(arrays, draft, task)) // circle)
        last_lap = (end_of_task(arrays, draft, task) - since) // circle
        if first_lap > last_lap:
            continue
        lap = first_lap if chance(rng, mix.first_meeting) else between(rng, first_lap, last_lap + 1)
        cut, last = arrays.first_layer[task], min(draft.placed[task], arrays.first_layer[task + 1] - 1)
        if not chance(rng, mix.rival_from_the_top):
            while cut < last and end_of(arrays, draft, draft.order[cut]) < since + lap * circle:
                cut += 1
        enlist(move, task, cut, -lap * circle)
        return True
    return False


@inlined
def _job_near(arrays: ScheduleArrays, draft: Draft, source: int, since: int, until: int, rng: Rng) -> int:
    first: int = arrays.first_job[source]
    jobs: int = arrays.first_job[source + 1] - first
    if jobs == 1:
        return first
    period = arrays.period[arrays.period_class[first]] // jobs
    moment = between(rng, since - max(0, arrays.deadline[first] - period), until + 1) - release_of(arrays, draft, first)
    job: int = first + moment // period % jobs
    return job


@inlined
def add_fellow_jobs(arrays: ScheduleArrays, move: Move, lead: int) -> None:
    """Have the lead's other jobs take its devices, which is how they come to share segments."""
    for job in range(arrays.first_job[arrays.task[lead]], arrays.first_job[arrays.task[lead] + 1]):
        if job != lead:
            enlist(move, job, arrays.first_layer[job], 0)
            move.victim[move.position[job]]["model"] = lead


@inlined
def add_followers(arrays: ScheduleArrays, links: Links, move: Move) -> None:
    index = 0
    while index < move.size[0]:
        task, lag = move.victim[index]["task"], move.victim[index]["lag"]
        for follower in links.follower[links.first_follower[task] : links.first_follower[task + 1]]:
            enlist(move, follower, arrays.first_layer[follower], lag)
        index += 1
