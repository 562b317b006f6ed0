"""Take the last layers of some tasks off the board and put them back in another way."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined, kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.costs import Terms, cost_so_far, final_cost, last_chance, latest_affordable_end
from layerplan.heuristics.scheduling.draft import Draft, is_whole, take_off
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.placing import (
    NONE,
    Chain,
    Paths,
    continue_segment,
    place_chain,
    segment_to_continue,
)
from layerplan.heuristics.scheduling.segments import recount, segment_start
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import layers_of, predecessors_of

# `cut` is the first step to take off, and `touched` the first that may change. A layer takes its turn at its former
# start plus `lag`: lags far apart rebuild one task after another, and close ones interleave them. With a `model`, the
# task takes the devices of that other job.
# Until its first turn, `expected` of the allowance is set aside for it, so that a hopeless move ends early.
VICTIM = np.dtype(
    [(name, np.int64) for name in ("task", "cut", "touched", "lag", "turn", "not_before", "model")]
    + [("expected", float)]
)


class Move(NamedTuple):
    victim: np.ndarray
    size: Ints
    """One number: how many victims there are."""
    position: Ints
    """By task: where it is among the victims, if it is there."""


def new_move(arrays: ScheduleArrays) -> Move:
    return Move(np.zeros(arrays.num_jobs, VICTIM), np.zeros(1, np.int64), np.zeros(arrays.num_jobs, np.int64))


@inlined
def is_enlisted(move: Move, task: int) -> bool:
    return bool(move.position[task] < move.size[0] and move.victim[move.position[task]]["task"] == task)


@inlined
def enlist(move: Move, task: int, cut: int, lag: int) -> None:
    if not is_enlisted(move, task):
        move.position[task] = move.size[0]
        move.size[0] += 1
        new = move.victim[move.position[task]]
        new["task"], new["cut"], new["lag"], new["not_before"], new["model"] = task, cut, lag, 0, NONE
        new["expected"] = 0.0
    victim = move.victim[move.position[task]]
    victim["cut"] = min(victim["cut"], cut)


@inlined
def take_victims_off(arrays: ScheduleArrays, links: Links, draft: Draft, paths: Paths, move: Move) -> None:
    for index in range(move.size[0]):
        victim = move.victim[index]
        task, cut = victim["task"], victim["cut"]
        above_may_move = links.segmented and cut > arrays.first_layer[task]
        victim["touched"] = segment_start(arrays, draft, cut - 1) if above_may_move else cut
        take_off(arrays, draft, task, cut)
        if links.capped:
            recount(arrays, draft, paths.tally, arrays.task[task])


@kernel
def put_back(
    arrays: ScheduleArrays,
    links: Links,
    draft: Draft,
    paths: Paths,
    move: Move,
    terms: Terms,
    grain: int,
    allowance: float,
) -> bool:
    """Place what the victims lack. Give up as soon as they must cost more than `allowance`.

    A task keeps its turn until it is `grain` ticks ahead of the next. A negative grain places one layer at a time, on
    the device where it ends first.
    """
    for index in range(move.size[0]):
        allowance -= cost_so_far(arrays, draft, terms, move.victim[index]["task"]) + move.victim[index]["expected"]
        _queue(arrays, draft, move, index)
    while allowance >= 0:
        index, rival_turn = _whose_turn(arrays, draft, move)
        victim = move.victim[index]
        if victim["turn"] == NEVER:
            return True
        task = victim["task"]
        if victim["model"] != NONE:
            _imitate(arrays, draft, paths, task, victim["model"])
        last = _chain_end(arrays, links, draft, task, rival_turn + grain - victim["lag"] if grain >= 0 else -NEVER)
        allowance += cost_so_far(arrays, draft, terms, task) + victim["expected"]
        victim["expected"] = 0.0
        limit = latest_affordable_end(arrays, draft, terms, task, allowance)
        chain = Chain(task, last, victim["not_before"], limit, grain >= 0)
        if _unfinished_leader(arrays, draft, task) == NONE and _advance(arrays, links, draft, paths, chain):
            allowance -= cost_so_far(arrays, draft, terms, task)
            _queue(arrays, draft, move, index)
        else:
            allowance -= final_cost(arrays, draft, terms, task)
            victim["turn"] = NEVER
    return False


@inlined
def _advance(arrays: ScheduleArrays, links: Links, draft: Draft, paths: Paths, chain: Chain) -> bool:
    task, before = chain.task, draft.placed[chain.task]
    joining, joins_first = segment_to_continue(arrays, draft, paths, task) if links.segmented else (NONE, False)
    # Under a limit that the allowance set, a chain that is cut short has already failed.
    all_or_none, placed = chain.limit < last_chance(arrays, draft, task), False
    for joins in (joins_first, not joins_first):
        if joins:
            placed = joining != NONE and continue_segment(arrays, links, draft, paths.gaps, chain, joining)
        else:
            placed = place_chain(arrays, links, draft, paths, chain, all_or_none)
        if placed:
            break
    if placed and links.capped and not recount(arrays, draft, paths.tally, arrays.task[task]):
        take_off(arrays, draft, task, before)
        recount(arrays, draft, paths.tally, arrays.task[task])
        return False
    return placed


@inlined
def _queue(arrays: ScheduleArrays, draft: Draft, move: Move, index: int) -> None:
    victim = move.victim[index]
    step = draft.placed[victim["task"]]
    victim["turn"] = (
        NEVER if is_whole(arrays, draft, victim["task"]) else draft.start[draft.order[step]] + victim["lag"]
    )


@inlined
def _unfinished_leader(arrays: ScheduleArrays, draft: Draft, task: int) -> int:
    for before in predecessors_of(arrays, arrays.first_layer[task]):
        leader: int = arrays.job[before]
        if not is_whole(arrays, draft, leader):
            return leader
    return NONE


@inlined
def _whose_turn(arrays: ScheduleArrays, draft: Draft, move: Move) -> tuple[int, int]:
    soonest, turn, rival_turn = 0, move.victim[0]["turn"], NEVER
    for index in range(1, move.size[0]):
        other = move.victim[index]["turn"]
        rival_turn = min(rival_turn, max(other, turn))
        if other < turn:
            soonest, turn = index, other
    while True:  # a follower hands its turn to a leader that still has one
        leader = _unfinished_leader(arrays, draft, move.victim[soonest]["task"])
        if leader == NONE or not is_enlisted(move, leader) or move.victim[move.position[leader]]["turn"] == NEVER:
            return soonest, rival_turn
        soonest, rival_turn = move.position[leader], NEVER


@inlined
def _imitate(arrays: ScheduleArrays, draft: Draft, paths: Paths, task: int, model: int) -> None:
    if draft.placed[task] == arrays.first_layer[task] and is_whole(arrays, draft, model):
        for layer in layers_of(arrays, task):
            paths.pin[layer] = arrays.device[draft.option[layer - arrays.first_layer[task] + arrays.first_layer[model]]]


@inlined
def _chain_end(arrays: ScheduleArrays, links: Links, draft: Draft, task: int, until: int) -> int:
    """The step at which the task's next chain meets a fork, a join, or a layer that used to start after `until`."""
    step: int = draft.placed[task] + 1
    while step < arrays.first_layer[task + 1]:
        layer = draft.order[step]
        if not links.in_line[layer] or draft.order[step - 1] != layer - 1 or draft.start[layer] > until:
            break
        step += 1
    return step
