"""Tabu search for the makespan, with moves along one critical path.

A *block* is a run of the path's layers on one device. A move takes a layer from inside a block to either of its ends,
or from an end to the inside (the neighbourhood N7), or to its best place on another device (k-insertion). Each move is
judged by an estimate of the longest path through the layers that it touches. The best is made, even if it is worse, and
then for a while no move may undo it.

A layer's *option* is its device and duration, and its *slot* is its index in `graph.sequence`, which lists each
device's layers in turn. `graph.end` is the longest path up to a layer's end, and `graph.rest` the longest from its
start on. The number of layers, called `outside`, stands for both the graph's source and its sink.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.rng import Rng, between, chance, new_rng
from layerplan.heuristics.scheduling.sequencing.frame import Frame
from layerplan.heuristics.scheduling.sequencing.graph import (
    Sequences,
    inputs_ready,
    may_go_after,
    may_go_before,
    move_layer,
    onward_path,
)
from layerplan.instances.scheduling.arrays import NEVER, Placement, ScheduleArrays
from layerplan.instances.scheduling.windows import options_of, transfer_delay

PAIR_SLOTS = 1 << 13
"""The size of the hash table of forbidden orders. Few are forbidden at a time, so collisions are rare and harmless."""
FARTHEST_SHIFT = 24
"""The most places by which a layer moves within a block, since a move's estimate takes time in proportion."""
CHOICE = np.dtype(
    [
        ("estimate", np.int64),  # of the move, or NEVER while there is none
        ("ties", np.int64),  # how many moves have had that estimate
        ("layer", np.int64),
        ("option", np.int64),
        ("slot", np.int64),
    ]
)
ALLOWED = 0
"""The index in `choices` of the best move that is not tabu, or that beats the best schedule anyway."""
FORBIDDEN = 1
"""The index of a random tabu move, which is made if there is no other."""
PROGRESS = np.dtype([("moves", np.int64), ("shortest", np.int64)])


class TabuParameters(NamedTuple):
    """The *tenures*, which are the numbers of moves for which a change may not be undone, and the cost of work."""

    order_tenure: int = 4
    """The least tenure of a change of order. Up to as much again is added at random."""
    device_tenure: int = 6
    """The same for a change of device."""
    work_weight: float = 0.0
    """The share of the time that a change of device adds to a layer, which is added to the move's estimate.

    Higher keeps layers on their quick devices, which leaves more room for all others.
    """


class TabuState(NamedTuple):
    """What one tabu search remembers, apart from its current schedule."""

    progress: np.ndarray
    """One PROGRESS record: the moves made so far, and the longest path of `best`."""
    best: Placement
    pair_until: Ints
    """By `_pair` of two layers: the move up to which the first may not come before the second again."""
    option_until: Ints
    """By option: the move up to which it may not be taken again."""
    ready: Ints
    """By layer of the block in hand: its `inputs_ready`."""
    onward: Ints
    """By layer of the block in hand: its `onward_path`."""
    choices: np.ndarray
    """Two CHOICE records."""
    rng: Rng


def new_tabu_state(arrays: ScheduleArrays, seed: int, number: int) -> TabuState:
    """Allocate a search's memory. Each `number` gets its own random numbers."""
    option, start, ready, onward = np.zeros((4, arrays.num_layers), np.int64)
    tables = np.zeros(PAIR_SLOTS, np.int64), np.zeros_like(arrays.device)
    choices = np.zeros(2, CHOICE)
    return TabuState(
        np.zeros(1, PROGRESS), Placement(option, start), *tables, ready, onward, choices, new_rng(seed, number)
    )


@entry_point
def tabu_search(
    arrays: ScheduleArrays, frame: Frame, graph: Sequences, state: TabuState, parameters: TabuParameters, moves: int
) -> None:
    """Make this many moves, and keep the best schedule in `state`."""
    progress = state.progress[0]
    for _ in range(moves):
        length = inputs_ready(frame, graph, arrays.num_layers)
        if length < progress["shortest"]:
            progress["shortest"] = length
            for layer in range(arrays.num_layers):
                state.best.option[layer] = graph.option[layer]
                state.best.start[layer] = graph.end[layer] - graph.duration[layer]
        progress["moves"] += 1
        for choice in state.choices:
            choice["estimate"] = NEVER
        _examine_critical_path(arrays, frame, graph, state, parameters, length)
        choice = state.choices[ALLOWED if state.choices[ALLOWED]["estimate"] < NEVER else FORBIDDEN]
        if choice["estimate"] < NEVER:
            _forbid_undoing(graph, state, parameters, choice["layer"], choice["option"], choice["slot"])
            move_layer(arrays, frame, graph, choice["layer"], choice["option"], choice["slot"])


