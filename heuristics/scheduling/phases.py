"""The part of a move that changes a *phase*: the release time of a task with `release: auto` and of its followers.

A follower is a task that runs `after` another. `schedule.phase[job]` is the delay of a job's release, in ticks, whereas
`arrays.phase[job]` names the task that owns the phase. The *seed* is the job around which the move is chosen.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import Rng, between, uniform
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move
from layerplan.heuristics.scheduling.readiness import inputs_arrive
from layerplan.heuristics.scheduling.segments import segment_start
from layerplan.heuristics.scheduling.state import WorkingSchedule, end_of
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.windows import layers_of

# The cumulative probabilities of the ways to choose a phase. A draw above them all makes one of the job's layers end
# where another layer starts.
ZERO_PHASE = 0.04
"""A draw below this sets the phase to zero."""
LATEST_PHASE = 0.05
"""Any other draw below this takes the latest phase allowed."""
RANDOM_PHASE = 0.15
"""Any other draw below this takes a uniformly random phase."""
SKIP_A_WAIT = 0.45
"""Any other draw below this delays the job's arrival by the time that one of its layers waits."""
START_AT_AN_END = 0.75
"""Any other draw below this makes one of the job's layers start where another layer ends."""


@kernel
def choose_phase(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, rng: Rng) -> int:
    """Draw a new phase for a job. A good phase makes one of its layers touch another, so most draws do that."""
    latest = arrays.latest_phase[arrays.phase[job]]
    draw = uniform(rng)
    first = arrays.first_layer[job]
    # One of the job's placed layers, or its first if none is placed, and any layer at all.
    layer = schedule.order[between(rng, first, max(schedule.next_step[job], first + 1))]
    other_layer = between(rng, 0, arrays.num_layers)
    if draw < ZERO_PHASE:
        return 0
    if draw < LATEST_PHASE:
        return int(latest)
    if draw < RANDOM_PHASE:
        return between(rng, 0, latest + 1)
    if draw < SKIP_A_WAIT:  # arrive later by the time that this layer, or its segment, waits
        opener = segment_start(arrays, schedule, layer)
        shift = schedule.start[opener] - inputs_arrive(arrays, schedule, opener, schedule.option[opener])
    else:
        if draw < START_AT_AN_END:
            shift = end_of(arrays, schedule, other_layer) - schedule.start[layer]
        else:
            shift = schedule.start[other_layer] - end_of(arrays, schedule, layer)
        # The two layers still touch after a shift by any multiple of their periods' gcd.
        gcd = arrays.gcd[arrays.period_class[job], arrays.period_class[arrays.job[other_layer]]]
        shift += gcd * between(rng, 0, (latest + 1) // gcd)
    phase: int = (schedule.phase[job] + shift) % (latest + 1)
    return phase


@kernel
def add_phase_group(arrays: ScheduleArrays, move: ScheduleMove, seed: int) -> None:
    """Add to the move, whole, every job that shares its phase with the job `seed`."""
    for job in range(arrays.num_jobs):
        if arrays.phase[job] == arrays.phase[seed]:
            add_to_move(move, job, arrays.first_layer[job], 0)


@kernel
def set_phase(arrays: ScheduleArrays, schedule: WorkingSchedule, move: ScheduleMove, seed: int, phase: int) -> None:
    """Give the new phase to the jobs that share the seed's, which must have been removed.

    Their former starts shift too, because those decide the order of the repair.
    """
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        if arrays.phase[job] == arrays.phase[seed]:
            for layer in layers_of(arrays, job):
                schedule.start[layer] += phase - schedule.phase[job]
            schedule.phase[job] = phase
