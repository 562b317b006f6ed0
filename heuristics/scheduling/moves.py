"""What the search tries: in what order the victims go back, and on which devices."""

from layerplan.heuristics.chance import Dice, between, chance, uniform
from layerplan.heuristics.scheduling.costs import Terms, end_of_task
from layerplan.heuristics.scheduling.draft import Draft
from layerplan.heuristics.scheduling.links import Links
from layerplan.heuristics.scheduling.mix import MAY_MOVE_HOME, Mix
from layerplan.heuristics.scheduling.phases import add_phase_group, choose_phase, set_phase
from layerplan.heuristics.scheduling.placing import FREE, NONE, Paths
from layerplan.heuristics.scheduling.readiness import inputs_done
from layerplan.heuristics.scheduling.rebuilding import Move, enlist, take_victims_off
from layerplan.heuristics.scheduling.victims import add_fellow_jobs, add_followers, add_rival, choose_lead
from layerplan.instances.compiled import inlined, kernel
from layerplan.instances.scheduling.arrays import FIXED, NEVER, Arrays
from layerplan.instances.scheduling.windows import options_of, predecessors_of

MOST_JOBS_MOVED = 500
"""Of one task in one move, whose time grows with the square of its victims."""


@kernel
def choose_move(
    arrays: Arrays, links: Links, draft: Draft, paths: Paths, move: Move, terms: Terms, dice: Dice, mix: Mix
) -> int:
    """Take a lead task and some rivals off the board from one moment on. Returns the grain for putting them back."""
    lead = choose_lead(arrays, draft, terms, dice, mix)
    first, last = arrays.first_layer[lead], arrays.first_layer[lead + 1]
    jobs = arrays.first_job[arrays.source[lead] + 1] - arrays.first_job[arrays.source[lead]]
    new_phase = arrays.phase[lead] != FIXED and jobs <= MOST_JOBS_MOVED and chance(dice, mix.new_phase)
    phase = choose_phase(arrays, draft, lead, dice) if new_phase else 0
    from_the_top = new_phase or chance(dice, mix.from_the_top)
    cut = first if from_the_top else between(dice, first, min(draft.placed[lead] + 1, last))
    shift = phase - draft.phase[lead] if new_phase else 0
    since = inputs_done(arrays, draft, draft.order[cut])
    span = max(0, end_of_task(arrays, draft, lead) - since)

    move.size[0] = 0
    enlist(move, lead, cut, 0)
    if new_phase:
        add_phase_group(arrays, move, lead)
    if 1 < jobs <= MOST_JOBS_MOVED and chance(dice, mix.all_jobs * (1 + 3 * links.capped)):
        add_fellow_jobs(arrays, move, lead)
    wanted = chance(dice, mix.first_rival)
    while wanted and add_rival(arrays, draft, move, since + shift, since + shift + span, dice, mix):
        wanted = chance(dice, mix.one_more_rival)
    add_followers(arrays, links, move)

    interleave = chance(dice, mix.interleave)
    _choose_devices(
        arrays, draft, paths, move, mix.keep_devices_interleaved if interleave else mix.keep_devices, dice, mix
    )
    grain = (
        _interleaved(move, span, dice, mix) if interleave else _one_after_another(arrays, draft, move, span, dice, mix)
    )
    if chance(dice, mix.hold_back):
        move.victim[0]["not_before"] = draft.start[draft.order[cut]] + shift + int(span * uniform(dice) ** 2)
    take_victims_off(arrays, links, draft, paths, move)
    if new_phase:
        set_phase(arrays, draft, move, lead, phase)
    if links.reorderable[lead] and chance(dice, mix.reorder):
        _bring_forward(arrays, draft, lead, cut, dice)
    return -1 if mix.layer_by_layer else grain


@inlined
def _interleaved(move: Move, span: int, dice: Dice, mix: Mix) -> int:
    move.victim[0]["lag"] = int(span * mix.shift * uniform(dice) * (2 * uniform(dice) - 1))
    return int(span * uniform(dice) ** 2) if chance(dice, mix.coarse_grain) else 0


