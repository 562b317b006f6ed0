"""The largest factor on the work of difference constraints at which they can all hold, and the times that keep them.

Each constraint is an *arc*: time[later] ≥ time[earlier] + fixed + factor × work.

The constraints hold unless some cycle of arcs has a positive length. Each cycle allows a factor of its fixed time over
its work, so the answer is the minimum cycle ratio. Dinkelbach's method finds it: while Bellman-Ford finds a positive
cycle, lower the factor to that cycle's ratio.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core.deadline import Deadline
from layerplan.core.errors import OutOfTimeError
from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Ints, ints
from layerplan.formulations.scheduling.arcs import Arcs
from layerplan.instances.scheduling.arrays import NEVER

NO_ARC = -1
SETTLED = -1
"""What `_relax` returns when all arcs hold."""
UNFINISHED = -2
"""What `_relax` returns when its passes were too few to tell."""
ARCS_PER_CALL = 2_000_000
"""The arcs that are relaxed between two looks at the clock, in a few milliseconds."""
RESOLUTION = 2.0**46
"""The whole number to which the longest fixed lag is scaled while the factor is sought, so that sums are exact."""


class _Paths(NamedTuple):
    """The longest known path from the time 0 to each other time."""

    time: Ints
    """By time: the length of its path, or -NEVER while it has none."""
    last_arc: Ints
    """By time: the last arc of its path, or NO_ARC."""
    visitor: Ints
    """Working memory: the time from which the search for a cycle first came here."""


class CriticalCycle(NamedTuple):
    """The cycle that limits the factor most."""

    factor: Fraction
    arcs: Ints
    """Its arcs' positions. It is empty if no cycle is below the largest factor of interest."""


@entry_point
def _relax(earlier: Ints, later: Ints, lag: Ints, paths: _Paths, passes: int) -> int:
    """Make passes of Bellman-Ford, and return a time on a positive cycle, or SETTLED, or UNFINISHED."""
    time = paths.time
    for _ in range(passes):
        changed = False
        for arc in range(len(lag)):
            demanded = time[earlier[arc]] + lag[arc]
            if demanded > time[later[arc]] and time[earlier[arc]] > -NEVER:
                time[later[arc]] = min(demanded, NEVER)
                paths.last_arc[later[arc]] = arc
                changed = True
        if not changed:
            return SETTLED
        on_cycle = _time_on_a_cycle(earlier, paths)
        if on_cycle >= 0:
            return on_cycle
    return UNFINISHED


@kernel
def _time_on_a_cycle(earlier: Ints, paths: _Paths) -> int:
    """Return a time from which the paths' last arcs lead back to itself, or -1."""
    for node in range(len(paths.time)):
        paths.visitor[node] = -1
    for first in range(len(paths.time)):
        node = first
        while paths.visitor[node] < 0 and paths.last_arc[node] != NO_ARC:
            paths.visitor[node] = first
            node = earlier[paths.last_arc[node]]
        if paths.visitor[node] == first:
            return node
    return -1


def _longest_paths(arcs: Arcs, lag: Ints, zero: int, deadline: Deadline) -> tuple[Ints, list[int]]:
    """Return the earliest times and no arcs, or else the arcs of a positive cycle."""
    size = int(max(arcs.earlier.max(), arcs.later.max())) + 1
    paths = _Paths(np.full(size, -NEVER), np.full(size, NO_ARC), np.empty(size, np.int64))
    paths.time[zero] = 0
    while (on_cycle := _relax(arcs.earlier, arcs.later, lag, paths, 1 + ARCS_PER_CALL // len(lag))) == UNFINISHED:
        if deadline.interrupted:
            raise OutOfTimeError
    if on_cycle == SETTLED:
        return paths.time, []
    cycle = [paths.last_arc[on_cycle]]
    while arcs.earlier[cycle[-1]] != on_cycle:
        cycle.append(paths.last_arc[arcs.earlier[cycle[-1]]])
    return paths.time, cycle


def earliest_times(arcs: Arcs, zero: int, deadline: Deadline) -> Ints | None:
    """Return the earliest times that keep all arcs, given that the time `zero` is 0, or None if there are none."""
    times, cycle = _longest_paths(arcs, arcs.fixed + arcs.work, zero, deadline)
    return None if cycle else times


def critical_cycle(arcs: Arcs, zero: int, most: Fraction, deadline: Deadline) -> CriticalCycle:
    """Find the largest factor, up to `most`, on all work. It is 0 if the arcs cannot hold even without any work.

    The factor is exact for the cycle that is returned. A cycle that is tighter by mere rounding may be missed.
    """
    longest = max(1, int(np.abs(arcs.fixed).max()))
    scale = RESOLUTION / longest
    best = CriticalCycle(most, ints([]))
    while best.factor > 0:
        # Lags are rounded down, and then shortened by 1 for the error of floats, so that a cycle found is a true one.
        lag = np.floor((arcs.fixed + float(best.factor) * arcs.work) * scale).clip(-NEVER / 4, NEVER / 4) - 1
        _, cycle = _longest_paths(arcs, lag.astype(np.int64), zero, deadline)
        if not cycle:
            break
        work = sum(arcs.work[cycle].tolist())
        available = -sum(arcs.fixed[cycle].tolist())
        factor = Fraction(available, work) if work > 0 and available > 0 else Fraction(0)
        if factor >= best.factor:
            break
        best = CriticalCycle(factor, ints(cycle))
    return best
