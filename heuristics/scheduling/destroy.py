"""The destroy operator of the large neighbourhood search: remove parts of some jobs, and perturb how they go back.

It removes a *seed* job from one moment on, and *related* jobs that run at the same time. The repair is deterministic,
so all the randomness of a move is drawn here: the order of the jobs, their devices, and the seed's release.
A *step* is a position in the order in which a job's layers are placed, and a job's *cut* is its first removed step.

The removed jobs go back in the order of their former starts plus their *lags*. A *phase* is the part of a release that
the solver chooses. A *chain* is a path of tasks from a sensor to an output. In *re-planning*, a move may *restore* a
job to where a former schedule had it.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.heuristics.scheduling.chain_costs import ChainLedger
from layerplan.heuristics.scheduling.chain_moves import (
    choose_waits,
    just_in_time,
    put_chains_first,
    seed_on_chain,
    shift_upstream,
)
from layerplan.heuristics.scheduling.costs import CostWeights, end_of_job
from layerplan.heuristics.scheduling.devices import steer_devices
from layerplan.heuristics.scheduling.move import ScheduleMove, add_to_move
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.phases import add_phase_group, choose_phase, set_phase
from layerplan.heuristics.scheduling.placing import NONE, PlacingWorkspace
from layerplan.heuristics.scheduling.readiness import inputs_done
from layerplan.heuristics.scheduling.removal import add_dependants, add_jobs_of_same_task, add_related_job, choose_seed
from layerplan.heuristics.scheduling.repair import ONE_LAYER
from layerplan.heuristics.scheduling.restoring import (
    MovedLedger,
    draw_restoring,
    free_seed,
    is_replanning,
    steer_restoring,
)
from layerplan.heuristics.scheduling.segments import recount, segment_start
from layerplan.heuristics.scheduling.state import WorkingSchedule, remove_steps
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import FIXED, NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import predecessors_of

MOST_JOBS_MOVED = 500
"""A task with more jobs is never removed whole, since a move's time grows with the square of its jobs."""
ALL_JOBS_BOOST = 4
"""The factor on the probability `all_jobs` when devices cap their segments, which a task's jobs must then share."""
FIRST_LAG = -NEVER // 2
"""A lag that makes a job go back before all others."""
LAST_LAG = NEVER // 4
"""A lag that makes a job go back after all others."""


@kernel
def destroy(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    move: ScheduleMove,
    weights: CostWeights,
    chains: ChainLedger,
    moved: MovedLedger,
    rng: Rng,
    parameters: MoveParameters,
) -> int:
    """Select a random move, write it to `move`, and remove its layers from the schedule.

    Returns the repair's quantum: the ticks by which a job may get ahead of the others before it yields its turn.
    """
    # Select the seed. Its removed layers take `span` ticks from `since` on, and a new phase moves them by `shift`.
    has_chains = arrays.chains.num_chains > 0
    seed = seed_on_chain(arrays, chains, rng) if has_chains and chance(rng, parameters.chain_seed) else NONE
    if seed == NONE and is_replanning(moved):
        seed = free_seed(moved, rng)
    if seed == NONE:
        seed = choose_seed(arrays, schedule, weights, rng, parameters)
    cut = arrays.first_layer[seed]
    jobs_of_task = arrays.first_job[arrays.task[seed] + 1] - arrays.first_job[arrays.task[seed]]
    new_phase = arrays.phase[seed] != FIXED and jobs_of_task <= MOST_JOBS_MOVED and chance(rng, parameters.new_phase)
    phase = choose_phase(arrays, schedule, seed, rng) if new_phase else 0
    if new_phase and has_chains and chance(rng, parameters.just_in_time):
        timely_shift = just_in_time(arrays, structure.links, chains.spans, seed, rng)
        if timely_shift != NEVER:
            phase = (schedule.phase[seed] + timely_shift) % (arrays.latest_phase[arrays.phase[seed]] + 1)
    restores_seed = is_replanning(moved) and draw_restoring(moved, seed, rng)
    if restores_seed:
        phase = moved.former.phase[seed]
        new_phase = phase != schedule.phase[seed]
    elif not new_phase and not chance(rng, parameters.remove_whole_seed):
        cut = between(rng, cut, min(schedule.next_step[seed] + 1, arrays.first_layer[seed + 1]))
    shift = phase - schedule.phase[seed] if new_phase else 0
    since = inputs_done(arrays, schedule, schedule.order[cut])
    span = max(0, end_of_job(arrays, schedule, seed) - since)

    # Select the other jobs.
    move.size[0] = 0
    add_to_move(move, seed, cut, 0)
    if new_phase:
        add_phase_group(arrays, move, seed)
    if new_phase and has_chains:
        producer_probability = parameters.each_producer if chance(rng, parameters.with_producers) else 0.0
        shift_upstream(arrays, structure.links, move, shift, rng, producer_probability)
    all_jobs_probability = parameters.all_jobs * (ALL_JOBS_BOOST if structure.capped else 1)
    if 1 < jobs_of_task <= MOST_JOBS_MOVED and chance(rng, all_jobs_probability):
        add_jobs_of_same_task(arrays, move, seed)
    wanted = chance(rng, parameters.first_related)
    while wanted and add_related_job(arrays, schedule, move, since + shift, since + shift + span, rng, parameters):
        wanted = chance(rng, parameters.another_related)
    add_dependants(arrays, structure, chains.spans, move, rng, parameters)

    # Decide how they go back.
    interleave = chance(rng, parameters.interleave)
    keep_probability = parameters.keep_devices_interleaved if interleave else parameters.keep_devices
    steer_devices(arrays, structure, schedule, workspace, move, keep_probability, rng, parameters)
    if interleave:
        quantum = _order_interleaved(move, span, rng, parameters)
    else:
        quantum = _order_one_after_another(arrays, schedule, move, span, rng, parameters)
    if chance(rng, parameters.delay_seed):
        move.removed[0]["not_before"] = schedule.start[schedule.order[cut]] + shift + int(span * uniform(rng) ** 2)
    if has_chains:
        choose_waits(move, rng, parameters)
        if chance(rng, parameters.chains_first):
            put_chains_first(arrays, structure.links, move, LAST_LAG)
    if is_replanning(moved):
        steer_restoring(arrays, workspace, moved, move, restores_seed, LAST_LAG, rng)

    # Remove them, and make the changes that only removed layers allow.
    _remove_jobs(arrays, structure, schedule, workspace, move)
    if new_phase:
        set_phase(arrays, schedule, move, seed, phase)
    if structure.reorderable[seed] and chance(rng, parameters.reorder):
        _bring_layer_forward(arrays, schedule, seed, cut, rng)
    return ONE_LAYER if parameters.layer_by_layer else quantum


