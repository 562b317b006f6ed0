"""What the search minimises: weighted responses, and a fine for each tick by which a task is late."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.scheduling.draft import Draft, is_whole, release_of
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

MAKESPAN_WEIGHT = 0.1
"""Responses still count a little towards a makespan, or most moves would change nothing."""


class Terms(NamedTuple):
    # By task.
    weight: Floats
    fine: Floats
    """It grows while the task stays late."""
    aim: Ints
    """One time, after which any task is fined. It stays just under the best makespan, if that is the objective."""
    least_fine: float


def new_terms(arrays: ScheduleArrays) -> Terms:
    weight = np.full_like(arrays.weight, MAKESPAN_WEIGHT) if arrays.makespan else arrays.weight
    return Terms(weight, np.zeros_like(weight), ints([NEVER]), 1.0 if arrays.makespan else float(weight.mean() or 1))


@inlined
def due_of(arrays: ScheduleArrays, draft: Draft, task: int) -> int:
    due: int = release_of(arrays, draft, task) + arrays.deadline[task]
    return due


@inlined
def last_chance(arrays: ScheduleArrays, draft: Draft, task: int) -> int:
    """Lateness is a penalty and not a wall, up to this time."""
    time: int = due_of(arrays, draft, task) + arrays.period[arrays.period_class[task]]
    return time


@inlined
def end_of_task(arrays: ScheduleArrays, draft: Draft, task: int) -> int:
    end: int = (
        draft.reach[draft.placed[task] - 1] if is_whole(arrays, draft, task) else last_chance(arrays, draft, task)
    )
    return end


@inlined
def is_late(arrays: ScheduleArrays, draft: Draft, task: int) -> bool:
    return end_of_task(arrays, draft, task) > due_of(arrays, draft, task)


@inlined
def is_fined(arrays: ScheduleArrays, draft: Draft, terms: Terms, task: int) -> bool:
    return bool(end_of_task(arrays, draft, task) > min(terms.aim[0], due_of(arrays, draft, task)))


@inlined
def _cost_of_ending(arrays: ScheduleArrays, draft: Draft, terms: Terms, task: int, end: float) -> float:
    lateness = max(0.0, end - min(terms.aim[0], due_of(arrays, draft, task)))
    return float(terms.weight[task] * (end - release_of(arrays, draft, task)) + terms.fine[task] * lateness)


@inlined
def cost_so_far(arrays: ScheduleArrays, draft: Draft, terms: Terms, task: int) -> float:
    """The least that a task can cost once its other layers are placed."""
    step = draft.placed[task]
    end = release_of(arrays, draft, task) + arrays.shortest[task]
    return _cost_of_ending(
        arrays, draft, terms, task, draft.reach[step - 1] if step > arrays.first_layer[task] else end
    )


@inlined
def final_cost(arrays: ScheduleArrays, draft: Draft, terms: Terms, task: int) -> float:
    """A task that is left unfinished costs more than a late one, and more for each layer that is missing."""
    first, last = arrays.first_layer[task], arrays.first_layer[task + 1]
    missing = arrays.period[arrays.period_class[task]] * (last - draft.placed[task]) / (last - first)
    return _cost_of_ending(arrays, draft, terms, task, end_of_task(arrays, draft, task) + missing)


@inlined
def latest_affordable_end(arrays: ScheduleArrays, draft: Draft, terms: Terms, task: int, allowance: float) -> int:
    weight, release, limit = terms.weight[task], release_of(arrays, draft, task), last_chance(arrays, draft, task)
    unfined = min(terms.aim[0], due_of(arrays, draft, task)) - release
    beyond = allowance - weight * unfined
    response = allowance / weight if beyond < 0 else unfined + beyond / (weight + terms.fine[task])
    return min(limit, release + int(min(response + 1, limit - release + 1e3)))
