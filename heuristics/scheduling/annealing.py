"""A stream at work: construct a schedule, then rebuild parts of it, at first even for the worse."""

import math

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.heuristics.rng import uniform
from layerplan.heuristics.scheduling.costs import cost_so_far, end_of_task, final_cost, is_fined, is_late
from layerplan.heuristics.scheduling.draft import copy_steps, put_on, release_of, take_off, toggle_steps
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.mix import Mix
from layerplan.heuristics.scheduling.moves import choose_move, pin_to_home
from layerplan.heuristics.scheduling.rebuilding import enlist, put_back
from layerplan.heuristics.scheduling.segments import recount
from layerplan.heuristics.scheduling.stream import Stream
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

MOVES_PER_FINE_REVIEW = 64
WORK_PER_VICTIM = 8
"""Work is counted in layers taken off the board, and a task costs about this many besides its own."""


@entry_point
def anneal(
    arrays: ScheduleArrays, links: Links, stream: Stream, mix: Mix, temperature: float, moves: int, work: int
) -> int:
    """Finish the construction, and make up to `moves` moves, until about `work` is done. Returns how many it made."""
    draft, move, terms, standing = stream.draft, stream.move, stream.terms, stream.standing[0]
    tasks, made = arrays.num_jobs, 0
    while work > 0 and (made < moves or standing["built"] < tasks):
        constructing, allowance = standing["built"] < tasks, np.inf
        if constructing and standing["warm"]:
            work -= _take_next_as_given(arrays, links, stream)
            continue
        if constructing:
            grain = _construct_next(arrays, links, stream, mix)
        else:
            grain = choose_move(arrays, links, draft, stream.paths, move, terms, stream.rng, mix)
            allowance = -temperature * math.log(1 - uniform(stream.rng))
            made, work = made + 1, work - tasks // 16
            standing["moves"] += 1
        for index in range(move.size[0]):
            task = move.victim[index]["task"]
            former = final_cost(arrays, stream.kept, terms, task)
            allowance += former
            if not constructing and not is_fined(arrays, stream.kept, terms, task):
                move.victim[index]["expected"] = mix.pessimism * max(
                    0.0, former - cost_so_far(arrays, draft, terms, task)
                )
            work -= arrays.first_layer[task + 1] - move.victim[index]["cut"] + WORK_PER_VICTIM
            if links.capped:  # its source's segments are counted again
                first_job, end = arrays.first_job[arrays.task[task]], arrays.first_job[arrays.task[task] + 1]
                work -= (arrays.first_layer[end] - arrays.first_layer[first_job]) // 4
        if put_back(arrays, links, draft, stream.paths, move, terms, grain, allowance * (1 + 1e-12)):
            for index in range(move.size[0]):
                copy_steps(arrays, draft, stream.kept, move.victim[index]["task"], move.victim[index]["touched"])
            if standing["built"] == tasks:
                _take_stock(arrays, stream)
        else:
            _undo(arrays, links, stream)
        if not constructing and standing["moves"] % max(MOVES_PER_FINE_REVIEW, tasks) == 0:
            _review_fines(arrays, stream, 1 + mix.fine_step)
    return made


@inlined
def _construct_next(arrays: ScheduleArrays, links: Links, stream: Stream, mix: Mix) -> int:
    task, move = stream.queue[stream.standing[0]["built"]], stream.move
    stream.standing[0]["built"] += 1
    move.size[0] = 0
    enlist(move, task, arrays.first_layer[task], 0)
    move.victim[0]["touched"] = arrays.first_layer[task]
    if mix.whole_networks:
        pin_to_home(arrays, stream.draft, stream.paths, task)
    elif links.capped:
        move.victim[0]["model"] = arrays.first_job[arrays.task[task]]
    if mix.layer_by_layer and stream.standing[0]["built"] == 1 and stream.standing[0]["best"] < np.inf:
        spare = arrays.deadline[task] - arrays.shortest[task]
        move.victim[0]["not_before"] = release_of(arrays, stream.draft, task) + int(spare * uniform(stream.rng) ** 4)
    return -1 if mix.layer_by_layer else NEVER


@inlined
def _take_next_as_given(arrays: ScheduleArrays, links: Links, stream: Stream) -> int:
    """Place the next task of a warm start, and return the work that this took."""
    standing = stream.standing[0]
    task = stream.queue[standing["built"]]
    first, last = arrays.first_layer[task], arrays.first_layer[task + 1]
    put_on(arrays, stream.draft, task, last)
    copy_steps(arrays, stream.draft, stream.kept, task, first)
    standing["built"] += 1
    if standing["built"] == arrays.num_jobs:
        for source in range(arrays.num_tasks * links.capped):
            recount(arrays, stream.draft, stream.paths.tally, source)
        _take_stock(arrays, stream)
    work: int = last - first + WORK_PER_VICTIM
    return work


@inlined
def _undo(arrays: ScheduleArrays, links: Links, stream: Stream) -> None:
    draft, move = stream.draft, stream.move
    for index in range(move.size[0]):
        take_off(arrays, draft, move.victim[index]["task"], move.victim[index]["touched"])
    for index in range(move.size[0]):
        task, touched = move.victim[index]["task"], move.victim[index]["touched"]
        copy_steps(arrays, stream.kept, draft, task, touched)
        toggle_steps(arrays, draft, task, touched, draft.placed[task])
    for index in range(move.size[0] * links.capped):
        recount(arrays, draft, stream.paths.tally, arrays.task[move.victim[index]["task"]])


@inlined
def _review_fines(arrays: ScheduleArrays, stream: Stream, step: float) -> None:
    terms = stream.terms
    for task in range(arrays.num_jobs):
        fine = terms.fine[task] * (step if is_fined(arrays, stream.draft, terms, task) else step**-0.25)
        terms.fine[task] = min(max(fine, terms.least_fine), 1e9 * terms.least_fine)


@inlined
def _take_stock(arrays: ScheduleArrays, stream: Stream) -> None:
    draft, standing = stream.draft, stream.standing[0]
    cost, responses, makespan, late = 0.0, 0.0, 0, 0
    for task in range(arrays.num_jobs):
        end = end_of_task(arrays, draft, task)
        cost += final_cost(arrays, draft, stream.terms, task)
        responses += arrays.weight[task] * (end - release_of(arrays, draft, task))
        makespan = max(makespan, end)
        late += is_late(arrays, draft, task)
    for device in range(arrays.num_devices):  # taking a job off can leave its fellows with more segments than before
        late += 0 <= arrays.max_segments[device] < stream.paths.tally.by_device[device]
    standing["cost"], standing["late"], standing["objective"] = cost, late, makespan if arrays.makespan else responses
    if late == 0 and standing["objective"] < standing["best"]:
        standing["best"] = standing["objective"]
        for layer in range(arrays.num_layers):
            stream.best.option[layer], stream.best.start[layer] = draft.option[layer], draft.start[layer]
        if arrays.makespan:
            stream.terms.aim[0] = min(stream.terms.aim[0], makespan - 1 - makespan // 200)
