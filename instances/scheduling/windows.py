"""Shortest paths through each network, which bound when every option can run."""

from layerplan.instances.compiled import accessor, entry_point, inlined
from layerplan.instances.scheduling import arrays as form
from layerplan.instances.scheduling.arrays import NEVER, Arrays

# The array form's accessors, compiled for every kernel to share.
transfer_delay = inlined(form.transfer_delay)
options_of = accessor(form.options_of)
layers_of = accessor(form.layers_of)
predecessors_of = accessor(form.predecessors_of)


@entry_point
def fill_windows(arrays: Arrays) -> None:
    """Compute `head` and `tail`. They are exact for a chain, and lower bounds where a network branches."""
    for layer in range(len(arrays.task)):
        task = arrays.task[layer]
        for option in options_of(arrays, layer):
            usable = arrays.duration[option] <= arrays.period[arrays.rhythm[task]]
            arrays.head[option] = arrays.release[task] if usable else NEVER
            arrays.tail[option] = 0 if usable else NEVER
            for before in predecessors_of(arrays, layer):
                arrival = NEVER
                for source in options_of(arrays, before):
                    end = arrays.head[source] + arrays.duration[source]
                    arrival = min(arrival, end + transfer_delay(arrays, source, option))
                arrays.head[option] = max(arrays.head[option], arrival)

    for layer in range(len(arrays.task) - 1, -1, -1):
        for before in predecessors_of(arrays, layer):
            for source in options_of(arrays, before):
                rest = NEVER
                for option in options_of(arrays, layer):
                    rest = min(
                        rest, transfer_delay(arrays, source, option) + arrays.duration[option] + arrays.tail[option]
                    )
                arrays.tail[source] = max(arrays.tail[source], rest)
