"""A schedule without its starts: the devices, the order on each, and the jobs that chains read.

Any starts that keep this order, and the deadlines and limits, are a valid schedule again. So the order can be carried
over to the same workload with longer times.

An order is written as *arcs*, each of which says that one time is at least another plus a lag. The times are numbered:
each layer's start, each task's phase, a time that is always 0, each job's start, each job's end, and then the
*handovers*: the moments at which a device passes from some layers to the next.

A phase is the part of a release that the solver chooses, and a period class is one distinct period.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point
from layerplan.core.vectors import Ints, csr_members, ints
from layerplan.formulations.scheduling.arcs import (
    Arcs,
    arcs_between,
    deadline_arcs,
    joined,
    origins,
    precedence_arcs,
    zero_time,
)
from layerplan.instances.scheduling.arrays import (
    NEVER,
    Placement,
    ScheduleArrays,
    stages_of,
)
from layerplan.instances.scheduling.chain_ages import JobSpans, first_to_read, number_read, pivot_of, spans_of


class DeviceOrder(NamedTuple):
    """Layers that take turns on one device, in a cycle whose length is the gcd of two period classes.

    A *turn* is one layer if all have the same period. Otherwise the layers form two *sides*: those of the first
    class, and those of earlier classes that have this gcd with it. Only the two sides have to avoid each other here, so
    a turn is a run of layers from one side.
    """

    device: int
    period_classes: tuple[int, int]
    layer: Ints
    lap: Ints
    """By layer: how many whole cycles lie before its start."""
    turn: Ints
    """By layer: its turn within the cycle."""


class ChainOrder(NamedTuple):
    """The jobs through which one chain's data passes, by [stage, pivot's job].

    A stage is one task on the chain, and the pivot is the slowest. A task's jobs are numbered without end, from 0.
    """

    pivot: int
    """The stage, counted within the chain, whose jobs are followed."""
    source: Ints
    """Up to the pivot: the job whose data reaches the pivot's job."""
    output: Ints
    """From the pivot on: the first job that uses the pivot's next job."""


class ScheduleOrder(NamedTuple):
    """All that a schedule has decided, apart from its starts."""

    option: Ints
    devices: list[DeviceOrder]
    chains: list[ChainOrder]


class OrderArcs(NamedTuple):
    """The arcs of an order, by the rule that they come from."""

    precedence: Arcs
    devices: list[Arcs]
    """The arcs of each `DeviceOrder`."""
    deadlines: Arcs
    chains: list[Arcs]

    def parts(self) -> list[Arcs]:
        """Every group of arcs, in the order of the fields."""
        return [self.precedence, *self.devices, self.deadlines, *self.chains]


def order_of(arrays: ScheduleArrays, placement: Placement) -> ScheduleOrder:
    """Read the order off a schedule."""
    chains = []
    if arrays.chains.num_chains:
        spans = spans_of(arrays, placement)
        chains = [_chain_order(arrays, spans, chain) for chain in range(arrays.chains.num_chains)]
    return ScheduleOrder(placement.option, list(_device_orders(arrays, placement)), chains)


def _device_orders(arrays: ScheduleArrays, placement: Placement) -> Iterator[DeviceOrder]:
    """Yield, for each device and period class, the order of its layers among themselves and against earlier classes."""
    busy = np.flatnonzero(arrays.duration[placement.option] > 0)
    chosen = arrays.device[placement.option[busy]]
    # One entry for each layer and each device that it keeps busy: `holder` is the layer, and `held` the device.
    holder = np.repeat(busy, np.diff(arrays.first_occupied)[chosen])
    held = arrays.occupied[csr_members(arrays.first_occupied, chosen)]
    for device in np.unique(held).tolist():
        layers = holder[held == device]
        classes = arrays.period_class[arrays.job[layers]]
        for own in np.unique(classes).tolist():
            is_own = classes == own
            yield _taking_turns(arrays, placement, device, (own, own), layers[is_own], None)
            # By layer: the gcd of its period with this class's, or 0 unless its class is an earlier one.
            gcds = np.where(classes < own, arrays.gcd[own, classes], 0)
            for gcd in set(gcds.tolist()) - {0}:
                both = is_own | (gcds == gcd)
                other = int(classes[np.argmax(gcds == gcd)])
                yield _taking_turns(arrays, placement, device, (own, other), layers[both], is_own[both])


def _taking_turns(
    arrays: ScheduleArrays,
    placement: Placement,
    device: int,
    period_classes: tuple[int, int],
    layers: Ints,
    side: np.ndarray | None,
) -> DeviceOrder:
    """Sort the layers within their cycle, and begin a new turn wherever the `side` changes, or at each layer."""
    lap, offset = np.divmod(placement.start[layers], arrays.gcd[period_classes])
    by_offset = np.argsort(offset, kind="stable")
    lap = lap[by_offset]
    turn = np.arange(len(layers))
    if side is not None:
        side = side[by_offset]
        turn = np.concatenate(([0], np.cumsum(side[1:] != side[:-1])))
        if side[0] == side[-1]:  # the last turn goes on into the next cycle, as its first
            wraps = turn == turn[-1]
            lap += wraps
            turn[wraps] = 0
    return DeviceOrder(device, period_classes, layers[by_offset], lap, turn)


