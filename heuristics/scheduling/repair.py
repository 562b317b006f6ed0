"""The repair operator of the large neighbourhood search: place the layers that a move has removed.

The removed jobs take turns. A job's `turn` is the former start of its next layer plus the `lag` that the move gave it,
and the least goes first. In its turn a job places its next chain of layers (layers in a row) as early as the other jobs
allow. The repair stops as soon as a lower bound on the jobs' cost shows that the move would be rejected.

`arrays.chains` holds a different kind of chain: paths of tasks, on which a *reader* uses the latest output of a
*producer*. A *follower* is a job that runs `after` another, its *leader*. A *step* is a position in the order in which
a job's layers are placed.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.costs import (
    CostWeights,
    cost_bound,
    due_of,
    final_cost,
    horizon_of,
    latest_affordable_end,
)
from layerplan.heuristics.scheduling.move import ScheduleMove, is_in_move
from layerplan.heuristics.scheduling.placing import (
    NONE,
    LayerChain,
    PlacingWorkspace,
    continue_segment,
    place_chain,
    segment_to_continue,
)
from layerplan.heuristics.scheduling.segments import recount
from layerplan.heuristics.scheduling.state import WorkingSchedule, is_complete, remove_steps
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.heuristics.scheduling.waits import begin_waiting, end_placing, unplaced_producer
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.chain_ages import JobSpans
from layerplan.instances.scheduling.windows import layers_of, predecessors_of

ONE_LAYER = -1
"""The quantum that places one layer in each turn, on the device where it ends first."""


@kernel
def repair(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    move: ScheduleMove,
    weights: CostWeights,
    spans: JobSpans,
    quantum: int,
    allowance: float,
    punctual: bool,
) -> float:
    """Place the removed layers, and return what is left of `allowance` after the cost of the move's jobs.

    A job keeps its turn until it is `quantum` ticks ahead of the next job, so a quantum of NEVER places whole chains.
    With `punctual`, no layer is placed where its job would be late.
    If the result is negative, the schedule may be half repaired and the caller must restore it.
    """
    # Charge each job its lower bound now. Each of its turns refunds that, and charges the new bound.
    for index in range(move.size[0]):
        entry = move.removed[index]
        allowance -= cost_bound(arrays, schedule, weights, entry["job"]) + entry["reserved"]
        _set_turn(arrays, schedule, move, index)
    while allowance >= 0:
        index, next_turn = _whose_turn(arrays, structure, spans, schedule, move)
        entry = move.removed[index]
        if entry["turn"] == NEVER:
            break
        job = entry["job"]
        if entry["template"] != NONE:
            _pin_like(arrays, schedule, workspace, job, entry["template"])
        until = -NEVER if quantum == ONE_LAYER else next_turn + quantum - entry["lag"]
        last = _chain_end(arrays, structure, schedule, job, until)
        allowance += cost_bound(arrays, schedule, weights, job) + entry["reserved"]
        entry["reserved"] = 0.0
        if arrays.chains.num_chains and schedule.next_step[job] == arrays.first_layer[job]:
            begin_waiting(arrays, structure.links, spans, schedule, move, index)
        limit = latest_affordable_end(arrays, schedule, weights, job, allowance)
        if punctual:
            limit = min(limit, due_of(arrays, schedule, job))
        look_ahead = quantum != ONE_LAYER
        chain = LayerChain(job, last, entry["not_before"], limit, look_ahead)
        is_ready = _incomplete_leader(arrays, schedule, job) == NONE
        if is_ready and _place_next(arrays, structure, schedule, workspace, chain):
            if arrays.chains.num_chains and is_complete(arrays, schedule, job):
                end_placing(arrays, structure.links, spans, schedule, move, index)
            allowance -= cost_bound(arrays, schedule, weights, job)
            _set_turn(arrays, schedule, move, index)
        else:  # the job stays incomplete, and is penalised for it
            allowance -= final_cost(arrays, schedule, weights, job)
            entry["turn"] = NEVER
    return allowance


@kernel
def _place_next(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    chain: LayerChain,
) -> bool:
    """Place the chain or extend the job's last segment, trying first what looks better. Return whether either fits."""
    job = chain.job
    first = schedule.next_step[job]
    joining, joins_first = (
        segment_to_continue(arrays, schedule, workspace, job) if structure.segmented else (NONE, False)
    )
    # A limit before the job's horizon comes from the allowance or the deadline. Placing part of the chain is then
    # of no use, since the rest would still miss the limit.
    all_or_none = chain.limit < horizon_of(arrays, schedule, job)
    placed = False
    for joins in (joins_first, not joins_first):
        if joins:
            placed = joining != NONE and continue_segment(arrays, structure, schedule, workspace.gaps, chain, joining)
        else:
            placed = place_chain(arrays, structure, schedule, workspace, chain, all_or_none)
        if placed:
            break
    if placed and structure.capped and not recount(arrays, schedule, workspace.counts, arrays.task[job]):
        remove_steps(arrays, schedule, job, first)
        recount(arrays, schedule, workspace.counts, arrays.task[job])
        return False
    return placed


