"""One stream of the search: construct a schedule, then rebuild parts of it, at first even for the worse."""

import math
from typing import NamedTuple

import numpy as np

from layerplan.heuristics.chance import Dice, new_dice, uniform
from layerplan.heuristics.scheduling.draft import Draft, copy_lanes, copy_steps, empty_draft
from layerplan.heuristics.scheduling.moves import Mix, choose_move, first_construction
from layerplan.heuristics.scheduling.placing import Paths, new_paths
from layerplan.heuristics.scheduling.rebuilding import Move, final_cost, is_on_time, new_move, put_back
from layerplan.instances.compiled import entry_point, inlined
from layerplan.instances.scheduling.arrays import NEVER, Arrays, Placement
from layerplan.instances.vectors import Floats

MOVES_PER_FINE_REVIEW = 64
FINE_STEP = 1.1
STANDING = np.dtype([("moves", np.int64), ("cost", float), ("late", np.int64), ("best", float), ("least_fine", float)])


class Stream(NamedTuple):
    current: Draft
    trial: Draft
    """Equal to `current` between moves."""
    best: Placement
    fine: Floats
    """By task: the cost of a tick of lateness. It grows while the task stays late."""
    standing: np.ndarray
    """One record: moves since the construction, the current cost and number of late tasks, and the best objective."""
    paths: Paths
    move: Move
    dice: Dice


def new_stream(arrays: Arrays, seed: int, number: int) -> Stream:
    standing = np.zeros(1, STANDING)
    standing["best"], standing["least_fine"] = np.inf, arrays.weight.mean() or 1.0
    best = Placement(*np.zeros((2, len(arrays.task)), np.int64))
    drafts, fine = (empty_draft(arrays), empty_draft(arrays)), np.zeros(len(arrays.due))
    return Stream(*drafts, best, fine, standing, new_paths(arrays), new_move(arrays), new_dice(seed, number))


@entry_point
def anneal(arrays: Arrays, stream: Stream, mix: Mix, disorder: float, temperature: float, moves: int, work: int) -> int:
    """Make up to `moves` moves, stopping once about `work` layers were placed. Returns how many it made."""
    trial, move, standing = stream.trial, stream.move, stream.standing[0]
    made = 0
    while made < moves and work > 0:
        constructing = standing["moves"] == 0
        if constructing:
            first_construction(arrays, trial, stream.paths, move, stream.dice, disorder)
            for task in range(len(arrays.due)):
                stream.fine[task] = 4 * standing["least_fine"]
            count, grain, allowance = len(arrays.due), NEVER, np.inf
        else:
            count, grain = choose_move(arrays, trial, stream.paths, move, stream.dice, mix)
            allowance = -temperature * math.log(1 - uniform(stream.dice))
        for index in range(count):
            allowance += final_cost(arrays, stream.current, stream.fine, move.task[index])
            work -= arrays.first_layer[move.task[index] + 1] - move.cut[index] + 8
        accepted = put_back(arrays, trial, stream.paths, move, count, grain, stream.fine, allowance * (1 + 1e-12))
        source, target = (trial, stream.current) if accepted else (stream.current, trial)
        for index in range(count):
            copy_steps(arrays, source, target, move.task[index], move.cut[index])
            if _is_first_of_its_rhythm(arrays, move, index):
                copy_lanes(arrays, source, target, arrays.rhythm[move.task[index]])
        made += 1
        standing["moves"] += 1
        if standing["moves"] % MOVES_PER_FINE_REVIEW == 0:
            _review_fines(arrays, stream)
        if accepted:
            _take_stock(arrays, stream)
    return made


@inlined
def _is_first_of_its_rhythm(arrays: Arrays, move: Move, index: int) -> bool:
    for earlier in range(index):  # noqa: SIM110 (numba has no generator expressions)
        if arrays.rhythm[move.task[earlier]] == arrays.rhythm[move.task[index]]:
            return False
    return True


@inlined
def _review_fines(arrays: Arrays, stream: Stream) -> None:
    least = stream.standing[0]["least_fine"]
    for task in range(len(arrays.due)):
        if is_on_time(arrays, stream.current, task):
            stream.fine[task] = max(least, stream.fine[task] / FINE_STEP**0.25)
        else:
            stream.fine[task] = min(1e9 * least, stream.fine[task] * FINE_STEP)


@inlined
def _take_stock(arrays: Arrays, stream: Stream) -> None:
    draft, standing = stream.current, stream.standing[0]
    cost, late = 0.0, 0
    for task in range(len(arrays.due)):
        cost += final_cost(arrays, draft, stream.fine, task)
        late += not is_on_time(arrays, draft, task)
    standing["cost"], standing["late"] = cost, late
    if late == 0 and cost < standing["best"]:
        standing["best"] = cost
        for layer in range(len(arrays.task)):
            stream.best.option[layer], stream.best.start[layer] = draft.option[layer], draft.start[layer]