@kernel
def _examine_critical_path(
    arrays: ScheduleArrays, frame: Frame, graph: Sequences, state: TabuState, parameters: TabuParameters, length: int
) -> None:
    """Follow a random critical path back from the sink, and offer every move along it."""
    outside = arrays.num_layers
    layer = _critical_input(frame, graph, outside, length, state.rng)
    last_slot_of_block = graph.slot[layer]
    while layer != outside:
        state.ready[layer] = inputs_ready(frame, graph, layer)
        state.onward[layer] = onward_path(frame, graph, layer)
        for option in options_of(arrays, layer):
            if option != graph.option[layer] and frame.usable[option]:
                _offer_other_device(arrays, frame, graph, state, parameters, layer, option)
        start = graph.end[layer] - graph.duration[layer]
        before = graph.before[layer]
        waits_for_device = before != outside and graph.end[before] == start
        # The block goes on backwards while the device is what delays the layer. A tie with an input is drawn by lot.
        if waits_for_device and (state.ready[layer] < start or chance(state.rng, 0.5)):
            layer = before
        else:
            if graph.slot[layer] < last_slot_of_block:
                _offer_shifts(frame, graph, state, graph.slot[layer], last_slot_of_block)
            layer = _critical_input(frame, graph, layer, start, state.rng)
            last_slot_of_block = graph.slot[layer]


@kernel
def _critical_input(frame: Frame, graph: Sequences, layer: int, start: int, rng: Rng) -> int:
    """Return a random predecessor, or the source, whose output arrives just at the layer's start."""
    chosen = len(graph.order)
    ties = 0
    for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
        if graph.end[frame.tail[edge]] + graph.delay[edge] == start:
            ties += 1
            if ties == 1 or between(rng, 0, ties) == 0:
                chosen = frame.tail[edge]
    return chosen


@kernel
def _offer_shifts(frame: Frame, graph: Sequences, state: TabuState, first: int, last: int) -> None:
    """Offer the moves within the block from the slot `first` to the slot `last`.

    A new first layer cannot help a block that starts at time 0, nor a new last layer one that ends the schedule.
    """
    opener = graph.sequence[first]
    closer = graph.sequence[last]
    front_matters = graph.end[opener] > graph.duration[opener]
    back_matters = graph.rest[closer] > graph.duration[closer]
    if front_matters:
        for slot in range(first + 1, min(last, first + FARTHEST_SHIFT) + 1):
            _offer_shift(frame, graph, state, first, slot)
            if slot > first + 1:
                _offer_shift(frame, graph, state, slot, first)
    if back_matters:
        for slot in range(max(first + front_matters, last - FARTHEST_SHIFT), last):
            _offer_shift(frame, graph, state, slot, last)
            if slot < last - 1:
                _offer_shift(frame, graph, state, last, slot)


@kernel
def _offer_shift(frame: Frame, graph: Sequences, state: TabuState, source: int, target: int) -> None:
    """Offer to move the layer in the slot `source` to the slot `target`, unless that might close a cycle."""
    layer = graph.sequence[source]
    other = graph.sequence[target]
    moves_later = target > source
    if not (may_go_after(frame, graph, layer, other) if moves_later else may_go_before(frame, graph, layer, other)):
        return
    low = min(source, target)
    high = max(source, target)
    end = graph.end[graph.before[graph.sequence[low]]]
    estimate = 0
    is_tabu = False
    for slot in range(low, high + 1):
        # The layer that this slot would hold after the move.
        member = layer if slot == target else graph.sequence[slot + 1 if moves_later else slot - 1]
        end = max(end, state.ready[member]) + graph.duration[member]
        estimate = max(estimate, end + state.onward[member])
        pair = _pair(member, layer) if moves_later else _pair(layer, member)
        is_tabu |= state.pair_until[pair] > state.progress[0]["moves"]
    estimate = max(estimate, end + graph.rest[graph.after[graph.sequence[high]]])
    _offer(state, estimate, is_tabu and estimate >= state.progress[0]["shortest"], layer, graph.option[layer], target)


