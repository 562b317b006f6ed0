"""What the search tries: which tasks to rebuild, from where, in what order and on which devices."""

from typing import NamedTuple

from layerplan.heuristics.chance import Dice, between, chance, uniform
from layerplan.heuristics.scheduling.draft import Draft, end_of
from layerplan.heuristics.scheduling.placing import FREE, Paths
from layerplan.heuristics.scheduling.rebuilding import Move, is_on_time, last_chance, take_off
from layerplan.instances.compiled import inlined, kernel
from layerplan.instances.scheduling.arrays import NEVER, Arrays
from layerplan.instances.scheduling.windows import layers_of, options_of, predecessors_of


class Mix(NamedTuple):
    """The probability of each choice in a move, and how far it goes."""

    from_the_top: float = 0.3
    one_more_rival: float = 0.65
    first_meeting: float = 0.5
    interleave: float = 0.4
    keep_devices: float = 0.3
    keep_devices_interleaved: float = 0.6
    force_device: float = 0.3
    new_toll: float = 0.3
    highest_toll: float = 1.0
    disorder: float = 1.0
    coarse_grain: float = 0.5
    rival_from_the_top: float = 0.1
    longer_run: float = 0.6
    reorder: float = 0.5
    shift: float = 0.5
    lead_first: float = 0.2


@kernel
def first_construction(arrays: Arrays, draft: Draft, paths: Paths, move: Move, dice: Dice, disorder: float) -> None:
    """Empty the board and queue all tasks: short periods first, as their layers are the hardest to fit in later."""
    longest = 0
    for period in arrays.period:
        longest = max(longest, period)
    for task in range(len(arrays.due)):
        first = arrays.first_layer[task]
        take_off(arrays, draft, task, first)
        for layer in layers_of(arrays, task):
            paths.pin[layer], draft.start[layer] = FREE, 0
        for device in range(arrays.devices):
            draft.toll[task, device] = 0.0
        urgency = min(arrays.period[arrays.rhythm[task]], arrays.due[task] - arrays.release[task])
        move.task[task], move.cut[task] = task, first
        move.lag[task] = int(urgency * (1 + disorder * uniform(dice)))


@kernel
def choose_move(arrays: Arrays, draft: Draft, paths: Paths, move: Move, dice: Dice, mix: Mix) -> tuple[int, int]:
    """Take a lead task and some rivals off the board from one moment on. Returns how many, and the grain."""
    lead = _choose_lead(arrays, draft, dice)
    first, last = arrays.first_layer[lead], arrays.first_layer[lead + 1]
    cut = first if chance(dice, mix.from_the_top) else between(dice, first, min(draft.placed[lead] + 1, last))
    since = arrays.release[lead]
    for before in predecessors_of(arrays, draft.order[cut]):
        since = max(since, end_of(arrays, draft, before))
    until = _end_of_task(arrays, draft, lead)
    move.task[0], move.cut[0], move.lag[0] = lead, cut, 0
    count = 1
    while count < len(arrays.due) and chance(dice, mix.one_more_rival if count > 1 else 0.9):
        if not _add_rival(arrays, draft, move, count, since, until, dice, mix):
            break
        count += 1

    interleave = chance(dice, mix.interleave)
    keep = mix.keep_devices_interleaved if interleave else mix.keep_devices
    for index in range(count):
        task = move.task[index]
        keeps_devices = chance(dice, keep)
        for step in range(move.cut[index], arrays.first_layer[task + 1]):
            layer = draft.order[step]
            paths.pin[layer] = draft.option[layer] if keeps_devices and step < draft.placed[task] else FREE
        if not keeps_devices and chance(dice, mix.new_toll):
            _change_toll(arrays, draft, task, dice, mix)
    grain = 0
    if interleave:
        move.lag[0] = int((until - since) * mix.shift * uniform(dice) * (2 * uniform(dice) - 1))
        if chance(dice, mix.coarse_grain):
            grain = int((until - since) * uniform(dice) ** 2)
    else:
        _one_after_another(arrays, draft, move, count, until - since, dice, mix)
        grain = NEVER
    for index in range(count):
        take_off(arrays, draft, move.task[index], move.cut[index])
    if chance(dice, mix.force_device):
        _force_device(arrays, draft, paths, lead, cut, dice, mix)
    if chance(dice, mix.reorder):
        _bring_forward(arrays, draft, lead, cut, dice)
    return count, grain


