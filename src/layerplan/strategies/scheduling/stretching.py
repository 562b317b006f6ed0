"""Stretch a schedule: keep its devices and its order, and find the largest factor on all times that they allow.

An order is written as *arcs*, each of which says that one time is at least another plus a lag. The *critical cycle* is
the cycle of arcs that limits the factor. The *stated* times are the workload's own, at factor 1.
"""

from collections import Counter
from decimal import ROUND_DOWN, Context
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core.deadline import Deadline
from layerplan.core.vectors import Ints, csr_offsets
from layerplan.formulations.scheduling.arcs import Arcs, joined, zero_time
from layerplan.formulations.scheduling.cycle_ratio import critical_cycle, earliest_times
from layerplan.formulations.scheduling.schedule_order import OrderArcs, ScheduleOrder, arcs_of, order_of
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.problem import POWER
from layerplan.instances.scheduling.result import LARGEST_MARGIN, MarginLimit

FACTORS = Context(prec=6, rounding=ROUND_DOWN)
"""How a factor is rounded unless it is a simple fraction. More digits need a shorter tick."""
LARGEST_DENOMINATOR = 100_000
"""A factor with at most this denominator is kept exactly."""
MOST_PERIODS = 100
"""The most distinct periods of a workload whose schedules are stretched. Each pair of them costs time."""
MOST_ORDERED_LAYERS = 2_000_000
"""The most layers, counted once for each distinct period. That many take about 0.3 GB."""


class Stretch(NamedTuple):
    """An order, and how far its times can grow."""

    factor: Fraction
    limit: MarginLimit | None
    """What allows no more. It is None for a workload that takes no time."""
    order: ScheduleOrder


def can_be_stretched(compiled: CompiledWorkload) -> bool:
    """Whether the workload has few enough periods, since its order grows with their number times the layers."""
    periods = len(compiled.periods)
    return periods <= MOST_PERIODS and periods * compiled.arrays.num_layers <= MOST_ORDERED_LAYERS


def widest_stretch(
    stated: CompiledWorkload, compiled: CompiledWorkload, placement: Placement, deadline: Deadline
) -> Stretch:
    """Find the largest factor on the `stated` times at which a placement's order gives a valid schedule.

    The placement is for `compiled`, which is the same workload at any factor.
    """
    arrays = compiled.arrays
    order = order_of(arrays, placement)
    arcs = arcs_of(arrays, order)
    most = Fraction(LARGEST_MARGIN)
    limit = None
    # Power is judged at the stated times for any factor over 1. Below 1, it falls in proportion to the factor.
    watts = float(stated.arrays.power[placement.option].sum())
    if watts > max(0.0, stated.arrays.power_limit):
        most = Fraction(max(0.0, stated.arrays.power_limit) / watts)
        limit = MarginLimit("capacity", POWER)
    all_arcs = joined(arcs.parts())
    # Begin with a factor that is surely too large, but near enough for the lags to keep their digits.
    # `share` is the most of its deadline that one layer takes, so that layer alone is late at 2 / `share`.
    share = float((arrays.duration[placement.option] / arrays.deadline[arrays.job].clip(1)).max())
    too_large = most / compiled.stretch
    if share:
        too_large = min(too_large, Fraction(2 / share))
    cycle = critical_cycle(all_arcs, zero_time(arrays), too_large, deadline)
    if len(cycle.arcs):
        limit = _limit_on(compiled, order, arcs, all_arcs, cycle.arcs)
    return Stretch(_plain(cycle.factor * compiled.stretch), limit, order)


def retimed(compiled: CompiledWorkload, order: ScheduleOrder, deadline: Deadline) -> Placement | None:
    """Return the earliest starts that keep an order at this workload's times, or None if there are none."""
    arrays = compiled.arrays
    times = earliest_times(joined(arcs_of(arrays, order).parts()), zero_time(arrays), deadline)
    return None if times is None else Placement(order.option, times[: arrays.num_layers])


def _plain(factor: Fraction) -> Fraction:
    """The factor, or one just below it that has few digits."""
    if factor.denominator <= LARGEST_DENOMINATOR:
        return factor
    return Fraction(FACTORS.divide(factor.numerator, factor.denominator))


def _limit_on(
    compiled: CompiledWorkload, order: ScheduleOrder, arcs: OrderArcs, all_arcs: Arcs, cycle: Ints
) -> MarginLimit:
    """Name what a critical cycle stands for.

    If the cycle follows a chain, the limit is that chain. If it passes a task's deadline, and holds only the work of
    that task and of those that it is `after`, the limit is the task. Otherwise work queues up, and the limit is the
    device on which the cycle spends most time.
    """
    arrays = compiled.arrays
    # For each arc of the cycle, the index of its group: 0 for precedence, then one for each of `order.devices`, then
    # `deadline_group`, then one for each chain.
    groups = np.searchsorted(csr_offsets([len(each.work) for each in arcs.parts()]), cycle, side="right") - 1
    deadline_group = 1 + len(arcs.devices)
    if groups.max() > deadline_group:
        return MarginLimit("chain", compiled.chains[groups.max() - deadline_group - 1].name)
    leaves_a_layer = all_arcs.earlier[cycle] < arrays.num_layers  # the first times are the layers' starts
    layers = all_arcs.earlier[cycle[leaves_a_layer]]
    queued = Counter[int]()
    if deadline_group in groups:
        late = compiled.task(arrays.job[all_arcs.earlier[cycle[np.argmax(groups == deadline_group)]]]).name
        if {compiled.task(job).name for job in np.unique(arrays.job[layers])} <= _with_leaders(compiled, late):
            return MarginLimit("task", late)
    for index, work in zip(groups.tolist(), all_arcs.work[cycle].tolist(), strict=True):
        if 0 < index < deadline_group:
            queued[order.devices[index - 1].device] += work
    if not queued:  # the jobs of one task wait for each other, or those of a leader for their own release
        return MarginLimit("task", compiled.task(arrays.job[layers[0]]).name)
    return MarginLimit("device", compiled.workload.device_names()[queued.most_common(1)[0][0]])


def _with_leaders(compiled: CompiledWorkload, name: str) -> set[str]:
    """The task and all that it is after, directly or through others."""
    names = {name}
    for task, _ in reversed(compiled.tasks):  # followers come first
        if task.name in names:
            names.update(task.after)
    return names