@kernel
def _offer_other_device(
    arrays: ScheduleArrays,
    frame: Frame,
    graph: Sequences,
    state: TabuState,
    parameters: TabuParameters,
    layer: int,
    option: int,
) -> None:
    """Offer to give the layer this option, at each promising place on its device."""
    outside = arrays.num_layers
    ready, onward = _paths_with_option(arrays, frame, graph, layer, option)
    duration = arrays.duration[option]
    work_cost = int(parameters.work_weight * (duration - graph.duration[layer]))
    if ready + duration + onward + work_cost > state.choices[ALLOWED]["estimate"]:
        return
    is_tabu = state.option_until[option] > state.progress[0]["moves"]
    first = graph.first_slot[arrays.device[option]]
    last = graph.last_slot[arrays.device[option]]
    # Skip, by binary search, the device's layers that end by `ready`, since going before them gains nothing. Then try
    # each slot, and stop at the first whose next layer has a rest of at most `onward`, since no later slot is better.
    slot = first
    high = last
    while slot < high:
        middle = (slot + high) >> 1
        if graph.end[graph.sequence[middle]] <= ready:
            slot = middle + 1
        else:
            high = middle
    while slot <= last:
        before = graph.sequence[slot - 1] if slot > first else outside
        after = graph.sequence[slot] if slot < last else outside
        estimate = max(ready, graph.end[before]) + duration + max(onward, graph.rest[after])
        if (
            estimate + work_cost <= state.choices[ALLOWED]["estimate"]
            and (before == outside or may_go_after(frame, graph, layer, before))
            and (after == outside or may_go_before(frame, graph, layer, after))
        ):
            _offer(state, estimate + work_cost, is_tabu, layer, option, slot)
        slot = last + 1 if graph.rest[after] <= onward else slot + 1


@kernel
def _paths_with_option(
    arrays: ScheduleArrays, frame: Frame, graph: Sequences, layer: int, option: int
) -> tuple[int, int]:
    """Return what `inputs_ready` and `onward_path` would be if the layer had this option."""
    outside = arrays.num_layers
    ready = 0
    for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
        tail = frame.tail[edge]
        delay = graph.delay[edge] if tail == outside else transfer_delay(arrays, graph.option[tail], option)
        ready = max(ready, graph.end[tail] + delay)
    onward = 0
    for index in range(frame.first_out[layer], frame.first_out[layer + 1]):
        edge = frame.out[index]
        head = frame.head[edge]
        delay = graph.delay[edge] if head == outside else transfer_delay(arrays, option, graph.option[head])
        onward = max(onward, delay + graph.rest[head])
    return ready, onward


@kernel
def _offer(state: TabuState, estimate: int, is_tabu: bool, layer: int, option: int, slot: int) -> None:
    """Keep a move if it is the best so far. Among equals, and among all tabu moves, each has the same chance."""
    choice = state.choices[FORBIDDEN if is_tabu else ALLOWED]
    value = 0 if is_tabu else estimate
    if value <= choice["estimate"]:
        choice["ties"] = 1 if value < choice["estimate"] else choice["ties"] + 1
        choice["estimate"] = value
        if choice["ties"] == 1 or between(state.rng, 0, choice["ties"]) == 0:
            choice["layer"] = layer
            choice["option"] = option
            choice["slot"] = slot


@kernel
def _pair(first: int, second: int) -> int:
    """Return the hash of two layers in this order. The multipliers are large odd numbers, which mix the bits."""
    return ((first * 0x9E3779B1 + second * 0x85EBCA6B) >> 11) & (PAIR_SLOTS - 1)


@kernel
def _forbid_undoing(
    graph: Sequences, state: TabuState, parameters: TabuParameters, layer: int, option: int, target: int
) -> None:
    """Forbid going back to the option, or to the orders of pairs of layers, that a move is about to give up."""
    now = state.progress[0]["moves"]
    if option != graph.option[layer]:
        tenure = between(state.rng, parameters.device_tenure, 2 * parameters.device_tenure + 1)
        state.option_until[graph.option[layer]] = now + tenure
        return
    until = now + between(state.rng, parameters.order_tenure, 2 * parameters.order_tenure + 1)
    source = graph.slot[layer]
    for slot in range(source + 1, target + 1):
        state.pair_until[_pair(layer, graph.sequence[slot])] = until
    for slot in range(target, source):
        state.pair_until[_pair(graph.sequence[slot], layer)] = until
