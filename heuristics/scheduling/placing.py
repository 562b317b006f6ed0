"""Place a chain of layers around everything else, by dynamic programming over (layer, device)."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined, kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.draft import Draft, end_of, put_on, take_off
from layerplan.heuristics.scheduling.gaps import Gaps, earliest_start, forget_gaps, new_gaps
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.readiness import between_jobs, inputs_arrive, inputs_done, output_leaves
from layerplan.heuristics.scheduling.segments import Tally, new_tally, room_for, segment_start
from layerplan.instances.scheduling.arrays import CONTINUES, NEVER, OPENS, PLAIN, ScheduleArrays
from layerplan.instances.scheduling.windows import may_follow, options_of, predecessors_of, transfer_delay

FREE = NONE = -1
# `paid` is the tolls along the way. With none, the best way ends first and the programme is exact. A segment moves as
# one block, so a label also knows when its segment opens, and by when the next job needs it to have ended.
LABEL = np.dtype([("end", np.int64), ("paid", float), ("source", np.int64), ("opens", np.int64), ("end_by", np.int64)])


class Paths(NamedTuple):
    pin: Ints
    """By layer: the one device that it must take, or FREE."""
    label: np.ndarray
    """By option: the best way found to reach it."""
    opened: Ints
    """[option, device]: the segments opened on that way, if any device caps them."""
    gaps: Gaps
    tally: Tally


class Chain(NamedTuple):
    """A task's next steps. Each after the first waits for the step before and no other."""

    task: int
    last: int
    not_before: int
    limit: int
    """The task must still be able to end by then."""
    far_sighted: bool
    """End on the device from which the task can end first, and not on that where the chain does."""


def new_paths(arrays: ScheduleArrays, links: Links) -> Paths:
    options, pin = len(arrays.device), np.full(arrays.num_layers, FREE, np.int64)
    opened = np.zeros((options * links.capped, arrays.num_devices), np.int64)
    return Paths(pin, np.empty(options, LABEL), opened, new_gaps(arrays), new_tally(arrays))


@inlined
def is_allowed(arrays: ScheduleArrays, paths: Paths, layer: int, option: int) -> bool:
    return bool(paths.pin[layer] == FREE or paths.pin[layer] == arrays.device[option])


@inlined
def place_chain(
    arrays: ScheduleArrays, links: Links, draft: Draft, paths: Paths, chain: Chain, all_or_none: bool
) -> bool:
    """Place the chain, or its first few steps. Returns whether it placed any."""
    task, labels = chain.task, paths.label
    first, period = draft.placed[task], arrays.period[arrays.period_class[task]]
    origin = max(chain.not_before, inputs_done(arrays, draft, draft.order[first]))
    forget_gaps(paths.gaps, origin)
    step, best = first, NONE
    while step < chain.last and (best == NONE or labels[best]["end"] - origin < 2 * period):
        option = _extend(arrays, links, draft, paths, chain, step)
        if option == NONE:
            if all_or_none:
                return False
            break
        step, best = step + 1, option
    if step == first:
        return False

    end = labels[best]["end"]
    for back in range(step - 1, first - 1, -1):
        layer, source = draft.order[back], labels[best]["source"]
        draft.option[layer], draft.start[layer] = best, end - arrays.duration[best]
        end = draft.start[layer] if arrays.role[best] == CONTINUES else labels[source]["end"]
        best = source
    # The gaps knew nothing of these layers, so keep only those that cannot meet the chain's own next job.
    while end_of(arrays, draft, draft.order[step - 1]) > draft.start[draft.order[first]] + period:
        step -= 1
    put_on(arrays, draft, task, step)
    return True