@inlined
def _choose_lead(arrays: Arrays, draft: Draft, dice: Dice) -> int:
    tasks = len(arrays.due)
    lead = between(dice, 0, tasks)
    if chance(dice, 0.5):
        for offset in range(min(tasks, 64)):
            task = lead + offset if lead + offset < tasks else lead + offset - tasks
            if not is_on_time(arrays, draft, task):
                return task
    return lead


@inlined
def _end_of_task(arrays: Arrays, draft: Draft, task: int) -> int:
    last = arrays.first_layer[task + 1]
    end: int = draft.reach[last - 1] if draft.placed[task] == last else last_chance(arrays, task)
    return end


@inlined
def _add_rival(
    arrays: Arrays, draft: Draft, move: Move, count: int, since: int, until: int, dice: Dice, mix: Mix
) -> bool:
    """Look for a task with a job that is under way between `since` and `until`, and cut it where they meet."""
    for _ in range(8):
        task = between(dice, 0, len(arrays.due))
        taken = False
        for index in range(count):
            taken |= move.task[index] == task
        if taken:
            continue
        circle = arrays.gcd[arrays.rhythm[move.task[0]], arrays.rhythm[task]]
        first_lap = -((until - arrays.release[task]) // circle)
        last_lap = (_end_of_task(arrays, draft, task) - since) // circle
        if first_lap > last_lap:
            continue
        lap = first_lap if chance(dice, mix.first_meeting) else between(dice, first_lap, last_lap + 1)
        cut = arrays.first_layer[task]
        if not chance(dice, mix.rival_from_the_top):
            while cut < draft.placed[task] and end_of(arrays, draft, draft.order[cut]) < since + lap * circle:
                cut += 1
        move.task[count], move.cut[count], move.lag[count] = task, cut, -lap * circle
        return True
    return False


@inlined
def _one_after_another(arrays: Arrays, draft: Draft, move: Move, count: int, span: int, dice: Dice, mix: Mix) -> None:
    """Order the tasks roughly as they end now."""
    for index in range(count):
        task = move.task[index]
        if move.cut[index] < arrays.first_layer[task + 1]:
            noise = int(span * mix.disorder * (2 * uniform(dice) - 1))
            move.lag[index] += _end_of_task(arrays, draft, task) - draft.start[draft.order[move.cut[index]]] + noise
    if chance(dice, mix.lead_first):
        move.lag[0] = -NEVER // 2


@inlined
def _change_toll(arrays: Arrays, draft: Draft, task: int, dice: Dice, mix: Mix) -> None:
    if chance(dice, 0.3):
        for device in range(arrays.devices):
            draft.toll[task, device] = 0.0
    else:
        draft.toll[task, between(dice, 0, arrays.devices)] = mix.highest_toll * uniform(dice) / (1.1 - uniform(dice))


@inlined
def _force_device(arrays: Arrays, draft: Draft, paths: Paths, task: int, cut: int, dice: Dice, mix: Mix) -> None:
    """Pin a run of layers to one device, even a slower one, which the programme would never choose for itself."""
    last = arrays.first_layer[task + 1]
    layer = draft.order[cut]
    device = arrays.device[between(dice, arrays.first_option[layer], arrays.first_option[layer + 1])]
    end = cut + 1 + int((last - cut) * uniform(dice) ** (1 / mix.longer_run) ** 2)
    for step in range(cut, end):
        layer = draft.order[step]
        for option in options_of(arrays, layer):
            if arrays.device[option] == device:
                paths.pin[layer] = option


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
