"""When each layer can start in some best schedule. Narrow windows keep distant deadlines out of the MIP's numbers.

An option is one layer on one device that can run it. A period class is one distinct period. A *free* release is one
that the solver may delay, by its *phase*. A wait is *needless* if the layer could as well have started earlier.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints
from layerplan.instances.scheduling.arrays import (
    FIXED,
    PLAIN,
    ScheduleArrays,
    jobs_can_overtake,
    layer_of_edge,
    options_of,
    predecessors_of,
    transfer_delay,
)

LEAST_PHASE_CUT = 100
"""A free release's range is narrowed only if it shrinks by this factor, as the incumbent may then lie outside it."""


@dataclass(frozen=True)
class Windows:
    """When each layer can start, in ticks. Plain lists, which Python reads quicker than arrays."""

    options: list[list[int]]
    """Each layer's viable options. An option is the layer on one device."""
    head: list[int]
    """Each option's first start."""
    latest: list[int]
    """Each option's last start."""
    opens: list[int]
    """Each layer's first start, over all its viable options."""
    closes: list[int]
    """Each layer's last start, likewise."""
    latest_phase: list[int]
    """The most by which the solver need delay each task's release."""


def start_windows(arrays: ScheduleArrays, last_starts: Ints) -> Windows:
    """The windows from `arrays.head` to `last_starts`, less the starts that come after a needless wait."""
    head = arrays.head.tolist()
    latest = last_starts.tolist()
    duration = arrays.duration.tolist()
    period = arrays.period[arrays.period_class].tolist()
    release = arrays.release.tolist()
    longest_transfer = int(arrays.transfer.max() + arrays.transfer_table.max())
    segmented = bool((arrays.role != PLAIN).any())
    occupancy = _occupancy(arrays, segmented)
    longest_wait = [
        _longest_wait(arrays, occupancy, period_class, layers=1) for period_class in range(len(arrays.period))
    ]
    latest_phase = _latest_phases(arrays, occupancy)
    # Where a layer also waits for the job before, a wait is needless only if all layers wait at once.
    overtaking = jobs_can_overtake(arrays).any()
    horizon = max(release) + max(period) + arrays.num_layers * (2 * max(period) + longest_transfer)
    # A job that reads on a chain may wait for fresher data, so none of its waits is needless.
    is_reader = np.isin(arrays.task, arrays.chains.task[arrays.chains.reads == 1]).tolist()
    viable: list[list[int]] = []
    for layer, job in enumerate(arrays.job.tolist()):
        # `ready_by` is the latest that the layer can be ready, but for its predecessors.
        if layer == arrays.first_layer[job]:
            ready_by = release[job] + (0 if arrays.phase[job] == FIXED else latest_phase[arrays.phase[job]])
        for option in options_of(arrays, layer):
            arrivals = [
                latest[source] + duration[source] + int(transfer_delay(arrays, source, option))
                for predecessor in predecessors_of(arrays, layer)
                for source in viable[predecessor]
            ]
            ready = max([ready_by, *arrivals])
            if overtaking:
                latest[option] = min(latest[option], horizon)
            elif not is_reader[job]:
                latest[option] = min(latest[option], ready + longest_wait[arrays.period_class[job]])
        viable.append([option for option in options_of(arrays, layer) if head[option] <= latest[option]])
        if segmented:  # through its segment, a later layer may wait for any layer above
            ready_by = max([ready_by, *(latest[option] + duration[option] + longest_transfer for option in viable[-1])])
    opens = [min((head[option] for option in options), default=0) for options in viable]
    closes = [max((latest[option] for option in options), default=0) for options in viable]
    return Windows(viable, head, latest, opens, closes, latest_phase)


class Occupancy(NamedTuple):
    """The most that the jobs of each period class can occupy of one device."""

    layers: list[int]
    """The number of layers."""
    work: list[int]
    """Their total time, each on its slowest device."""
    longest: list[int]
    """The longest layer, or segment."""


def _occupancy(arrays: ScheduleArrays, segmented: bool) -> Occupancy:
    times = np.maximum.reduceat(arrays.duration, arrays.first_option[:-1]).tolist()
    layers, work, longest = ([0] * len(arrays.period) for _ in range(3))
    for job, period_class in enumerate(arrays.period_class.tolist()):
        own = times[arrays.first_layer[job] : arrays.first_layer[job + 1]]
        layers[period_class] += len(own)
        work[period_class] += sum(own)
        longest[period_class] = max(longest[period_class], sum(own) if segmented else max(own))
    return Occupancy(layers, work, longest)


def _longest_wait(arrays: ScheduleArrays, occupancy: Occupancy, period_class: int, layers: int) -> int:
    """A wait so long that a group of `layers` layers or segments, all of this period, could have started earlier.

    Starting a whole period earlier changes no overlap. A task that runs once an hour beside quick ones needs much less:
    starting one `cycle` of the quick tasks earlier changes no overlap with them, and each layer of the slow tasks
    blocks only a few of those earlier starts.
    """
    gcds = arrays.gcd[period_class].tolist()
    enough: int = gcds[period_class]
    cycle = 1
    slow_layers = sum(occupancy.layers)
    slow_work = sum(occupancy.work)
    # Try each split into quick and slow: the classes before `other` are quick, and `other` and the rest are slow.
    for other in np.argsort(gcds).tolist():
        wait = layers * (slow_layers * occupancy.longest[period_class] + slow_work + (slow_layers + 1) * cycle)
        if wait <= gcds[other]:
            enough = min(enough, wait)
        cycle = math.lcm(cycle, gcds[other])
        slow_layers -= occupancy.layers[other]
        slow_work -= occupancy.work[other]
        if cycle >= enough:
            break
    return enough


def _latest_phases(arrays: ScheduleArrays, occupancy: Occupancy) -> list[int]:
    """How late each task's free release need be. All layers that share the release move with it."""
    latest: list[int] = arrays.latest_phase.tolist()
    phase = arrays.phase[arrays.job]
    if (phase[arrays.predecessor] != phase[layer_of_edge(arrays)]).any():  # a leader has another release
        return latest
    on_chains = arrays.phase[arrays.first_job[arrays.chains.task]]  # where a release is chosen to meet other tasks
    for task in set(phase.tolist()) - {FIXED, *on_chains.tolist()}:
        period_class = int(arrays.period_class[arrays.first_job[task]])
        wait = _longest_wait(arrays, occupancy, period_class, layers=int((phase == task).sum()))
        if wait * LEAST_PHASE_CUT <= latest[task]:
            latest[task] = wait
    return latest