@inlined
def _extend(arrays: ScheduleArrays, links: Links, draft: Draft, paths: Paths, chain: Chain, step: int) -> int:
    """Reach each option of one step, and return the one that promises the best end, or NONE."""
    task, layer, labels = chain.task, draft.order[step], paths.label
    not_before, end_by = between_jobs(arrays, draft, layer) if links.ordered[task] else (0, NEVER)
    best, best_value = NONE, np.inf
    for option in options_of(arrays, layer):
        label, device, duration = labels[option], arrays.device[option], arrays.duration[option]
        label["end"] = NEVER
        if not is_allowed(arrays, paths, layer, option):
            continue
        ready, source, paid = NEVER, NONE, 0.0
        if step == draft.placed[task]:
            if _may_open_chain(arrays, draft, layer, option):
                ready = max(chain.not_before, inputs_arrive(arrays, draft, layer, option))
        else:
            least = np.inf
            for candidate in options_of(arrays, draft.order[step - 1]):
                arrival = labels[candidate]["end"] + transfer_delay(arrays, candidate, option)
                if arrival + labels[candidate]["paid"] < least and may_follow(arrays, candidate, option):
                    ready, source, paid = arrival, candidate, labels[candidate]["paid"]
                    least = arrival + paid
        if ready >= NEVER or (links.capped and not _has_room(arrays, paths, task, source, option)):
            continue
        block, block_end_by = duration, end_by
        if arrays.role[option] == CONTINUES:
            ready = labels[source]["opens"]
            block += labels[source]["end"] - ready
            block_end_by = min(end_by, labels[source]["end_by"])
        elif arrays.role[option] == OPENS:
            paid += draft.toll[task, arrays.num_devices] * arrays.shortest[task]
        ready = max(ready, not_before)
        latest = min(chain.limit - arrays.tail[option], block_end_by) - block
        start = earliest_start(arrays, draft, paths.gaps, arrays.period_class[task], device, block, ready, latest)
        if start == NEVER:
            continue
        paid += draft.toll[task, device] * duration
        label["end"], label["paid"], label["source"] = start + block, paid, source
        label["opens"], label["end_by"] = start, block_end_by
        value = start + block + chain.far_sighted * arrays.tail[option] + paid
        if value < best_value:
            best, best_value = option, value
    return best


@inlined
def _may_open_chain(arrays: ScheduleArrays, draft: Draft, layer: int, option: int) -> bool:
    if arrays.role[option] == PLAIN or layer == arrays.first_layer[arrays.job[layer]]:
        return True
    return bool(arrays.role[option] == OPENS and may_follow(arrays, draft.option[layer - 1], option))


@inlined
def _has_room(arrays: ScheduleArrays, paths: Paths, task: int, source: int, option: int) -> bool:
    for device in range(arrays.num_devices):
        paths.opened[option, device] = 0 if source == NONE else paths.opened[source, device]
    device = arrays.device[option]
    paths.opened[option, device] += arrays.role[option] == OPENS
    return bool(paths.opened[option, device] <= room_for(arrays, paths.tally, task, device))


@inlined
def segment_to_continue(arrays: ScheduleArrays, draft: Draft, paths: Paths, task: int) -> tuple[int, bool]:
    """The option by which the task's next layer could join the placed segment above it, and whether that looks best."""
    layer = draft.placed[task]
    joining, joining_value, other_value = NONE, np.inf, np.inf
    for option in options_of(arrays, layer):
        above = draft.option[layer - 1]
        if (
            layer > arrays.first_layer[task]
            and is_allowed(arrays, paths, layer, option)
            and may_follow(arrays, above, option)
        ):
            ready, time = inputs_arrive(arrays, draft, layer, option), arrays.duration[option]
            cost = time * (1 + draft.toll[task, arrays.device[option]]) + arrays.tail[option]
            if arrays.role[option] == CONTINUES:
                joining, joining_value = option, max(ready, end_of(arrays, draft, layer - 1)) + cost
            else:
                other_value = min(other_value, ready + cost)
    return joining, joining_value <= other_value


@kernel
def continue_segment(arrays: ScheduleArrays, links: Links, draft: Draft, gaps: Gaps, chain: Chain, option: int) -> bool:
    """Add the task's next layer to the segment above it, which moves as late as that takes."""
    task, layer = chain.task, draft.placed[chain.task]
    first = segment_start(arrays, draft, layer - 1)
    opens = draft.start[first]
    draft.option[layer], draft.start[layer] = option, end_of(arrays, draft, layer - 1)
    block, device = end_of(arrays, draft, layer) - opens, arrays.device[option]
    # The whole segment waits for the new layer's inputs, and stays between the jobs before and after it.
    ready, end_by = opens, chain.limit - arrays.tail[option]
    for before in predecessors_of(arrays, layer):
        if before < first:
            arrival = output_leaves(arrays, draft, before) + transfer_delay(arrays, draft.option[before], option)
            ready = max(ready, arrival)
    for member in range(first, layer + 1 if links.ordered[task] else first):
        earlier_job_ends, later_job_starts = between_jobs(arrays, draft, member)
        ready = max(ready, earlier_job_ends)
        end_by = min(end_by, later_job_starts)
    take_off(arrays, draft, task, first)
    forget_gaps(gaps, opens)
    start = earliest_start(arrays, draft, gaps, arrays.period_class[task], device, block, ready, end_by - block)
    if start != NEVER:
        for member in range(first, layer + 1):
            draft.start[member] += start - opens
    put_on(arrays, draft, task, layer + (start != NEVER))
    return start != NEVER
