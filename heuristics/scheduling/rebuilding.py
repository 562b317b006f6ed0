"""Take the last layers of some tasks off the board and put them back in another way."""

from typing import NamedTuple

import numpy as np

from layerplan.heuristics.scheduling.draft import Draft, toggle_steps
from layerplan.heuristics.scheduling.placing import Paths, place_chain
from layerplan.instances.compiled import inlined, kernel
from layerplan.instances.scheduling.arrays import NEVER, Arrays
from layerplan.instances.vectors import Floats, Ints, ints


class Move(NamedTuple):
    """The tasks to rebuild. A layer takes its turn at its former start plus its task's `lag`.

    Lags that are far apart rebuild one task after another; lags that are close interleave them.
    """

    task: Ints
    cut: Ints
    """The first step to take off."""
    lag: Ints
    turn: Ints
    fan_out: Ints
    """By layer: how many layers wait for it."""


def new_move(arrays: Arrays) -> Move:
    task, cut, lag, turn = np.zeros((4, len(arrays.due)), np.int64)
    return Move(task, cut, lag, turn, ints(np.bincount(arrays.predecessor, minlength=len(arrays.task))))


@inlined
def last_chance(arrays: Arrays, task: int) -> int:
    """Lateness is a penalty and not a wall, up to this time."""
    time: int = arrays.due[task] + arrays.period[arrays.rhythm[task]]
    return time


@inlined
def cost_so_far(arrays: Arrays, draft: Draft, fine: Floats, task: int) -> float:
    """The least that a task can cost once its other layers are placed: weighted response, and a fine per tick late."""
    step = draft.placed[task]
    end = draft.reach[step - 1] if step > arrays.first_layer[task] else arrays.release[task]
    return float(arrays.weight[task] * (end - arrays.release[task]) + fine[task] * max(0, end - arrays.due[task]))


@inlined
def final_cost(arrays: Arrays, draft: Draft, fine: Floats, task: int) -> float:
    """A task that is left unfinished costs more than a late one, and more for each layer that is missing."""
    first, last = arrays.first_layer[task], arrays.first_layer[task + 1]
    if draft.placed[task] == last:
        return cost_so_far(arrays, draft, fine, task)
    lateness = arrays.period[arrays.rhythm[task]] * (1 + (last - draft.placed[task]) / (last - first))
    return float(arrays.weight[task] * (last_chance(arrays, task) - arrays.release[task]) + fine[task] * lateness)


@inlined
def is_on_time(arrays: Arrays, draft: Draft, task: int) -> bool:
    last = arrays.first_layer[task + 1]
    return bool(draft.placed[task] == last and draft.reach[last - 1] <= arrays.due[task])


@inlined
def take_off(arrays: Arrays, draft: Draft, task: int, cut: int) -> None:
    toggle_steps(arrays, draft, task, cut, draft.placed[task])
    draft.placed[task] = cut


@kernel
def put_back(
    arrays: Arrays, draft: Draft, paths: Paths, move: Move, count: int, grain: int, fine: Floats, allowance: float
) -> bool:
    """Place what the first `count` tasks of `move` lack. Give up as soon as they must cost more than `allowance`.

    A task keeps its turn until it is `grain` ticks ahead of the next.
    """
    for index in range(count):
        allowance -= cost_so_far(arrays, draft, fine, move.task[index])
        _queue(arrays, draft, move, index)
    while allowance >= 0:
        index, rival_turn = _whose_turn(move, count)
        if move.turn[index] == NEVER:
            return True
        task = move.task[index]
        last = _chain_end(arrays, draft, move, task, rival_turn + grain - move.lag[index])
        allowance += cost_so_far(arrays, draft, fine, task)
        limit = _latest_affordable_end(arrays, fine, task, allowance)
        if place_chain(arrays, draft, paths, task, last, limit, limit < last_chance(arrays, task)):
            allowance -= cost_so_far(arrays, draft, fine, task)
            _queue(arrays, draft, move, index)
        else:
            allowance -= final_cost(arrays, draft, fine, task)
            move.turn[index] = NEVER
    return False


@inlined
def _queue(arrays: Arrays, draft: Draft, move: Move, index: int) -> None:
    task = move.task[index]
    done = draft.placed[task] == arrays.first_layer[task + 1]
    move.turn[index] = NEVER if done else draft.start[draft.order[draft.placed[task]]] + move.lag[index]


@inlined
def _whose_turn(move: Move, count: int) -> tuple[int, int]:
    soonest, rival_turn = 0, NEVER
    for index in range(1, count):
        rival_turn = min(rival_turn, max(move.turn[index], move.turn[soonest]))
        if move.turn[index] < move.turn[soonest]:
            soonest = index
    return soonest, rival_turn


@inlined
def _chain_end(arrays: Arrays, draft: Draft, move: Move, task: int, until: int) -> int:
    """The step at which the task's next chain meets a fork, a join, or a layer that used to start after `until`."""
    step: int = draft.placed[task] + 1
    while step < arrays.first_layer[task + 1]:
        before, layer = draft.order[step - 1], draft.order[step]
        edge = arrays.first_predecessor[layer]
        follows = arrays.first_predecessor[layer + 1] == edge + 1 and arrays.predecessor[edge] == before
        if not follows or move.fan_out[before] > 1 or draft.start[layer] > until:
            break
        step += 1
    return step


@inlined
def _latest_affordable_end(arrays: Arrays, fine: Floats, task: int, allowance: float) -> int:
    weight, release = arrays.weight[task], arrays.release[task]
    deadline = arrays.due[task] - release
    beyond = allowance - weight * deadline
    response = allowance / weight if beyond < 0 else deadline + beyond / (weight + fine[task])
    end: int = release + int(min(response + 1, last_chance(arrays, task) - release + 1.0))
    return min(end, last_chance(arrays, task))
