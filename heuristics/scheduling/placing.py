"""Place a chain of one job's layers in the gaps that all other layers leave, by dynamic programming.

The states are the *options*: a layer on one of its devices. Each gets a label for the best path to it, as in a
shortest-path algorithm, and the best is the one whose end plus device prices is least. With no prices, that is exact.
A *step* is a position in the order in which a job's layers are placed.

A device's *price* is an extra cost for each tick on it, which makes a job leave it to others. A *segment* is
consecutive layers that a device launches as one block: the first has an option whose role is OPENS, and the others
CONTINUES. With segments, layers are placed in the order of the file, so a step and its layer have the same number. An
option's `tail` is the least time from its end to its job's end.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Ints
from layerplan.heuristics.scheduling.gaps import GapCache, earliest_start, forget_gaps, new_gaps
from layerplan.heuristics.scheduling.readiness import between_jobs, inputs_arrive, inputs_done, output_ready
from layerplan.heuristics.scheduling.segments import SegmentCounts, new_counts, segment_start, segments_left
from layerplan.heuristics.scheduling.state import WorkingSchedule, end_of, insert_steps, remove_steps
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import CONTINUES, NEVER, OPENS, PLAIN, ScheduleArrays
from layerplan.instances.scheduling.windows import may_follow, occupied_by, options_of, predecessors_of, transfer_delay

UNPINNED = -1
"""The pin of a layer that may take any device."""
NONE = -1
"""Stands for no option or no job."""
LABEL = np.dtype(
    [
        ("end", np.int64),  # when the layer ends, or NEVER if no path reaches the option
        ("paid", float),  # the sum of the prices along the path
        ("parent", np.int64),  # the previous step's option on the path
        ("block_start", np.int64),  # the start of the layer, or of its segment, which moves as one block
        ("end_by", np.int64),  # when the task's next job needs that block to have ended
    ]
)


class PlacingWorkspace(NamedTuple):
    """The arrays that placing works in, allocated once because kernels cannot allocate."""

    pin: Ints
    """By layer: the one device that it must take, or UNPINNED."""
    earliest: Ints
    """By layer: a time before which it may not start, unless it continues a segment."""
    label: np.ndarray
    """By option: the LABEL of the best path found to it."""
    opened: Ints
    """[option, device]: the segments opened on that path. It is empty unless a device caps them."""
    gaps: GapCache
    """The free time on each device."""
    counts: SegmentCounts
    """The segments that the schedule already holds."""


class LayerChain(NamedTuple):
    """A job's next steps to place. Each after the first waits for the step before and no other."""

    job: int
    last: int
    """The step after the chain's last."""
    not_before: int
    """The chain starts no earlier than this."""
    limit: int
    """The job must still be able to end by this time."""
    look_ahead: bool
    """Whether the last device is chosen for the job's earliest end, and not for the chain's."""


def new_workspace(arrays: ScheduleArrays, structure: WorkloadStructure) -> PlacingWorkspace:
    """Allocate a workspace in which no layer is pinned."""
    num_options = len(arrays.device)
    pin = np.full(arrays.num_layers, UNPINNED, np.int64)
    opened = np.zeros((num_options if structure.capped else 0, arrays.num_devices), np.int64)
    labels = np.zeros(num_options, LABEL)  # not `empty`: `paid` is read even for an option that no path has reached
    return PlacingWorkspace(pin, np.zeros_like(pin), labels, opened, new_gaps(arrays, structure), new_counts(arrays))


@kernel
def is_allowed(arrays: ScheduleArrays, workspace: PlacingWorkspace, layer: int, option: int) -> bool:
    """Return whether the layer's pin, if it has one, is this option's device."""
    return bool(workspace.pin[layer] == UNPINNED or workspace.pin[layer] == arrays.device[option])


