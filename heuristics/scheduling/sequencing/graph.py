"""The disjunctive graph of a schedule: the precedence edges, and an edge from each layer to the next on its device.

A layer's *end* is the longest path from the source through it, and its *rest* is the longest path from its start to the
sink. The longest path of all is the *critical path*. Both are updated in a topological order, which is kept as the
graph changes (as by Pearce and Kelly), so that only the layers on one side of a change are visited.

An edge leads from its *tail* to its *head*. The number of layers, called `outside`, stands for both the source and the
sink. A layer's *option* is its device and duration, and its *slot* is its index in `Sequences.sequence`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Ints, csr_offsets
from layerplan.heuristics.scheduling.sequencing.frame import Frame
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.windows import transfer_delay


class Sequences(NamedTuple):
    """A device for each layer and an order on each device. Arrays by layer have a last entry for source and sink."""

    # By layer.
    option: Ints
    duration: Ints
    before: Ints
    """The previous layer on its device, or the source."""
    after: Ints
    """The next layer on its device, or the sink."""
    slot: Ints
    """Its index in `sequence`."""
    end: Ints
    rest: Ints
    rank: Ints
    """Its index in `order`."""
    is_marked: np.ndarray
    """Used only within `_reorder`, for the layers that have to move."""
    # Others.
    order: Ints
    """The layers in a topological order."""
    delay: Ints
    """By edge: the least time from its tail's end to its head's start."""
    first_slot: Ints
    """By device: where its space in `sequence` begins."""
    last_slot: Ints
    """By device: the index in `sequence` after its last layer."""
    sequence: Ints
    """Each device's layers in turn."""
    scratch: Ints
    """Used only within `_reorder`, to list the marked layers."""


def new_sequences(arrays: ScheduleArrays, frame: Frame) -> Sequences:
    """Allocate the arrays. Fill in `option` and `order`, and then call `build`."""
    option, duration, before, after, slot, end, rest, rank = np.zeros((8, arrays.num_layers + 1), np.int64)
    first_slot = csr_offsets(np.bincount(arrays.device, minlength=arrays.num_devices))
    return Sequences(
        *(option, duration, before, after, slot, end, rest, rank),
        is_marked=np.zeros(arrays.num_layers + 1, np.bool_),
        order=np.arange(arrays.num_layers),
        delay=np.zeros_like(frame.tail),
        first_slot=first_slot,
        last_slot=first_slot[:-1].copy(),
        sequence=np.zeros(first_slot[-1], np.int64),
        scratch=np.zeros(arrays.num_layers, np.int64),
    )


@entry_point
def build(arrays: ScheduleArrays, frame: Frame, graph: Sequences, target: int) -> None:
    """Derive everything from `option` and `order`.

    A job that is due before the `target` makespan gets the difference as a delay to the sink. So a longest path within
    the target also meets every deadline.
    """
    outside = arrays.num_layers
    for device in range(arrays.num_devices):
        graph.last_slot[device] = graph.first_slot[device]
    for rank in range(outside):
        layer = graph.order[rank]
        graph.rank[layer] = rank
        _insert(arrays, graph, layer, graph.last_slot[arrays.device[graph.option[layer]]])
    for edge in range(len(frame.tail)):
        tail = frame.tail[edge]
        head = frame.head[edge]
        if tail == outside:
            graph.delay[edge] = arrays.release[arrays.job[head]]
        elif head == outside:
            graph.delay[edge] = max(0, target - frame.due[arrays.job[tail]])
        else:
            graph.delay[edge] = transfer_delay(arrays, graph.option[tail], graph.option[head])
    _update_paths(frame, graph, 0, outside - 1)


@kernel
def inputs_ready(frame: Frame, graph: Sequences, layer: int) -> int:
    """Return the longest path to a layer's start that ends on a precedence edge. For the sink, it is the longest."""
    ready = 0
    for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
        ready = max(ready, graph.end[frame.tail[edge]] + graph.delay[edge])
    return ready


@kernel
def onward_path(frame: Frame, graph: Sequences, layer: int) -> int:
    """Return the longest path from a layer's end that begins on a precedence edge."""
    onward = 0
    for index in range(frame.first_out[layer], frame.first_out[layer + 1]):
        edge = frame.out[index]
        onward = max(onward, graph.delay[edge] + graph.rest[frame.head[edge]])
    return onward


@kernel
def _may_lead_to(graph: Sequences, layer: int, other: int) -> bool:
    """Return False only if there is surely no path from `layer` to `other`."""
    starts_later = graph.end[layer] <= graph.end[other] - graph.duration[other]
    has_less_to_go = graph.rest[layer] - graph.duration[layer] >= graph.rest[other]
    return bool(layer == other or (starts_later and has_less_to_go and graph.rank[layer] < graph.rank[other]))


@kernel
def may_go_after(frame: Frame, graph: Sequences, layer: int, other: int) -> bool:
    """Return whether `layer` can surely follow `other` on a device, as no successor of `layer` leads to `other`."""
    outside = len(graph.order)
    is_safe = True
    for index in range(frame.first_out[layer], frame.first_out[layer + 1]):
        successor = frame.head[frame.out[index]]
        is_safe &= successor == outside or not _may_lead_to(graph, successor, other)
    return is_safe


