"""The gaps on each device: the times that are free in every period of a job that is about to be placed.

A *period class* is the tasks that have the same period. A busy interval of another class recurs, as this job sees it,
every gcd of the two periods (Korst's condition): with periods 30 and 20, an interval from 2 to 5 also blocks 12 to 15,
22 to 25, and so on.

A *timeline* holds one class's busy intervals on one device, as sorted *edges*: start, end, start, end. Each timeline is
cut into pieces that span at most one gcd, a cursor cycles through each piece, and the gaps are what no cursor covers.
They are found only as far ahead as a query needs, so the hyperperiod is never unrolled.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Ints, csr_offsets
from layerplan.heuristics.scheduling.state import WorkingSchedule, first_edge_after
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

GAPS_PER_DEVICE = 1024
"""The base number of idle gaps that the cache can hold for a device.

Periods such as 33.333 and 100 cut time into very many tiny gaps. A device counts as full once the space for its gaps is
used up, so a larger value finds more placements for such periods, and takes more time and memory.
"""
GAPS_PER_OPTION = 4
"""The further gaps that the cache can hold for a device, for each layer that can run on it."""

NOT_STARTED = -1
"""The `cursors_end` of a device that no query has asked about yet."""
CURSOR = np.dtype(
    [
        ("start", np.int64),  # of the busy interval that the cursor is on, with `shift` added
        ("end", np.int64),  # of that interval, likewise
        ("edge", np.int64),  # the index of that interval's start in the schedule's edges
        ("first", np.int64),  # the index of the piece's first edge
        ("last", np.int64),  # the index after the piece's last edge
        ("shift", np.int64),  # a multiple of `gcd`, which says which repetition of the piece this is
        ("gcd", np.int64),  # the time after which the piece repeats
    ]
)
SCAN = np.dtype(
    [
        ("cursors_end", np.int64),  # the index after the device's last cursor, or NOT_STARTED
        ("gaps_end", np.int64),  # the index after the last gap found
        ("recent_gap", np.int64),  # where the next query begins to look
        ("frontier", np.int64),  # the time up to which all gaps are known
    ]
)


class GapCache(NamedTuple):
    """The gaps found so far for one period class. They are valid until the schedule changes."""

    scan: np.ndarray
    """By device: a SCAN record of how far its gaps have been found."""
    first_conflict: Ints
    """By device: where its entries in `conflict` begin."""
    conflict: Ints
    """For each device in turn, the devices whose busy time it must avoid, including itself."""
    first_cursor: Ints
    """By device: where its space in `cursor` begins."""
    cursor: np.ndarray
    """The CURSOR records of all devices."""
    first_gap: Ints
    """By device: where its space in `start` and `end` begins."""
    start: Ints
    """By gap: the time at which it begins."""
    end: Ints
    """By gap: the time at which the device is busy again."""


def new_gaps(arrays: ScheduleArrays, structure: WorkloadStructure) -> GapCache:
    """Allocate a cache. Call `forget_gaps` before the first query."""
    # An option is one layer on one device. A device needs at most one cursor for each layer that can run on it, or on a
    # device in conflict with it.
    own_options = np.bincount(arrays.device, minlength=arrays.num_devices)
    in_conflict = np.add.reduceat(own_options[structure.conflict], structure.first_conflict[:-1])
    most_cursors = np.maximum(own_options, np.minimum(in_conflict, arrays.num_layers)) * (own_options > 0)
    first_cursor = csr_offsets(most_cursors)
    first_gap = csr_offsets(GAPS_PER_DEVICE * (most_cursors > 0) + GAPS_PER_OPTION * most_cursors)
    start, end = np.empty((2, first_gap[-1]), np.int64)
    scan = np.zeros(arrays.num_devices, SCAN)
    cursors = np.empty(first_cursor[-1], CURSOR)
    return GapCache(scan, structure.first_conflict, structure.conflict, first_cursor, cursors, first_gap, start, end)


@kernel
def forget_gaps(gaps: GapCache, origin: int) -> None:
    """Empty the cache after the schedule has changed. No later query may be about a time before `origin`."""
    for device in range(len(gaps.scan)):
        scan = gaps.scan[device]
        scan["cursors_end"] = NOT_STARTED
        scan["frontier"] = origin


@kernel
def earliest_start(
    arrays: ScheduleArrays,
    schedule: WorkingSchedule,
    gaps: GapCache,
    period_class: int,
    device: int,
    duration: int,
    ready: int,
    latest: int,
) -> int:
    """Return the first start from `ready` to `latest` at which the device is free for `duration`, or NEVER."""
    if ready > latest or duration > arrays.period[period_class]:
        return NEVER
    if duration == 0:
        return ready
    scan = gaps.scan[device]
    if scan["cursors_end"] == NOT_STARTED:
        _start_scan(arrays, schedule, gaps, period_class, device)
    latest = min(latest, ready + arrays.period[period_class])  # the gaps repeat after that
    gap = scan["recent_gap"]
    while gap > gaps.first_gap[device] and gaps.end[gap - 1] > ready:
        gap -= 1
    while gap < scan["gaps_end"] or _find_next_gap(schedule.edges, gaps, device, latest):
        start: int = max(gaps.start[gap], ready)
        if start > latest:
            break
        if start + duration <= gaps.end[gap]:
            return start
        if gaps.end[gap] <= ready:
            scan["recent_gap"] = gap
        gap += 1
    return NEVER


@kernel
def _start_scan(
    arrays: ScheduleArrays, schedule: WorkingSchedule, gaps: GapCache, period_class: int, device: int
) -> None:
    """Put cursors on the timelines of the device and of all that conflict with it."""
    scan = gaps.scan[device]
    scan["gaps_end"] = scan["recent_gap"] = gaps.first_gap[device]
    scan["cursors_end"] = gaps.first_cursor[device]
    for index in range(gaps.first_conflict[device], gaps.first_conflict[device + 1]):
        for other_class in range(len(arrays.period)):
            timeline = other_class * arrays.num_devices + gaps.conflict[index]
            _add_cursors(schedule, gaps, device, timeline, arrays.gcd[period_class, other_class])
            if scan["frontier"] == NEVER:
                return


@kernel
def _add_cursors(schedule: WorkingSchedule, gaps: GapCache, device: int, timeline: int, gcd: int) -> None:
    """Cut a timeline into pieces that span at most `gcd`, and put a cursor on each at the device's frontier."""
    scan = gaps.scan[device]
    edges = schedule.edges
    first = schedule.timeline_first[timeline]
    timeline_end = schedule.timeline_end[timeline]
    while first < timeline_end:
        if edges[first + 1] - edges[first] >= gcd:  # this interval's repetitions leave no gap at all
            scan["frontier"] = NEVER
            return
        last = timeline_end
        if edges[last - 1] - edges[first] > gcd:
            # Intervals start at even indices, so `& ~1` goes back to the start of one.
            last = first_edge_after(edges, first, last, edges[first] + gcd) & ~1
        # Take the first repetition of this piece that ends after the frontier.
        shift = ((scan["frontier"] - edges[last - 1]) // gcd + 1) * gcd
        edge = first_edge_after(edges, first, last, scan["frontier"] - shift) & ~1
        cursor = gaps.cursor[scan["cursors_end"]]
        cursor["first"] = first
        cursor["last"] = last
        cursor["gcd"] = gcd
        cursor["edge"] = edge
        cursor["shift"] = shift
        cursor["start"] = edges[edge] + shift
        cursor["end"] = edges[edge + 1] + shift
        scan["cursors_end"] += 1
        first = last


@kernel
def _find_next_gap(edges: Ints, gaps: GapCache, device: int, latest: int) -> bool:
    """Append the device's next gap to the cache, and return whether there is one that begins by `latest`."""
    scan = gaps.scan[device]
    time = scan["frontier"]
    space_left = gaps.first_gap[device + 1] - scan["gaps_end"]
    # Each pass moves `time` past the intervals that cover it, until a pass leaves it where it is.
    for _ in range(space_left):
        if time > latest:
            break
        candidate = time
        gap_end = NEVER
        for index in range(gaps.first_cursor[device], scan["cursors_end"]):
            cursor = gaps.cursor[index]
            if time - cursor["end"] > cursor["gcd"]:  # skip whole repetitions
                cursor["shift"] += (time - cursor["end"]) // cursor["gcd"] * cursor["gcd"]
            while cursor["end"] <= time:
                edge = cursor["edge"] + 2
                if edge == cursor["last"]:
                    edge = cursor["first"]
                    cursor["shift"] += cursor["gcd"]
                cursor["edge"] = edge
                cursor["start"] = edges[edge] + cursor["shift"]
                cursor["end"] = edges[edge + 1] + cursor["shift"]
            if cursor["start"] <= time:
                time = cursor["end"]
            else:
                gap_end = min(gap_end, cursor["start"])
        if time == candidate:  # no cursor covers it
            gaps.start[scan["gaps_end"]] = time
            gaps.end[scan["gaps_end"]] = gap_end
            scan["gaps_end"] += 1
            scan["frontier"] = gap_end
            return True
    scan["frontier"] = time
    return False