@kernel
def place_chain(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    chain: LayerChain,
    all_or_none: bool,
) -> bool:
    """Place the chain, or its first few steps, and return whether any were placed.

    With `all_or_none`, place nothing if some step has no reachable option.
    """
    job = chain.job
    labels = workspace.label
    first = schedule.next_step[job]
    period = arrays.period[arrays.period_class[job]]
    origin = max(chain.not_before, inputs_done(arrays, schedule, schedule.order[first]))
    forget_gaps(workspace.gaps, origin)
    step = first
    best = NONE
    # The first layer may wait for up to a period, and one period of layers is kept below, so stop after two.
    while step < chain.last and (best == NONE or labels[best]["end"] - origin < 2 * period):
        option = _label_step(arrays, structure, schedule, workspace, chain, step)
        if option == NONE:
            if all_or_none:
                return False
            break
        best = option
        step += 1
    if step == first:
        return False

    # Trace the best path back, and write it into the schedule.
    end = labels[best]["end"]
    for back in range(step - 1, first - 1, -1):
        layer = schedule.order[back]
        parent = labels[best]["parent"]
        schedule.option[layer] = best
        schedule.start[layer] = end - arrays.duration[best]
        # A segment's earlier layers end where the next starts, which may be later than their own labels say.
        end = schedule.start[layer] if arrays.role[best] == CONTINUES else labels[parent]["end"]
        best = parent
    # The gaps do not include the chain itself. Keep only one period of it, so that it cannot overlap its repetition.
    while end_of(arrays, schedule, schedule.order[step - 1]) > schedule.start[schedule.order[first]] + period:
        step -= 1
    insert_steps(arrays, schedule, job, step)
    return True


@kernel
def _label_step(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    chain: LayerChain,
    step: int,
) -> int:
    """Label each option of one step, and return the one that promises the best end, or NONE."""
    job = chain.job
    layer = schedule.order[step]
    labels = workspace.label
    not_before, end_by = between_jobs(arrays, schedule, layer) if structure.ordered[job] else (0, NEVER)
    best = NONE
    best_value = np.inf
    for option in options_of(arrays, layer):
        label = labels[option]
        device = arrays.device[option]
        duration = arrays.duration[option]
        label["end"] = NEVER
        if not is_allowed(arrays, workspace, layer, option):
            continue

        # Choose the parent from which the inputs arrive most cheaply.
        ready = NEVER
        parent = NONE
        paid = 0.0
        if step == schedule.next_step[job]:
            if _may_open_chain(arrays, schedule, layer, option):
                ready = max(chain.not_before, inputs_arrive(arrays, schedule, layer, option))
        else:
            least = np.inf
            # A cheap parent is of no use if it ends too late, as often happens on a slow device that saves power.
            latest_arrival = chain.limit - arrays.tail[option] - duration if structure.counts_power else NEVER
            for candidate in options_of(arrays, schedule.order[step - 1]):
                arrival = labels[candidate]["end"] + transfer_delay(arrays, candidate, option)
                is_cheapest = arrival + labels[candidate]["paid"] < least
                if is_cheapest and arrival <= latest_arrival and may_follow(arrays, candidate, option):
                    ready = arrival
                    parent = candidate
                    paid = labels[candidate]["paid"]
                    least = arrival + paid
        if ready >= NEVER or (structure.capped and not _within_segment_cap(arrays, workspace, job, parent, option)):
            continue

        # Find the first gap for the layer, or for the whole segment that it continues.
        block_length = duration
        block_end_by = end_by
        if arrays.role[option] == CONTINUES:
            ready = labels[parent]["block_start"]
            block_length += labels[parent]["end"] - ready
            block_end_by = min(end_by, labels[parent]["end_by"])
        else:
            ready = max(ready, workspace.earliest[layer])
        if arrays.role[option] == OPENS:
            paid += schedule.price[job, arrays.num_devices] * arrays.shortest[job]  # the last column prices a segment
        ready = max(ready, not_before)
        latest = min(chain.limit - arrays.tail[option], block_end_by) - block_length
        start = earliest_start(
            arrays, schedule, workspace.gaps, arrays.period_class[job], device, block_length, ready, latest
        )
        if start == NEVER:
            continue

        paid += schedule.price[job, device] * duration
        if structure.counts_power:
            paid += schedule.watt_price[job] * arrays.power[option]
        label["end"] = start + block_length
        label["paid"] = paid
        label["parent"] = parent
        label["block_start"] = start
        label["end_by"] = block_end_by
        value = start + block_length + (arrays.tail[option] if chain.look_ahead else 0) + paid
        if value < best_value:
            best = option
            best_value = value
    return best


