"""Shortest paths through each network, which bound when every option can run."""

from layerplan.core.jit.decorators import accessor, entry_point, inlined
from layerplan.instances.scheduling import arrays as form
from layerplan.instances.scheduling.arrays import FIXED, NEVER, ScheduleArrays

# The array form's accessors, compiled for every kernel to share.
transfer_delay = inlined(form.transfer_delay)
may_follow = inlined(form.may_follow)
options_of = accessor(form.options_of)
layers_of = accessor(form.layers_of)
predecessors_of = accessor(form.predecessors_of)


@inlined
def least_wait(arrays: ScheduleArrays, before: int, source: int, layer: int, option: int) -> int:
    """The transfer between the options of a predecessor and a layer, or NEVER if they do not go together."""
    if before == layer - 1 and arrays.job[before] == arrays.job[layer] and not may_follow(arrays, source, option):
        return NEVER
    return transfer_delay(arrays, source, option)


@entry_point
def fill_windows(arrays: ScheduleArrays) -> None:
    """Compute `head`, `tail` and `shortest`. They are exact for a chain, and lower bounds where a network branches."""
    _fill_heads(arrays)
    _fill_tails(arrays)
    _fill_shortest(arrays)


@inlined
def _fill_heads(arrays: ScheduleArrays) -> None:
    for layer in range(arrays.num_layers):
        task = arrays.job[layer]
        for option in options_of(arrays, layer):
            fits = arrays.duration[option] <= arrays.period[arrays.period_class[task]]
            usable = fits and arrays.max_segments[arrays.device[option]] != 0
            arrays.head[option] = arrays.release[task] if usable else NEVER
            arrays.tail[option] = 0 if usable else NEVER
            for before in predecessors_of(arrays, layer):
                arrival = NEVER
                for source in options_of(arrays, before):
                    end = arrays.head[source] + arrays.duration[source]
                    arrival = min(arrival, end + least_wait(arrays, before, source, layer, option))
                arrays.head[option] = max(arrays.head[option], arrival)


@inlined
def _fill_tails(arrays: ScheduleArrays) -> None:
    for layer in range(arrays.num_layers - 1, -1, -1):
        for before in predecessors_of(arrays, layer):
            if arrays.job[before] != arrays.job[layer]:
                continue
            for source in options_of(arrays, before):
                rest = NEVER
                for option in options_of(arrays, layer):
                    onwards = arrays.duration[option] + arrays.tail[option]
                    rest = min(rest, least_wait(arrays, before, source, layer, option) + onwards)
                arrays.tail[source] = max(arrays.tail[source], rest)


@inlined
def _fill_shortest(arrays: ScheduleArrays) -> None:
    # Heads are for a phase of 0. Where a leader has another phase, a later one may hide the wait for it.
    apart = False
    for layer in range(arrays.num_layers):
        for before in predecessors_of(arrays, layer):
            apart |= arrays.phase[arrays.job[before]] != arrays.phase[arrays.job[layer]]
    for task in range(arrays.num_jobs):
        arrays.shortest[task] = 0
        for layer in layers_of(arrays, task):
            through = NEVER
            for option in options_of(arrays, layer):
                lead_in = 0 if apart and arrays.phase[task] != FIXED else arrays.head[option] - arrays.release[task]
                through = min(through, lead_in + arrays.duration[option] + arrays.tail[option])
            arrays.shortest[task] = max(arrays.shortest[task], through)
