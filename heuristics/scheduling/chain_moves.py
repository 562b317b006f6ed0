"""The part of a move that follows chains: which jobs it takes along, and where each is to aim for.

A *chain* is a path of tasks from a sensor to an output, on which a *reader* uses the latest output of a *producer*. A
job can rarely move alone without making a chain's data older. So a move may also remove its jobs' readers, to follow
those jobs, and a new release may shift the producers by the same amount. `waits.py` carries that out in the repair.

A *stage* is one task at one place on a chain, and the *pivot* is the stage of the slowest task. A job's *number* counts
through its task's repetitions: with 2 jobs in the arrays, number 5 is job 1 in repetition 2. The repair places jobs in
the order of their former starts plus their *lags*.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.heuristics.scheduling.chain_costs import ChainLedger
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move, is_in_move
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.placing import NONE
from layerplan.heuristics.scheduling.structure import ReadLinks
from layerplan.heuristics.scheduling.waits import gcd_with, job_of_number
from layerplan.instances.scheduling.arrays import FIXED, NEVER, ScheduleArrays
from layerplan.instances.scheduling.chain_ages import (
    JobSpans,
    first_to_read,
    last_number_by,
    number_read,
    pivot_of,
    time_of_number,
)
from layerplan.instances.scheduling.windows import stages_of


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
    seed_stage = between(rng, stages.start, stages.stop)
    pivot, _ = pivot_of(arrays, chosen)
    # Earlier stages are traced back from the pivot's job number `worst`. Later stages are traced onwards from number
    # `worst + 1`, whose data replaces that job's. The pivot itself takes either.
    number = ledger.latency[chosen]["worst"] + (seed_stage > pivot or (seed_stage == pivot and chance(rng, 0.5)))
    for stage in range(pivot, seed_stage, -1):
        number = number_read(arrays, ledger.spans, stage, number)
    for stage in range(pivot + 1, seed_stage + 1):
        number = first_to_read(arrays, ledger.spans, stage, number)
    if seed_stage > pivot and chance(rng, 0.5):
        number -= 1  # the last job that still has the old data
    return job_of_number(arrays, chains.task[seed_stage], number)


@kernel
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
    gcd = gcd_with(arrays, job, other)
    # Line up with a random one of the other task's jobs, among those that a new release could reach.
    some_time = own_time + between(rng, 0, arrays.latest_phase[task] + 1)
    number = last_number_by(arrays, times, other, gcd, some_time)
    shift: int = time_of_number(arrays, times, other, gcd, number) - own_time
    if choice < readers and chance(rng, 0.5):  # end a little earlier, since other jobs may delay it there
        shift -= int((spans.end[job] - spans.start[job]) * uniform(rng) ** 2)
    return shift


@kernel
def shift_upstream(
    arrays: ScheduleArrays, links: ReadLinks, move: ScheduleMove, shift: int, rng: Rng, probability: float
) -> None:
    """Shift the move's jobs, and with this `probability` each producer upstream whose release is free to move."""
    index = 0
    while index < move.size[0]:  # the move grows meanwhile
        move.removed[index]["shift"] = shift
        task = arrays.task[move.removed[index]["job"]]
        for producer in links.producer[links.first_link[task] : links.first_link[task + 1]]:
            phase_owner = arrays.phase[arrays.first_job[producer]]  # the task that sets its release
            if phase_owner != FIXED and links.sets_phase[arrays.first_job[phase_owner]] and chance(rng, probability):
                for job in (arrays.first_job[phase_owner], arrays.first_job[producer]):
                    add_to_move(move, job, arrays.first_layer[job], -shift)
        index += 1


@kernel
def add_readers(
    arrays: ScheduleArrays,
    links: ReadLinks,
    spans: JobSpans,
    move: ScheduleMove,
    index: int,
    rng: Rng,
    parameters: MoveParameters,
) -> None:
    """Add, whole and each by chance, the first job of each task that reads the move's job `index`."""
    job = move.removed[index]["job"]
    task = arrays.task[job]
    for reader in links.reader[links.first_reader[task] : links.first_reader[task + 1]]:
        if chance(rng, parameters.each_reader):
            gcd = gcd_with(arrays, job, reader)
            # The first job of the reader that starts at or after this job's end.
            number = last_number_by(arrays, spans.start, reader, gcd, spans.end[job] - 1) + 1
            reading_job = job_of_number(arrays, reader, number)
            repetition_offset = time_of_number(arrays, spans.start, reader, gcd, number) - spans.start[reading_job]
            is_new = not is_in_move(move, reading_job)
            add_to_move(
                move, reading_job, arrays.first_layer[reading_job], move.removed[index]["lag"] + repetition_offset
            )
            if is_new and chance(rng, parameters.follow_producer):
                move.removed[move.position[reading_job]]["follows"] = index


@kernel
def choose_waits(move: ScheduleMove, rng: Rng, parameters: MoveParameters) -> None:
    """Decide how far past its former start each removed reader looks for its producers' ends, if it waits at all."""
    for index in range(move.size[0]):
        entry = move.removed[index]
        entry["waits"] = not chance(rng, parameters.no_wait)
        if chance(rng, parameters.new_wait_of_seed if index == 0 else parameters.new_wait):
            entry["reach"] = 2 * uniform(rng) - 1
        else:
            entry["reach"] = parameters.usual_reach * uniform(rng) ** 2


@kernel
def put_chains_first(arrays: ScheduleArrays, links: ReadLinks, move: ScheduleMove, lag: int) -> None:
    """Add `lag` to the removed jobs that are on no chain, so that they are placed after the jobs on chains."""
    for index in range(move.size[0]):
        if not links.on_chain[arrays.task[move.removed[index]["job"]]]:
            move.removed[index]["lag"] += lag
