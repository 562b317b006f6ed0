"""The free time on each device, as a task of one period sees it.

By Korst's condition, a busy stretch of another rhythm recurs for us every gcd of the two periods. So each lane is cut
into pieces that span at most one gcd, a cursor runs round each piece, and the gaps are what no cursor covers. Gaps are
found only as far ahead as someone asks, and the hyperperiod is never unrolled.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Ints, firsts
from layerplan.heuristics.scheduling.draft import Draft, first_edge_after
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays

# Periods such as 33.333 and 100 cut time into slivers without end. Past this many, a device counts as full.
SPARE_GAPS = 1024
GAPS_PER_OPTION = 4
UNOPENED = -1

CURSOR = np.dtype([(name, np.int64) for name in ("start", "end", "edge", "first", "last", "shift", "circle")])
OUTLOOK = np.dtype([(name, np.int64) for name in ("cursors_end", "gaps_end", "recent_gap", "frontier")])


class Gaps(NamedTuple):
    outlook: np.ndarray
    """By device: where its cursors and its gaps end, the gap last used, and the time up to which gaps are known."""
    first_cursor: Ints
    cursor: np.ndarray
    """The busy stretch that a cursor is on, and the piece of a lane that it runs round."""
    first_gap: Ints
    start: Ints
    end: Ints


def new_gaps(arrays: ScheduleArrays) -> Gaps:
    options = np.bincount(arrays.device, minlength=arrays.num_devices)
    first_cursor, first_gap = firsts(options), firsts(SPARE_GAPS * (options > 0) + GAPS_PER_OPTION * options)
    start, end = np.empty((2, first_gap[-1]), np.int64)
    return Gaps(
        np.zeros(arrays.num_devices, OUTLOOK), first_cursor, np.empty(first_cursor[-1], CURSOR), first_gap, start, end
    )


@inlined
def forget_gaps(gaps: Gaps, origin: int) -> None:
    """Start afresh after the draft has changed. No later question may be about a time before `origin`."""
    for device in range(len(gaps.outlook)):
        outlook = gaps.outlook[device]
        outlook["cursors_end"], outlook["frontier"] = UNOPENED, origin


@inlined
def earliest_start(
    arrays: ScheduleArrays,
    draft: Draft,
    gaps: Gaps,
    period_class: int,
    device: int,
    duration: int,
    ready: int,
    latest: int,
) -> int:
    """The first time from `ready` to `latest` from which the device is free in every job, or NEVER."""
    if ready > latest or duration > arrays.period[period_class]:
        return NEVER
    if duration == 0:
        return ready
    outlook = gaps.outlook[device]
    if outlook["cursors_end"] == UNOPENED:
        _open(arrays, draft, gaps, period_class, device)
    latest = min(latest, ready + arrays.period[period_class])  # the gaps repeat after that
    gap = outlook["recent_gap"]
    while gap > gaps.first_gap[device] and gaps.end[gap - 1] > ready:
        gap -= 1
    while gap < outlook["gaps_end"] or _find_next_gap(draft.edges, gaps, device, latest):
        start: int = max(gaps.start[gap], ready)
        if start > latest:
            break
        if start + duration <= gaps.end[gap]:
            return start
        if gaps.end[gap] <= ready:
            outlook["recent_gap"] = gap
        gap += 1
    return NEVER


@inlined
def _open(arrays: ScheduleArrays, draft: Draft, gaps: Gaps, period_class: int, device: int) -> None:
    outlook, edges = gaps.outlook[device], draft.edges
    outlook["gaps_end"] = outlook["recent_gap"] = gaps.first_gap[device]
    outlook["cursors_end"] = gaps.first_cursor[device]
    for other in range(len(arrays.period)):
        lane, circle = other * arrays.num_devices + device, arrays.gcd[period_class, other]
        first, lane_end = draft.lane_first[lane], draft.lane_end[lane]
        while first < lane_end:
            if edges[first + 1] - edges[first] >= circle:
                outlook["frontier"] = NEVER
                return
            last = lane_end
            if edges[last - 1] - edges[first] > circle:
                last = first_edge_after(edges, first, last, edges[first] + circle) & ~1
            # Take the first lap on which this piece ends after the frontier.
            shift = ((outlook["frontier"] - edges[last - 1]) // circle + 1) * circle
            edge = first_edge_after(edges, first, last, outlook["frontier"] - shift) & ~1
            cursor = gaps.cursor[outlook["cursors_end"]]
            cursor["first"], cursor["last"], cursor["circle"] = first, last, circle
            cursor["edge"], cursor["shift"] = edge, shift
            cursor["start"], cursor["end"] = edges[edge] + shift, edges[edge + 1] + shift
            outlook["cursors_end"] += 1
            first = last


@inlined
def _find_next_gap(edges: Ints, gaps: Gaps, device: int, latest: int) -> bool:
    outlook = gaps.outlook[device]
    time, room = outlook["frontier"], gaps.first_gap[device + 1] - outlook["gaps_end"]
    for _ in range(room):
        if time > latest:
            break
        began, end = time, NEVER
        for index in range(gaps.first_cursor[device], outlook["cursors_end"]):
            cursor = gaps.cursor[index]
            if time - cursor["end"] > cursor["circle"]:
                cursor["shift"] += (time - cursor["end"]) // cursor["circle"] * cursor["circle"]
            while cursor["end"] <= time:
                edge = cursor["edge"] + 2
                if edge == cursor["last"]:
                    edge = cursor["first"]
                    cursor["shift"] += cursor["circle"]
                cursor["edge"] = edge
                cursor["start"], cursor["end"] = edges[edge] + cursor["shift"], edges[edge + 1] + cursor["shift"]
            if cursor["start"] <= time:
                time = cursor["end"]
            else:
                end = min(end, cursor["start"])
        if time == began:
            gaps.start[outlook["gaps_end"]], gaps.end[outlook["gaps_end"]] = time, end
            outlook["gaps_end"] += 1
            outlook["frontier"] = end
            return True
    outlook["frontier"] = time
    return False