@inlined
def _one_after_another(arrays: Arrays, draft: Draft, move: Move, span: int, dice: Dice, mix: Mix) -> int:
    """Order the tasks roughly as they end now."""
    for index in range(move.size[0]):
        victim = move.victim[index]
        left = end_of_task(arrays, draft, victim["task"]) - draft.start[draft.order[victim["cut"]]]
        victim["lag"] += (
            left + int(span * mix.disorder * (2 * uniform(dice) - 1)) + (victim["model"] != NONE) * NEVER // 4
        )
    if chance(dice, mix.lead_first):
        move.victim[0]["lag"] = -NEVER // 2
    return NEVER


@inlined
def _choose_devices(arrays: Arrays, draft: Draft, paths: Paths, move: Move, keep: float, dice: Dice, mix: Mix) -> None:
    for index in range(move.size[0]):
        task, cut = move.victim[index]["task"], move.victim[index]["cut"]
        if mix.whole_networks:
            if mix.whole_networks == MAY_MOVE_HOME and cut == arrays.first_layer[task] and chance(dice, 0.5):
                draft.home[task] = _some_device(arrays, between(dice, cut, arrays.first_layer[task + 1]), dice)
            pin_to_home(arrays, draft, paths, task)
            continue
        keeps_devices = chance(dice, keep)
        for step in range(cut, arrays.first_layer[task + 1]):
            layer = draft.order[step]
            paths.pin[layer] = (
                arrays.device[draft.option[layer]] if keeps_devices and step < draft.placed[task] else FREE
            )
        if not keeps_devices and chance(dice, mix.new_toll):
            _change_toll(arrays, draft, task, len(paths.opened) > 0, dice, mix)
        if index == 0 and chance(dice, mix.force_device):
            _force_device(arrays, draft, paths, task, cut, dice, mix)


@inlined
def _some_device(arrays: Arrays, layer: int, dice: Dice) -> int:
    device: int = arrays.device[between(dice, arrays.first_option[layer], arrays.first_option[layer + 1])]
    return device


@inlined
def pin_to_home(arrays: Arrays, draft: Draft, paths: Paths, task: int) -> None:
    """A layer that the home device cannot run falls back to its own fastest, as it would in a framework."""
    for layer in range(arrays.first_layer[task], arrays.first_layer[task + 1]):
        least = NEVER
        for option in options_of(arrays, layer):
            time = -1 if arrays.device[option] == draft.home[task] else arrays.duration[option]
            if time < least:
                paths.pin[layer], least = arrays.device[option], time


@inlined
def _change_toll(arrays: Arrays, draft: Draft, task: int, capped: bool, dice: Dice, mix: Mix) -> None:
    if chance(dice, mix.no_toll):
        for column in range(arrays.devices + 1):
            draft.toll[task, column] = 0.0
    elif capped and chance(dice, 0.5):
        draft.toll[task, arrays.devices] = uniform(dice) ** 3
    else:
        draft.toll[task, between(dice, 0, arrays.devices)] = mix.highest_toll * uniform(dice) / (1.1 - uniform(dice))


@inlined
def _force_device(arrays: Arrays, draft: Draft, paths: Paths, task: int, cut: int, dice: Dice, mix: Mix) -> None:
    """Pin a run of layers to one device, even a slower one, which the programme would never choose for itself."""
    device = _some_device(arrays, draft.order[cut], dice)
    for step in range(cut, cut + 1 + int((arrays.first_layer[task + 1] - cut) * uniform(dice) ** mix.shorter_run)):
        layer = draft.order[step]
        for option in options_of(arrays, layer):
            if arrays.device[option] == device:
                paths.pin[layer] = device


@inlined
def _bring_forward(arrays: Arrays, draft: Draft, task: int, cut: int, dice: Dice) -> None:
    """Let one layer of a branching network overtake others that it does not wait for."""
    step = between(dice, cut, arrays.first_layer[task + 1])
    layer, target = draft.order[step], between(dice, cut, step + 1)
    while step > target:
        for before in predecessors_of(arrays, layer):
            if before == draft.order[step - 1]:
                return
        draft.order[step], draft.order[step - 1] = draft.order[step - 1], layer
        step -= 1
