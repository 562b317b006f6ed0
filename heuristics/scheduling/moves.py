"""What the search tries: in what order the victims go back, and on which devices."""

from layerplan.core.jit.decorators import inlined, kernel
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.heuristics.scheduling.costs import Terms, end_of_task
from layerplan.heuristics.scheduling.draft import Draft
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.mix import MAY_MOVE_HOME, Mix
from layerplan.heuristics.scheduling.phases import add_phase_group, choose_phase, set_phase
from layerplan.heuristics.scheduling.placing import FREE, NONE, Paths
from layerplan.heuristics.scheduling.readiness import inputs_done
from layerplan.heuristics.scheduling.rebuilding import Move, enlist, take_victims_off
from layerplan.heuristics.scheduling.victims import add_fellow_jobs, add_followers, add_rival, choose_lead
from layerplan.instances.scheduling.arrays import FIXED, NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import options_of, predecessors_of

MOST_JOBS_MOVED = 500
"""Of one task in one move, whose time grows with the square of its victims."""


@kernel
def choose_move(
    arrays: ScheduleArrays, links: Links, draft: Draft, paths: Paths, move: Move, terms: Terms, rng: Rng, mix: Mix
) -> int:
    """Take a lead task and some rivals off the board from one moment on. Returns the grain for putting them back."""
    lead = choose_lead(arrays, draft, terms, rng, mix)
    first, last = arrays.first_layer[lead], arrays.first_layer[lead + 1]
    jobs = arrays.first_job[arrays.task[lead] + 1] - arrays.first_job[arrays.task[lead]]
    new_phase = arrays.phase[lead] != FIXED and jobs <= MOST_JOBS_MOVED and chance(rng, mix.new_phase)
    phase = choose_phase(arrays, draft, lead, rng) if new_phase else 0
    from_the_top = new_phase or chance(rng, mix.from_the_top)
    cut = first if from_the_top else between(rng, first, min(draft.placed[lead] + 1, last))
    shift = phase - draft.phase[lead] if new_phase else 0
    since = inputs_done(arrays, draft, draft.order[cut])
    span = max(0, end_of_task(arrays, draft, lead) - since)

    move.size[0] = 0
    enlist(move, lead, cut, 0)
    if new_phase:
        add_phase_group(arrays, move, lead)
    if 1 < jobs <= MOST_JOBS_MOVED and chance(rng, mix.all_jobs * (1 + 3 * links.capped)):
        add_fellow_jobs(arrays, move, lead)
    wanted = chance(rng, mix.first_rival)
    while wanted and add_rival(arrays, draft, move, since + shift, since + shift + span, rng, mix):
        wanted = chance(rng, mix.one_more_rival)
    add_followers(arrays, links, move)

    interleave = chance(rng, mix.interleave)
    _choose_devices(
        arrays, draft, paths, move, mix.keep_devices_interleaved if interleave else mix.keep_devices, rng, mix
    )
    grain = (
        _interleaved(move, span, rng, mix) if interleave else _one_after_another(arrays, draft, move, span, rng, mix)
    )
    if chance(rng, mix.hold_back):
        move.victim[0]["not_before"] = draft.start[draft.order[cut]] + shift + int(span * uniform(rng) ** 2)
    take_victims_off(arrays, links, draft, paths, move)
    if new_phase:
        set_phase(arrays, draft, move, lead, phase)
    if links.reorderable[lead] and chance(rng, mix.reorder):
        _bring_forward(arrays, draft, lead, cut, rng)
    return -1 if mix.layer_by_layer else grain


@inlined
def _interleaved(move: Move, span: int, rng: Rng, mix: Mix) -> int:
    move.victim[0]["lag"] = int(span * mix.shift * uniform(rng) * (2 * uniform(rng) - 1))
    return int(span * uniform(rng) ** 2) if chance(rng, mix.coarse_grain) else 0


