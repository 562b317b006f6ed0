"""What a little more of each resource would buy, found by choosing again.

The prices would say it for free, but on a board they mislead: a task cannot take a tenth of an upgrade.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layerplan.instances.budget import Budget
from layerplan.instances.selection.arrays import keeping, most, worth
from layerplan.instances.selection.menu import Menu, build_menu
from layerplan.instances.selection.selection import Selection
from layerplan.instances.vectors import Floats
from layerplan.strategies.selection import auto
from layerplan.strategies.selection.fairness import pack_fairly
from layerplan.strategies.selection.packing import pack

INCREASES = (0.05, 0.1, 0.25)
MOST_RESOURCES = 12
SECONDS_EACH = 0.25


class Margin(NamedTuple):
    gain: float
    changes: dict[str, str]
    """The new variant of each task that would change."""
    proven: bool


class _Answer(NamedTuple):
    objective: float
    choice: dict[str, str]
    proven: bool


def margins(selection: Selection, *, fair: bool) -> dict[str | None, list[Margin]]:
    """For each of the `INCREASES`, by resource and under None for all at once. Gains are over our own best choice."""
    menu, names = build_menu(selection), list(selection.capacity)
    room = menu.knapsack.room
    if (now := _choose(menu, room, fair)) is None:
        return {}
    appetite = most(menu.knapsack, menu.knapsack.use).sum(axis=0)
    scarcest = sorted(np.flatnonzero(room).tolist(), key=lambda r: -appetite[r] / room[r])[:MOST_RESOURCES]
    raised: dict[str | None, Floats] = {names[r]: room * (np.arange(len(room)) == r) for r in scarcest}
    found: dict[str | None, list[Margin]] = {}
    for name, part in (raised | {None: room} if len(raised) > 1 else raised).items():
        best, found[name] = now, []
        for increase in INCREASES:
            then = _choose(menu, room + increase * part, fair) or now._replace(proven=False)
            best = then if then.objective > best.objective + 1e-12 * abs(best.objective) else best
            changes = {task: variant for task, variant in best.choice.items() if variant != now.choice[task]}
            found[name].append(Margin(best.objective - now.objective, changes, now.proven and then.proven))
    return found


def _choose(menu: Menu, room: Floats, fair: bool) -> _Answer | None:
    menu = replace(menu, knapsack=menu.knapsack._replace(room=room))
    budget = Budget(time_limit=SECONDS_EACH, iterations=1, sense="max")
    if fair:
        choice = pack_fairly(menu, auto.SOLVER, auto.Options(), budget).solution
    else:
        choice = pack(keeping(menu.knapsack, menu.allowed), auto.SOLVER, auto.Options(), budget).solution
    if choice is None:
        return None
    objective = float(menu.shares()[choice].min()) if fair else worth(menu.knapsack, choice)
    return _Answer(objective, menu.named(choice), budget.proven)