@kernel
def _set_turn(arrays: ScheduleArrays, schedule: WorkingSchedule, move: ScheduleMove, index: int) -> None:
    """Set a removed job's turn from the former start of its next layer, or to NEVER if it is complete."""
    entry = move.removed[index]
    if is_complete(arrays, schedule, entry["job"]):
        entry["turn"] = NEVER
    else:
        layer = schedule.order[schedule.next_step[entry["job"]]]
        entry["turn"] = schedule.start[layer] + entry["lag"]


@kernel
def _incomplete_leader(arrays: ScheduleArrays, schedule: WorkingSchedule, job: int) -> int:
    """Return a job that this one runs `after` and that is not completely placed, or NONE."""
    for predecessor in predecessors_of(arrays, arrays.first_layer[job]):
        leader: int = arrays.job[predecessor]
        if not is_complete(arrays, schedule, leader):
            return leader
    return NONE


@kernel
def _whose_turn(
    arrays: ScheduleArrays, structure: WorkloadStructure, spans: JobSpans, schedule: WorkingSchedule, move: ScheduleMove
) -> tuple[int, int]:
    """Return the index in the move of the job to place next, and the turn of the job after it."""
    soonest = 0
    turn = move.removed[0]["turn"]
    next_turn = NEVER
    for index in range(1, move.size[0]):
        other_turn = move.removed[index]["turn"]
        next_turn = min(next_turn, max(other_turn, turn))
        if other_turn < turn:
            soonest = index
            turn = other_turn
    # A follower hands its turn to a leader that still has one, and a reader to a producer. Readers may form a cycle,
    # so their handovers are limited.
    handovers_left = move.size[0] if arrays.chains.num_chains and turn != NEVER else 0
    while True:
        job = move.removed[soonest]["job"]
        other = _incomplete_leader(arrays, schedule, job)
        if other == NONE and handovers_left > 0 and schedule.next_step[job] == arrays.first_layer[job]:
            handovers_left -= 1
            other = unplaced_producer(arrays, structure.links, spans, move, soonest)
        if other == NONE or not is_in_move(move, other) or move.removed[move.position[other]]["turn"] == NEVER:
            return soonest, next_turn
        soonest = move.position[other]
        next_turn = NEVER


@kernel
def _pin_like(
    arrays: ScheduleArrays, schedule: WorkingSchedule, workspace: PlacingWorkspace, job: int, template: int
) -> None:
    """Pin a wholly removed job to the devices of `template`, a job of the same task, if `template` is complete."""
    if schedule.next_step[job] == arrays.first_layer[job] and is_complete(arrays, schedule, template):
        offset = arrays.first_layer[template] - arrays.first_layer[job]
        for layer in layers_of(arrays, job):
            workspace.pin[layer] = arrays.device[schedule.option[layer + offset]]


@kernel
def _chain_end(
    arrays: ScheduleArrays, structure: WorkloadStructure, schedule: WorkingSchedule, job: int, until: int
) -> int:
    """Return the step at which the job's next chain meets a fork, a join, or a layer that started after `until`."""
    step: int = schedule.next_step[job] + 1
    while step < arrays.first_layer[job + 1]:
        layer = schedule.order[step]
        in_chain = structure.continues_chain[layer] != 0 and schedule.order[step - 1] == layer - 1
        if not in_chain or schedule.start[layer] > until:
            break
        step += 1
    return step
