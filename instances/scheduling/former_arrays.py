"""A former schedule in the array form, counted in a tick that can tell whether its layers still fit.

The *former* schedule is the one that re-planning starts from, and a *slot* is a layer's device and start in it. A
*tick* is the unit in which solvers count time as whole numbers. An *option* is one layer on one device.

The former starts need not be whole ticks of the changed workload, so the tick is made finer until they are, or until
floats have no more digits. In the second case starts and times are all rounded down. Two layers that did not overlap
then still do not, and no rule is off by more than the rounding of a float.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints, ints
from layerplan.instances.scheduling.arrays import (
    FIXED,
    NEVER,
    Placement,
    ScheduleArrays,
    latest_starts,
    layer_of_edge,
    layer_of_option,
)
from layerplan.instances.scheduling.clock import TickScale
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.former import FormerSchedule
from layerplan.instances.scheduling.periods import gcd_of

ANYWHERE = -1
"""The former device of a layer that has no slot to keep."""
MOST_TICKS = 2**48
"""The most ticks up to the horizon. With more, the rounding of a float start would come near to a tick."""
FLOAT_ERROR = 1e-15
"""A few times the relative error of a float."""


class FormerArrays(NamedTuple):
    """The slots that re-planning tries to keep. If a task cannot keep all its slots, they are all left out."""

    precision: int
    """The ticks by which a start may differ and still be the same."""
    device: Ints
    """By layer: the former device, or ANYWHERE."""
    start: Ints
    """By layer: the former start, or 0."""
    phase: Ints
    """By job: the former phase, which is the part of the release that the solver chose."""
    has_slots: Ints
    """By job: 1 if any of its layers has a slot to keep."""


def no_former_schedule() -> FormerArrays:
    """The arrays of a solve that starts from nothing. They are empty."""
    return FormerArrays(0, ints([]), ints([]), ints([]), ints([]))


def compile_former(compiled: CompiledWorkload, former: FormerSchedule) -> tuple[CompiledWorkload, FormerArrays, int]:
    """Return the workload in a tick that suits the former schedule, that schedule, and how many tasks must move."""
    arrays = compiled.arrays
    number = {name: index for index, name in enumerate(compiled.workload.device_names())}
    slots = [
        former.slot(task.name, job, layer.name)
        for (task, _), jobs in zip(compiled.tasks, np.diff(arrays.first_job).tolist(), strict=True)
        for job in range(jobs)
        for layer in task.layers
    ]
    # A device that is gone gets a number that no option has.
    device = ints([number.get(slot.device, len(number)) if slot else ANYWHERE for slot in slots])
    horizon = float(compiled.clock.horizon * compiled.tick)
    times = np.array([slot.start if slot else 0.0 for slot in slots]).clip(-horizon, horizon)
    entries = [former.entries.get(task.name) for task, _ in compiled.tasks]
    releases = np.array([(entry and entry.release) or 0.0 for entry in entries]).clip(0, horizon)

    compiled = _in_fine_ticks(compiled, np.concatenate([times, releases]))
    arrays = compiled.arrays
    start = _in_ticks(times, compiled)
    phases = np.minimum(_in_ticks(releases, compiled), arrays.latest_phase)
    precision = 0 if compiled.clock.exact else math.floor(former.precision / compiled.tick)
    must_move = _must_move(arrays, device, start, precision)
    device[must_move[arrays.task[arrays.job]]] = ANYWHERE
    start[device == ANYWHERE] = 0
    has_slots = ints(np.logical_or.reduceat(device != ANYWHERE, arrays.first_layer[:-1]))
    phase = ints(np.where(arrays.phase == FIXED, 0, phases[arrays.phase]))
    return compiled, FormerArrays(precision, device, start, phase, has_slots), int(must_move.sum())


def placement_of(compiled: CompiledWorkload, fine: CompiledWorkload, placement: Placement) -> Placement:
    """Convert a placement of `compiled` to the ticks of `fine`, which `compile_former` made from it."""
    return Placement(placement.option, _in_ticks(placement.start.astype(float) * float(compiled.tick), fine))


def _in_ticks(times: Floats, compiled: CompiledWorkload) -> Ints:
    """Round times to the nearest tick, which is to shift them all by half a tick and then round down."""
    return ints(np.rint(times / float(compiled.tick)))


def _in_fine_ticks(compiled: CompiledWorkload, times: Floats) -> CompiledWorkload:
    """Compile the workload again if its tick does not divide the `times`, or is finer than floats are.

    The result's `arrays` are the relaxed ones, in which times are rounded down.
    """

    def divides(tick: Fraction) -> bool:
        ticks = times / float(tick)
        return bool((abs(ticks - np.rint(ticks)) <= FLOAT_ERROR * abs(ticks)).all())

    horizon = compiled.clock.horizon * compiled.tick
    exact = compiled.clock.exact and compiled.clock.horizon <= MOST_TICKS
    tick = compiled.tick if exact else gcd_of([*compiled.periods, Fraction(1)])
    if horizon / tick > MOST_TICKS:  # the periods have no common tick that is long enough
        tick = Fraction(1)
    while not (exact and divides(tick)) and 10 * horizon / tick <= MOST_TICKS:
        tick /= 10
    clock = TickScale(tick, exact and divides(tick), math.ceil(horizon / tick))
    if clock != compiled.clock:
        compiled = compile_workload(compiled.workload, compiled.goal, stretch=compiled.stretch, clock=clock)
    return replace(compiled, arrays=compiled.relaxed)


def _must_move(arrays: ScheduleArrays, device: Ints, start: Ints, precision: int) -> np.ndarray:
    """Return, by task, whether its former slots break a rule whatever the other tasks do."""
    layer = layer_of_option(arrays)
    in_window = (arrays.head - precision <= start[layer]) & (start[layer] <= latest_starts(arrays) + precision)
    usable = np.flatnonzero((arrays.device == device[layer]) & in_window)  # the options that match a former slot
    # A device with segments gives a layer two options, and the shorter one serves as a bound.
    duration = np.full(arrays.num_layers, NEVER)
    np.minimum.at(duration, layer[usable], arrays.duration[usable])
    option = np.zeros(arrays.num_layers, np.int64)
    option[layer[usable]] = usable
    breaks_rule = (device != ANYWHERE) & (duration == NEVER)

    # By precedence edge. Only edges within one job are judged, and only if both layers could keep their slots.
    after = layer_of_edge(arrays)
    before = arrays.predecessor
    is_judged = (arrays.job[before] == arrays.job[after]) & (duration[before] < NEVER) & (duration[after] < NEVER)
    before = before[is_judged]
    after = after[is_judged]
    transfer = (
        arrays.transfer[option[after]] + arrays.transfer_table[arrays.transfer_row[option[after]], device[before]]
    )
    arrival = start[before] + duration[before] + transfer * (device[before] != device[after])
    breaks_rule[after[arrival > start[after] + precision]] = True
    return np.bincount(arrays.task[arrays.job[breaks_rule]], minlength=arrays.num_tasks) > 0