@kernel
def may_go_before(frame: Frame, graph: Sequences, layer: int, other: int) -> bool:
    """Return whether `layer` can surely precede `other` on a device, as `other` leads to no predecessor of `layer`."""
    outside = len(graph.order)
    is_safe = True
    for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
        is_safe &= frame.tail[edge] == outside or not _may_lead_to(graph, other, frame.tail[edge])
    return is_safe


@kernel
def move_layer(arrays: ScheduleArrays, frame: Frame, graph: Sequences, layer: int, option: int, slot: int) -> None:
    """Give a layer this option, and put it at this index of `sequence`. The graph must stay acyclic."""
    outside = arrays.num_layers
    former_before = graph.before[layer]
    former_after = graph.after[layer]
    _remove(arrays, graph, layer)
    graph.option[layer] = option
    _insert(arrays, graph, layer, slot)
    for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
        if frame.tail[edge] != outside:
            graph.delay[edge] = transfer_delay(arrays, graph.option[frame.tail[edge]], option)
    for index in range(frame.first_out[layer], frame.first_out[layer + 1]):
        edge = frame.out[index]
        if frame.head[edge] != outside:
            graph.delay[edge] = transfer_delay(arrays, option, graph.option[frame.head[edge]])

    before = graph.before[layer]
    after = graph.after[layer]
    if before != outside and graph.rank[before] > graph.rank[layer]:
        _reorder(frame, graph, before, layer)
    elif after != outside and graph.rank[after] < graph.rank[layer]:
        _reorder(frame, graph, layer, after)
    rank = graph.rank[layer]
    # Ends can change only from the layer or its former next layer on, and rests only up to it or its former previous.
    first = rank if former_after == outside else min(rank, graph.rank[former_after])
    last = rank if former_before == outside else max(rank, graph.rank[former_before])
    _update_paths(frame, graph, first, last)


@kernel
def _remove(arrays: ScheduleArrays, graph: Sequences, layer: int) -> None:
    """Take a layer out of its device's sequence."""
    device = arrays.device[graph.option[layer]]
    graph.last_slot[device] -= 1
    for slot in range(graph.slot[layer], graph.last_slot[device]):
        graph.sequence[slot] = graph.sequence[slot + 1]
        graph.slot[graph.sequence[slot]] = slot
    graph.after[graph.before[layer]] = graph.after[layer]
    graph.before[graph.after[layer]] = graph.before[layer]


@kernel
def _insert(arrays: ScheduleArrays, graph: Sequences, layer: int, slot: int) -> None:
    """Put a layer into the sequence of its option's device."""
    outside = arrays.num_layers
    device = arrays.device[graph.option[layer]]
    for later in range(graph.last_slot[device], slot, -1):
        graph.sequence[later] = graph.sequence[later - 1]
        graph.slot[graph.sequence[later]] = later
    graph.last_slot[device] += 1
    graph.sequence[slot] = layer
    graph.slot[layer] = slot
    graph.duration[layer] = arrays.duration[graph.option[layer]]
    before = graph.sequence[slot - 1] if slot > graph.first_slot[device] else outside
    after = graph.sequence[slot + 1] if slot + 1 < graph.last_slot[device] else outside
    graph.before[layer] = before
    graph.after[layer] = after
    graph.after[before] = layer
    graph.before[after] = layer


@kernel
def _reorder(frame: Frame, graph: Sequences, tail: int, head: int) -> None:
    """Repair the order for a new edge that points backwards, by moving its head and descendants behind its tail."""
    rank = graph.rank[head]
    moved = 0
    for former_rank in range(rank, graph.rank[tail] + 1):
        layer = graph.order[former_rank]
        follows = layer == head or graph.is_marked[graph.before[layer]]
        for edge in range(frame.first_in[layer], frame.first_in[layer + 1]):
            follows |= graph.is_marked[frame.tail[edge]]
        if follows:
            graph.is_marked[layer] = True
            graph.scratch[moved] = layer
            moved += 1
        else:
            graph.order[rank] = layer
            graph.rank[layer] = rank
            rank += 1
    for index in range(moved):
        layer = graph.scratch[index]
        graph.is_marked[layer] = False
        graph.order[rank + index] = layer
        graph.rank[layer] = rank + index


@kernel
def _update_paths(frame: Frame, graph: Sequences, first: int, last: int) -> None:
    """Compute the ends from the rank `first` on, and the rests from the rank `last` back."""
    for rank in range(first, len(graph.order)):
        layer = graph.order[rank]
        start = max(inputs_ready(frame, graph, layer), graph.end[graph.before[layer]])
        graph.end[layer] = start + graph.duration[layer]
    for rank in range(last, -1, -1):
        layer = graph.order[rank]
        onward = max(onward_path(frame, graph, layer), graph.rest[graph.after[layer]])
        graph.rest[layer] = graph.duration[layer] + onward
