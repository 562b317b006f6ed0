"""Moving the releases that the solver is free to choose."""

from layerplan.core.jit.decorators import inlined
from layerplan.heuristics.rng import Rng, between, uniform
from layerplan.heuristics.scheduling.draft import Draft, end_of
from layerplan.heuristics.scheduling.readiness import inputs_arrive
from layerplan.heuristics.scheduling.rebuilding import Move, enlist
from layerplan.heuristics.scheduling.segments import segment_start
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.windows import layers_of


@inlined
def choose_phase(arrays: ScheduleArrays, draft: Draft, task: int, rng: Rng) -> int:
    """A good phase makes some layer touch another, so most choices are of that kind."""
    latest, kind = arrays.latest_phase[arrays.phase[task]], uniform(rng)
    layer = draft.order[between(rng, arrays.first_layer[task], max(draft.placed[task], arrays.first_layer[task] + 1))]
    other = between(rng, 0, arrays.num_layers)
    if kind < 0.05:
        return 0 if kind < 0.04 else int(latest)
    if kind < 0.15:
        return between(rng, 0, latest + 1)
    if kind < 0.45:  # arrive later by the time that this layer waits
        opener = segment_start(arrays, draft, layer)
        shift = draft.start[opener] - inputs_arrive(arrays, draft, opener, draft.option[opener])
    elif kind < 0.75:
        shift = end_of(arrays, draft, other) - draft.start[layer]
    else:
        shift = draft.start[other] - end_of(arrays, draft, layer)
    if kind >= 0.45:
        circle = arrays.gcd[arrays.period_class[task], arrays.period_class[arrays.job[other]]]
        shift += circle * between(rng, 0, (latest + 1) // circle)
    phase: int = (draft.phase[task] + shift) % (latest + 1)
    return phase


@inlined
def add_phase_group(arrays: ScheduleArrays, move: Move, lead: int) -> None:
    for task in range(arrays.num_jobs):
        if arrays.phase[task] == arrays.phase[lead]:
            enlist(move, task, arrays.first_layer[task], 0)


@inlined
def set_phase(arrays: ScheduleArrays, draft: Draft, move: Move, lead: int, phase: int) -> None:
    """Once the group is off the board. Its former starts move too, as they decide the turns."""
    for index in range(move.size[0]):
        task = move.victim[index]["task"]
        if arrays.phase[task] == arrays.phase[lead]:
            for layer in layers_of(arrays, task):
                draft.start[layer] += phase - draft.phase[task]
            draft.phase[task] = phase