@inlined
def _one_after_another(arrays: ScheduleArrays, draft: Draft, move: Move, span: int, rng: Rng, mix: Mix) -> int:
    """Order the tasks roughly as they end now."""
    for index in range(move.size[0]):
        victim = move.victim[index]
        left = end_of_task(arrays, draft, victim["task"]) - draft.start[draft.order[victim["cut"]]]
        victim["lag"] += (
            left + int(span * mix.disorder * (2 * uniform(rng) - 1)) + (victim["model"] != NONE) * NEVER // 4
        )
    if chance(rng, mix.lead_first):
        move.victim[0]["lag"] = -NEVER // 2
    return NEVER


@inlined
def _choose_devices(
    arrays: ScheduleArrays, draft: Draft, paths: Paths, move: Move, keep: float, rng: Rng, mix: Mix
) -> None:
    for index in range(move.size[0]):
        task, cut = move.victim[index]["task"], move.victim[index]["cut"]
        if mix.whole_networks:
            if mix.whole_networks == MAY_MOVE_HOME and cut == arrays.first_layer[task] and chance(rng, 0.5):
                draft.home[task] = _some_device(arrays, between(rng, cut, arrays.first_layer[task + 1]), rng)
            pin_to_home(arrays, draft, paths, task)
            continue
        keeps_devices = chance(rng, keep)
        for step in range(cut, arrays.first_layer[task + 1]):
            layer = draft.order[step]
            paths.pin[layer] = (
                arrays.device[draft.option[layer]] if keeps_devices and step < draft.placed[task] else FREE
            )
        if not keeps_devices and chance(rng, mix.new_toll):
            _change_toll(arrays, draft, task, len(paths.opened) > 0, rng, mix)
        if index == 0 and chance(rng, mix.force_device):
            _force_device(arrays, draft, paths, task, cut, rng, mix)


@inlined
def _some_device(arrays: ScheduleArrays, layer: int, rng: Rng) -> int:
    device: int = arrays.device[between(rng, arrays.first_option[layer], arrays.first_option[layer + 1])]
    return device


@inlined
def pin_to_home(arrays: ScheduleArrays, draft: Draft, paths: Paths, task: int) -> None:
    """A layer that the home device cannot run falls back to its own fastest, as it would in a framework."""
    for layer in range(arrays.first_layer[task], arrays.first_layer[task + 1]):
        least = NEVER
        for option in options_of(arrays, layer):
            time = -1 if arrays.device[option] == draft.home[task] else arrays.duration[option]
            if time < least:
                paths.pin[layer], least = arrays.device[option], time


@inlined
def _change_toll(arrays: ScheduleArrays, draft: Draft, task: int, capped: bool, rng: Rng, mix: Mix) -> None:
    if chance(rng, mix.no_toll):
        for column in range(arrays.num_devices + 1):
            draft.toll[task, column] = 0.0
    elif capped and chance(rng, 0.5):
        draft.toll[task, arrays.num_devices] = uniform(rng) ** 3
    else:
        draft.toll[task, between(rng, 0, arrays.num_devices)] = mix.highest_toll * uniform(rng) / (1.1 - uniform(rng))


@inlined
def _force_device(arrays: ScheduleArrays, draft: Draft, paths: Paths, task: int, cut: int, rng: Rng, mix: Mix) -> None:
    """Pin a run of layers to one device, even a slower one, which the programme would never choose for itself."""
    device = _some_device(arrays, draft.order[cut], rng)
    for step in range(cut, cut + 1 + int((arrays.first_layer[task + 1] - cut) * uniform(rng) ** mix.shorter_run)):
        layer = draft.order[step]
        for option in options_of(arrays, layer):
            if arrays.device[option] == device:
                paths.pin[layer] = device


@inlined
def _bring_forward(arrays: ScheduleArrays, draft: Draft, task: int, cut: int, rng: Rng) -> None:
    """Let one layer of a branching network overtake others that it does not wait for."""
    step = between(rng, cut, arrays.first_layer[task + 1])
    layer, target = draft.order[step], between(rng, cut, step + 1)
    while step > target:
        for before in predecessors_of(arrays, layer):
            if before == draft.order[step - 1]:
                return
        draft.order[step], draft.order[step - 1] = draft.order[step - 1], layer
        step -= 1
