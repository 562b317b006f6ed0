"""What follows from each task's shortest response: a bound, and the room that a known schedule leaves."""

import math

import numpy as np

from layerplan.instances.scheduling.arrays import (
    Arrays,
    Placement,
    ends_of,
    responses_of,
)
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.periods import gcd_of


def contention_free_bound(board: Board) -> float:
    """No schedule beats every task having the board to itself."""
    arrays = board.relaxed
    if arrays.makespan:
        return board.value(float((arrays.release + arrays.shortest).max()))
    return board.value(float((arrays.weight * arrays.shortest).sum()))


def rounded_up(board: Board, bound: float) -> float:
    """The least objective that a best schedule can have at or above `bound`. Its starts are whole ticks."""
    arrays = board.arrays
    jobs = np.diff(arrays.first_job).tolist()
    weights = (task.weight / count for (task, _), count in zip(board.sources, jobs, strict=True))
    step = 1.0 if arrays.makespan else float(gcd_of(weights))
    if board.relaxed is not arrays or not step:
        return bound
    steps = (bound * (1 - 1e-12) - board.constant) / float(board.tick) / step
    return max(bound, board.value(math.ceil(steps) * step)) if math.isfinite(steps) else bound


def no_worse_than(board: Board, known: Placement) -> Arrays:
    """Tighten the deadlines: a task that is slower than this would lose more than all others could gain."""
    arrays = board.relaxed
    if arrays.makespan:
        return arrays._replace(due=np.minimum(arrays.due, ends_of(board.arrays, known).max()))
    room = float(arrays.weight @ (responses_of(board.arrays, known) - arrays.shortest)) * (1 + 1e-9)
    delay = np.divide(room, arrays.weight, out=np.full(len(arrays.weight), np.inf), where=arrays.weight > 0)
    deadline = np.minimum(
        arrays.deadline, arrays.shortest + np.ceil(np.minimum(delay, arrays.deadline)).astype(np.int64)
    )
    return arrays._replace(deadline=deadline, due=arrays.due - (arrays.deadline - deadline))