@entry_point
def _count_pivot_jobs(arrays: ScheduleArrays, chain: int) -> tuple[int, int]:
    """Return the chain's pivot stage, and how many of its jobs are followed. This lets Python call the kernel."""
    return pivot_of(arrays, chain)


@entry_point
def _follow_chain(arrays: ScheduleArrays, spans: JobSpans, first_stage: int, order: ChainOrder) -> None:
    """Fill in the `source` and `output` of a chain's order, from each of its pivot's jobs."""
    for number in range(order.source.shape[1]):
        order.source[order.pivot, number] = number
        for stage in range(order.pivot, 0, -1):
            order.source[stage - 1, number] = number_read(
                arrays, spans, first_stage + stage, order.source[stage, number]
            )
        order.output[order.pivot, number] = number + 1
        for stage in range(order.pivot + 1, len(order.output)):
            before = order.output[stage - 1, number]
            order.output[stage, number] = first_to_read(arrays, spans, first_stage + stage, before)


def _chain_order(arrays: ScheduleArrays, spans: JobSpans, chain: int) -> ChainOrder:
    """Find the jobs through which a chain's data passes in the schedule that has these `spans`."""
    stages = stages_of(arrays.chains, chain)
    pivot, jobs = _count_pivot_jobs(arrays, chain)
    order = ChainOrder(pivot - stages.start, *np.zeros((2, len(stages), jobs), np.int64))
    _follow_chain(arrays, spans, stages.start, order)
    return order


def arcs_of(arrays: ScheduleArrays, order: ScheduleOrder) -> OrderArcs:
    """Write an order as arcs. The `arrays` may have other times and ticks than those that it was read from."""
    duration = arrays.duration[order.option]
    zero = zero_time(arrays)
    phases = np.arange(arrays.num_layers, zero)
    precedence = [arcs_between(zero, phases), arcs_between(phases, zero, -arrays.latest_phase)]
    precedence.append(precedence_arcs(arrays, order.option))
    if order.chains:
        layers = np.arange(arrays.num_layers)
        precedence.append(arcs_between(_start_time(arrays, arrays.job), layers))
        precedence.append(arcs_between(layers, _end_time(arrays, arrays.job), work=duration))
    devices = []
    first_handover = zero + 1 + 2 * arrays.num_jobs
    for turns in order.devices:
        cycle = arrays.gcd[turns.period_classes]
        # A layer starts after its turn's handover, and ends before the next turn's. The last turn wraps to the first.
        count = int(turns.turn.max()) + 1
        wraps, following = np.divmod(turns.turn + 1, count)
        begins = arcs_between(first_handover + turns.turn, turns.layer, turns.lap * cycle)
        ends = arcs_between(
            turns.layer, first_handover + following, -(turns.lap + wraps) * cycle, duration[turns.layer]
        )
        devices.append(joined([begins, ends]))
        first_handover += count
    chains = [joined(_chain_arcs(arrays, chain, jobs)) for chain, jobs in enumerate(order.chains)]
    return OrderArcs(joined(precedence), devices, deadline_arcs(arrays, order.option), chains)


def _start_time(arrays: ScheduleArrays, job: Ints) -> Ints:
    """The number of the time that stands for each job's start."""
    return zero_time(arrays) + 1 + job


def _end_time(arrays: ScheduleArrays, job: Ints) -> Ints:
    """The number of the time that stands for each job's end."""
    return zero_time(arrays) + 1 + arrays.num_jobs + job


def _chain_arcs(arrays: ScheduleArrays, chain: int, order: ChainOrder) -> Iterator[Arcs]:
    """Yield the arcs that keep each reader behind the job that it reads, and the chain within its limits."""
    chains = arrays.chains
    stages = stages_of(chains, chain)

    def listed_job(stage: int, number: Ints) -> tuple[Ints, Ints]:
        """The job in the arrays that each numbered job repeats, and how much later it does so."""
        task = chains.task[stages[stage]]
        first, end = arrays.first_job[task : task + 2]
        laps, listed = np.divmod(number, end - first)
        return first + listed, laps * arrays.period[arrays.period_class[first]]

    for stage in range(1, len(stages)):
        if chains.reads[stages[stage]]:
            numbers = order.source if stage <= order.pivot else order.output
            producer, producer_shift = listed_job(stage - 1, numbers[stage - 1])
            reader, reader_shift = listed_job(stage, numbers[stage])
            yield arcs_between(_end_time(arrays, producer), _start_time(arrays, reader), producer_shift - reader_shift)
    source, source_shift = listed_job(0, order.source[0])
    released = arrays.release[source] + source_shift
    # The age runs to the last output that still uses the source, and the reaction to the output after it.
    for limit, number in (chains.max_age[chain], order.output[-1] - 1), (chains.max_reaction[chain], order.output[-1]):
        if limit < NEVER:
            output, shift = listed_job(-1, number)
            yield arcs_between(_end_time(arrays, output), origins(arrays)[source], ints(shift - released - limit))
