"""The CP-SAT model's constraints for devices that run segments: consecutive layers that are launched as one engine.

An option is one layer on one device. On such a device it either OPENS a segment, or CONTINUES the segment of the layer
*above*, which is the one before it in the file.
"""

from collections import defaultdict
from typing import Any

from layerplan.formulations.scheduling.cpsat.core import CoreVariables
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, UNLIMITED, layers_of, occupied_by, predecessors_of


def add_segments(core: CoreVariables) -> None:
    """Add which layers form segments, when their data passes, and how many of them each device holds."""
    for job in range(core.arrays.num_jobs):
        layers = layers_of(core.arrays, job)
        continues = {layer: literal for layer in layers[1:] if (literal := _add_succession(core, layer)) is not None}
        if continues:
            _add_skip_connections(core, layers, continues)
    _add_caps(core)


def _add_succession(core: CoreVariables, layer: int) -> Any:
    """Make a layer continue a segment, without a gap, exactly when the layer above is on its device.

    Returns the literal that is true if the layer continues a segment, or None if it never can.
    """
    model = core.model
    above = core.runs_by_device(layer - 1)
    continuing = []
    for option in core.options[layer]:
        on_same_device = above.get(core.device[option], [])
        if core.arrays.role[option] == OPENS:
            model.add_at_most_one([core.runs[option], *on_same_device])
        elif core.arrays.role[option] == CONTINUES:
            model.add_bool_or([~core.runs[option], *on_same_device])
            continuing.append(core.runs[option])
    if not continuing:
        return None
    continues = model.new_bool_var("")
    model.add_exactly_one([~continues, *continuing])
    model.add(core.start[layer] == core.end[layer - 1]).only_enforce_if(continues)
    return continues


def _add_skip_connections(core: CoreVariables, layers: range, continues: dict[int, Any]) -> None:
    """Make a segment's inputs arrive by its start, and its outputs leave at its end.

    Between consecutive layers, plain precedence does that already.
    """
    model = core.model
    skips = [
        (predecessor, layer)
        for layer in layers
        for predecessor in predecessors_of(core.arrays, layer).tolist()
        if layers.start <= predecessor < layer - 1 and (predecessor + 1 in continues or layer in continues)
    ]
    if not skips:
        return
    due = int(core.arrays.due[core.arrays.job[layers.start]])
    # `begin` and `finish` are the start and the end of each layer's whole segment.
    begin = {layer: core.start[layer] for layer in layers}
    for layer, literal in continues.items():
        begin[layer] = _either(core, literal, begin[layer - 1], core.start[layer], due)
    finish = {layer: core.end[layer] for layer in layers}
    for layer, literal in reversed(continues.items()):
        finish[layer - 1] = _either(core, literal, finish[layer], core.end[layer - 1], due)
    for predecessor, layer in skips:
        apart = model.new_bool_var("")  # forced to be true if the two layers are in different segments
        for between in range(predecessor + 1, layer + 1):
            model.add_bool_or([apart, continues.get(between, False)])
        model.add(begin[layer] >= finish[predecessor] + core.delay[predecessor, layer]).only_enforce_if(apart)


def _either(core: CoreVariables, literal: Any, if_true: Any, if_false: Any, most: int) -> Any:
    """A new variable that equals one of two times, as the literal says."""
    time = core.model.new_int_var(0, most, "")
    core.model.add(time == if_true).only_enforce_if(literal)
    core.model.add(time == if_false).only_enforce_if(~literal)
    return time


def _add_caps(core: CoreVariables) -> None:
    """Keep each device within its `max_segments`, counting also the segments of devices that keep it busy."""
    arrays = core.arrays
    held = defaultdict(list)
    for option, runs in core.runs.items():
        if arrays.role[option] == OPENS:
            for holder in occupied_by(arrays, core.device[option]).tolist():
                held[holder].append(runs)
    for device, openings in held.items():
        if arrays.max_segments[device] != UNLIMITED:
            core.model.add(sum(openings) <= int(arrays.max_segments[device]))