@kernel
def _may_open_chain(arrays: ScheduleArrays, schedule: WorkingSchedule, layer: int, option: int) -> bool:
    """Return whether a chain may begin with this option. Joining a placed segment is left to `continue_segment`."""
    if arrays.role[option] == PLAIN or layer == arrays.first_layer[arrays.job[layer]]:
        return True
    return bool(arrays.role[option] == OPENS and may_follow(arrays, schedule.option[layer - 1], option))


@kernel
def _within_segment_cap(
    arrays: ScheduleArrays, workspace: PlacingWorkspace, job: int, parent: int, option: int
) -> bool:
    """Count the segments on the path through `parent` to `option`, and return whether they are within the caps.

    A segment counts on its own device, and on each device that this one `occupies` (keeps busy as well).
    """
    for device in range(arrays.num_devices):
        workspace.opened[option, device] = 0 if parent == NONE else workspace.opened[parent, device]
    within_caps = True
    for device in occupied_by(arrays, arrays.device[option]):
        if arrays.role[option] == OPENS:
            workspace.opened[option, device] += 1
        if workspace.opened[option, device] > segments_left(arrays, workspace.counts, job, device):
            within_caps = False
    return within_caps


@kernel
def segment_to_continue(
    arrays: ScheduleArrays, schedule: WorkingSchedule, workspace: PlacingWorkspace, job: int
) -> tuple[int, bool]:
    """Return the option by which the job's next layer could join the segment before it, and whether that looks best.

    The option is NONE if there is no such segment.
    """
    layer = schedule.next_step[job]
    joining = NONE
    joining_value = np.inf
    other_value = np.inf
    for option in options_of(arrays, layer):
        previous_option = schedule.option[layer - 1]
        if (
            layer > arrays.first_layer[job]
            and is_allowed(arrays, workspace, layer, option)
            and may_follow(arrays, previous_option, option)
        ):
            ready = inputs_arrive(arrays, schedule, layer, option)
            cost = arrays.duration[option] * (1 + schedule.price[job, arrays.device[option]]) + arrays.tail[option]
            cost += schedule.watt_price[job] * arrays.power[option]
            if arrays.role[option] == CONTINUES:
                joining = option
                joining_value = max(ready, end_of(arrays, schedule, layer - 1)) + cost
            else:
                other_value = min(other_value, ready + cost)
    return joining, joining_value <= other_value


@kernel
def continue_segment(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    gaps: GapCache,
    chain: LayerChain,
    option: int,
) -> bool:
    """Add the job's next layer to the segment before it, which moves later if it must. Return whether that fits."""
    job = chain.job
    layer = schedule.next_step[job]
    first = segment_start(arrays, schedule, layer - 1)
    former_start = schedule.start[first]
    schedule.option[layer] = option
    schedule.start[layer] = end_of(arrays, schedule, layer - 1)
    block_length = end_of(arrays, schedule, layer) - former_start
    device = arrays.device[option]
    # The whole segment waits for the new layer's inputs, and stays between the task's previous and next jobs.
    ready = former_start
    end_by = chain.limit - arrays.tail[option]
    for predecessor in predecessors_of(arrays, layer):
        if predecessor < first:
            transfer = transfer_delay(arrays, schedule.option[predecessor], option)
            ready = max(ready, output_ready(arrays, schedule, predecessor) + transfer)
    if structure.ordered[job]:
        for member in range(first, layer + 1):
            previous_job_ends, next_job_starts = between_jobs(arrays, schedule, member)
            ready = max(ready, previous_job_ends)
            end_by = min(end_by, next_job_starts)
    remove_steps(arrays, schedule, job, first)
    forget_gaps(gaps, former_start)
    start = earliest_start(
        arrays, schedule, gaps, arrays.period_class[job], device, block_length, ready, end_by - block_length
    )
    fits = start != NEVER
    if fits:
        for member in range(first, layer + 1):
            schedule.start[member] += start - former_start
    insert_steps(arrays, schedule, job, layer + 1 if fits else layer)
    return fits