@kernel
def _order_interleaved(move: ScheduleMove, span: int, rng: Rng, parameters: MoveParameters) -> int:
    """Keep the layers in the order of their former starts, but shift the seed's. Return a short quantum."""
    # Entry 0 is the seed. A product of two draws makes small values the most likely.
    move.removed[0]["lag"] = int(span * parameters.seed_shift * uniform(rng) * (2 * uniform(rng) - 1))
    return int(span * uniform(rng) ** 2) if chance(rng, parameters.nonzero_quantum) else 0


@kernel
def _order_one_after_another(
    arrays: ScheduleArrays,
    schedule: WorkingSchedule,
    move: ScheduleMove,
    span: int,
    rng: Rng,
    parameters: MoveParameters,
) -> int:
    """Order the jobs by their present ends, with noise. Return an endless quantum."""
    for index in range(move.size[0]):
        entry = move.removed[index]
        time_to_end = end_of_job(arrays, schedule, entry["job"]) - schedule.start[schedule.order[entry["cut"]]]
        noise = int(span * parameters.order_noise * (2 * uniform(rng) - 1))
        entry["lag"] += time_to_end + noise
        if entry["template"] != NONE:  # it copies the devices of a job that must be placed first
            entry["lag"] += LAST_LAG
    if chance(rng, parameters.seed_first):
        move.removed[0]["lag"] = FIRST_LAG
    return NEVER


@kernel
def _remove_jobs(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    move: ScheduleMove,
) -> None:
    """Remove each of the move's jobs from its cut on, and note the first step that the repair may change."""
    for index in range(move.size[0]):
        entry = move.removed[index]
        job = entry["job"]
        cut = entry["cut"]
        segment_may_move = structure.segmented and cut > arrays.first_layer[job]
        entry["first_changed"] = segment_start(arrays, schedule, cut - 1) if segment_may_move else cut
        remove_steps(arrays, schedule, job, cut)
        if structure.capped:
            recount(arrays, schedule, workspace.counts, arrays.task[job])


@kernel
def _bring_layer_forward(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int, cut: int, rng: Rng) -> None:
    """Move one removed layer of a branching network earlier in the order, past layers that it does not wait for."""
    step = between(rng, cut, arrays.first_layer[job + 1])
    layer = schedule.order[step]
    target = between(rng, cut, step + 1)
    while step > target:
        for predecessor in predecessors_of(arrays, layer):
            if predecessor == schedule.order[step - 1]:
                return
        schedule.order[step] = schedule.order[step - 1]
        schedule.order[step - 1] = layer
        step -= 1
