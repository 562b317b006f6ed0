"""What a little more of each resource would buy, found by choosing again.

The prices would say it for free, but on a board they mislead: a task cannot take a tenth of an upgrade.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions
from layerplan.core.vectors import Floats
from layerplan.instances.selection.arrays import keeping, most, objective_of
from layerplan.instances.selection.compiled import CompiledSelection, compile_selection
from layerplan.instances.selection.problem import Selection
from layerplan.strategies.selection import auto
from layerplan.strategies.selection.fairness import attempt_fair
from layerplan.strategies.selection.stages import attempt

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
    compiled, names = compile_selection(selection), list(selection.capacity)
    capacity = compiled.knapsack.capacity
    if (now := _choose(compiled, capacity, fair)) is None:
        return {}
    appetite = most(compiled.knapsack, compiled.knapsack.use).sum(axis=0)
    scarcest = sorted(np.flatnonzero(capacity).tolist(), key=lambda r: -appetite[r] / capacity[r])[:MOST_RESOURCES]
    raised: dict[str | None, Floats] = {names[r]: capacity * (np.arange(len(capacity)) == r) for r in scarcest}
    found: dict[str | None, list[Margin]] = {}
    for name, part in (raised | {None: capacity} if len(raised) > 1 else raised).items():
        best, found[name] = now, []
        for increase in INCREASES:
            then = _choose(compiled, capacity + increase * part, fair) or now._replace(proven=False)
            best = then if then.objective > best.objective + 1e-12 * abs(best.objective) else best
            changes = {task: variant for task, variant in best.choice.items() if variant != now.choice[task]}
            found[name].append(Margin(best.objective - now.objective, changes, now.proven and then.proven))
    return found


def _choose(compiled: CompiledSelection, capacity: Floats, fair: bool) -> _Answer | None:
    compiled = replace(compiled, knapsack=compiled.knapsack._replace(capacity=capacity))
    budget = Budget(time_limit=SECONDS_EACH, iterations=1, sense="max")
    if fair:
        choice = attempt_fair(compiled, auto.SOLVER, NoOptions(), budget).solution
    else:
        choice = attempt(keeping(compiled.knapsack, compiled.allowed), auto.SOLVER, NoOptions(), budget).solution
    if choice is None:
        return None
    objective = float(compiled.shares()[choice].min()) if fair else objective_of(compiled.knapsack, choice)
    return _Answer(objective, compiled.named(choice), budget.proven)
