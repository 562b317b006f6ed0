"""Place a chain of layers around everything else, by dynamic programming over (layer, device)."""

from typing import NamedTuple

import numpy as np

from layerplan.heuristics.scheduling.draft import Draft, end_of, toggle_steps
from layerplan.heuristics.scheduling.gaps import Gaps, earliest_start, forget_gaps, new_gaps
from layerplan.instances.compiled import inlined
from layerplan.instances.scheduling.arrays import NEVER, Arrays
from layerplan.instances.scheduling.windows import options_of, predecessors_of, transfer_delay
from layerplan.instances.vectors import Floats, Ints

FREE = -1


class Paths(NamedTuple):
    """The best way found to reach each option."""

    pin: Ints
    """By layer: the one option that it must take, or FREE."""
    end: Ints
    paid: Floats
    """The tolls along the way. With none, the best way is the one that ends first and the programme is exact."""
    source: Ints
    gaps: Gaps


def new_paths(arrays: Arrays) -> Paths:
    end, source = np.zeros((2, len(arrays.device)), np.int64)
    return Paths(np.full(len(arrays.task), FREE, np.int64), end, np.zeros(len(end)), source, new_gaps(arrays))


@inlined
def place_chain(arrays: Arrays, draft: Draft, paths: Paths, task: int, last: int, limit: int, whole: bool) -> bool:
    """Place the task's next steps, up to `last`, so that the task can still end by `limit`.

    Each step after the first must wait for the step before and no other. This may place only the first few; with
    `whole`, it places none if any cannot be. Returns whether it placed any.
    """
    first, period = draft.placed[task], arrays.period[arrays.rhythm[task]]
    origin = arrays.release[task]
    for before in predecessors_of(arrays, draft.order[first]):
        origin = max(origin, end_of(arrays, draft, before))
    forget_gaps(paths.gaps, origin)

    step, best = first, FREE
    while step < last and (best == FREE or paths.end[best] - origin < 2 * period):
        option = _extend(arrays, draft, paths, task, step, limit)
        if option == FREE:
            if whole:
                return False
            break
        step, best = step + 1, option
    if step == first:
        return False

    for back in range(step - 1, first - 1, -1):
        layer = draft.order[back]
        draft.option[layer], draft.start[layer] = best, paths.end[best] - arrays.duration[best]
        best = paths.source[best]
    # The gaps knew nothing of these layers, so keep only those that cannot meet the chain's own next job.
    next_job = draft.start[draft.order[first]] + period
    reach = draft.reach[first - 1] if first > arrays.first_layer[task] else 0
    kept = first
    while kept < step:
        layer = draft.order[kept]
        end = end_of(arrays, draft, layer)
        if end > next_job:
            break
        reach = max(reach, end + arrays.tail[draft.option[layer]])
        draft.reach[kept] = reach
        kept += 1
    toggle_steps(arrays, draft, task, first, kept)
    draft.placed[task] = kept
    return True


@inlined
def _choices(arrays: Arrays, paths: Paths, layer: int) -> range:
    pin = paths.pin[layer]
    return options_of(arrays, layer) if pin == FREE else range(pin, pin + 1)


@inlined
def _extend(arrays: Arrays, draft: Draft, paths: Paths, task: int, step: int, limit: int) -> int:
    """Reach each option of one step, and return the one that promises the best end, or FREE."""
    layer, opens_chain = draft.order[step], step == draft.placed[task]
    best, best_value = FREE, np.inf
    for option in _choices(arrays, paths, layer):
        duration, source, paid = arrays.duration[option], FREE, 0.0
        if opens_chain:
            ready = arrays.release[task]
            for before in predecessors_of(arrays, layer):
                ready = max(ready, end_of(arrays, draft, before) + transfer_delay(arrays, draft.option[before], option))
        else:
            ready, least = NEVER, np.inf
            for candidate in _choices(arrays, paths, draft.order[step - 1]):
                arrival = paths.end[candidate] + transfer_delay(arrays, candidate, option)
                if arrival + paths.paid[candidate] < least:
                    ready, source, paid = arrival, candidate, paths.paid[candidate]
                    least = arrival + paid
        latest = limit - arrays.tail[option] - duration
        start = earliest_start(arrays, draft, paths.gaps, arrays.rhythm[task], option, ready, latest)
        paid += draft.toll[task, arrays.device[option]] * duration
        paths.end[option], paths.paid[option], paths.source[option] = start + duration, paid, source
        value = start + duration + arrays.tail[option] + paid
        if start != NEVER and value < best_value:
            best, best_value = option, value
    return best
