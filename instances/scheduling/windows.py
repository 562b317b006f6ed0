"""Shortest paths through each network, which bound when every option (a layer on one device) can run.

An option's *head* is its earliest start on an empty board, and its *tail* is the least time from its end to its job's
end. Both are NEVER for an option that cannot be used. A job's `shortest` is a lower bound on its response.
"""

from layerplan.core.jit.decorators import entry_point, kernel, pasted
from layerplan.instances.scheduling import arrays as form
from layerplan.instances.scheduling.arrays import FIXED, NEVER, ScheduleArrays

# The array form's accessors, compiled for every kernel to share.
transfer_delay = kernel(form.transfer_delay)
may_follow = kernel(form.may_follow)
options_of = kernel(form.options_of)
layers_of = kernel(form.layers_of)
predecessors_of = pasted(form.predecessors_of)
occupied_by = pasted(form.occupied_by)
stages_of = kernel(form.stages_of)


@kernel
def least_wait(arrays: ScheduleArrays, predecessor: int, source: int, layer: int, option: int) -> int:
    """The transfer from the predecessor's option `source` to the layer's `option`.

    It is NEVER if the rules of segments (consecutive layers that run as one engine) forbid choosing both.
    """
    if (
        predecessor == layer - 1
        and arrays.job[predecessor] == arrays.job[layer]
        and not may_follow(arrays, source, option)
    ):
        return NEVER
    return transfer_delay(arrays, source, option)


@entry_point
def fill_windows(arrays: ScheduleArrays) -> None:
    """Compute `head`, `tail` and `shortest`. They are exact for layers in a row, and lower bounds for branches."""
    _fill_heads(arrays)
    _fill_tails(arrays)
    _fill_shortest(arrays)


@kernel
def _fill_heads(arrays: ScheduleArrays) -> None:
    """Find each option's earliest start, in a forward pass over the layers."""
    for layer in range(arrays.num_layers):
        job = arrays.job[layer]
        for option in options_of(arrays, layer):
            fits = arrays.duration[option] <= arrays.period[arrays.period_class[job]]
            usable = fits and arrays.max_segments[arrays.device[option]] != 0
            arrays.head[option] = arrays.release[job] if usable else NEVER
            arrays.tail[option] = 0 if usable else NEVER
            for predecessor in predecessors_of(arrays, layer):
                arrival = NEVER
                for source in options_of(arrays, predecessor):
                    end = arrays.head[source] + arrays.duration[source]
                    arrival = min(arrival, end + least_wait(arrays, predecessor, source, layer, option))
                arrays.head[option] = max(arrays.head[option], arrival)


@kernel
def _fill_tails(arrays: ScheduleArrays) -> None:
    """Find the least time from each option's end to its job's end, in a backward pass."""
    for layer in range(arrays.num_layers - 1, -1, -1):
        for predecessor in predecessors_of(arrays, layer):
            if arrays.job[predecessor] != arrays.job[layer]:
                continue
            for source in options_of(arrays, predecessor):
                rest = NEVER
                for option in options_of(arrays, layer):
                    onwards = arrays.duration[option] + arrays.tail[option]
                    rest = min(rest, least_wait(arrays, predecessor, source, layer, option) + onwards)
                arrays.tail[source] = max(arrays.tail[source], rest)


@kernel
def _fill_shortest(arrays: ScheduleArrays) -> None:
    """Bound each job's response by the quickest path through each of its layers."""
    # A phase is the part of a release that the solver chooses, and heads assume that it is 0. If a job waits for a job
    # with another phase, the solver may release it after that wait. Its heads then say nothing about its response.
    phases_differ = False
    for layer in range(arrays.num_layers):
        for predecessor in predecessors_of(arrays, layer):
            phases_differ |= arrays.phase[arrays.job[predecessor]] != arrays.phase[arrays.job[layer]]
    for job in range(arrays.num_jobs):
        arrays.shortest[job] = 0
        for layer in layers_of(arrays, job):
            through = NEVER
            for option in options_of(arrays, layer):
                lead_in = (
                    0 if phases_differ and arrays.phase[job] != FIXED else arrays.head[option] - arrays.release[job]
                )
                through = min(through, lead_in + arrays.duration[option] + arrays.tail[option])
            arrays.shortest[job] = max(arrays.shortest[job], through)
