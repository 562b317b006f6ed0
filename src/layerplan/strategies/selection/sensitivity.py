"""Sensitivity analysis of a selection: what a little more of each resource would buy, found by solving again.

The Lagrangian prices would say it for free, but with few tasks they mislead: a task cannot take a tenth of an upgrade.

A choice is one variant for each task.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.selection.arrays import objective_of, restricted_to, task_maxima
from layerplan.instances.selection.compiled import CompiledSelection, compile_selection
from layerplan.instances.selection.problem import Selection
from layerplan.strategies.selection import auto
from layerplan.strategies.selection.fairness import solve_fair
from layerplan.strategies.selection.stages import solve_knapsack

INCREASES = (0.05, 0.1, 0.25)
"""The fractions by which a capacity is raised."""
MAX_RESOURCES = 12
"""How many resources are analysed, scarcest first. Each costs a solve for each increase."""
SECONDS_EACH = 0.25
"""The time limit of each solve. A larger value proves more of the gains, and slows the report."""


class Improvement(NamedTuple):
    """What one increase in capacity buys."""

    gain: float
    """How much the objective rises."""
    changes: dict[str, str]
    """The new variant of each task that would change."""
    proven: bool
    """Whether the new choice is proven optimal."""


class _SolvedSelection(NamedTuple):
    """The best choice found at one set of capacities."""

    objective: float
    choice: dict[str, str]
    proven: bool


def improvements(
    selection: Selection, choice: dict[str, str], *, fair: bool
) -> tuple[Improvement, dict[str | None, list[Improvement]]]:
    """Return what can be gained over a choice that fits: with no more capacity, and with each of the `INCREASES`.

    The second value has a list for each resource's name, and under None a list for raising all capacities at once.
    """
    compiled = compile_selection(selection)
    names = list(selection.capacity)
    capacity = compiled.knapsack.capacity
    # Each chosen variant's place within its task. Adding the task's `first` variant gives its number in the knapsack.
    ranks = [[variant.name for variant in task.variants].index(choice[task.name]) for task in selection.tasks]
    given = _SolvedSelection(_objective(compiled, compiled.knapsack.first[: len(ranks)] + ranks, fair), choice, False)

    def improved(best: _SolvedSelection, capacities: Floats) -> _SolvedSelection:
        """Solve at these capacities, and return the better of that choice and `best`."""
        found = _choose(compiled, capacities, fair) or best._replace(proven=False)
        is_better = found.objective > best.objective + 1e-12 * abs(best.objective)
        return found if is_better else best._replace(proven=found.proven)

    def improvement(best: _SolvedSelection) -> Improvement:
        changes = {task: variant for task, variant in best.choice.items() if variant != choice[task]}
        return Improvement(best.objective - given.objective, changes, best.proven)

    baseline = improved(given, capacity)
    max_demand = task_maxima(compiled.knapsack, compiled.knapsack.use).sum(axis=0)
    scarcest = sorted(
        np.flatnonzero(capacity).tolist(), key=lambda resource: -max_demand[resource] / capacity[resource]
    )[:MAX_RESOURCES]
    # For each case, the capacities that grow, with 0 for those that stay.
    raised: dict[str | None, Floats] = {
        names[resource]: capacity * (np.arange(len(capacity)) == resource) for resource in scarcest
    }
    found: dict[str | None, list[Improvement]] = {}
    if len(raised) > 1:
        raised[None] = capacity
    for name, growing in raised.items():
        best = baseline
        found[name] = []
        for increase in INCREASES:
            best = improved(best, capacity + increase * growing)
            found[name].append(improvement(best))
    return improvement(baseline), found


def _choose(compiled: CompiledSelection, capacity: Floats, fair: bool) -> _SolvedSelection | None:
    """Solve the selection briefly at these capacities. None means that no choice was found."""
    compiled = replace(compiled, knapsack=compiled.knapsack._replace(capacity=capacity))
    budget = Budget(time_limit=SECONDS_EACH, iterations=1, sense="max")
    if fair:
        choice = solve_fair(compiled, auto.SOLVER, NoOptions(), budget).solution
    else:
        choice = solve_knapsack(
            restricted_to(compiled.knapsack, compiled.allowed), auto.SOLVER, NoOptions(), budget
        ).solution
    if choice is None:
        return None
    return _SolvedSelection(_objective(compiled, choice, fair), compiled.named(choice), budget.proven)


def _objective(compiled: CompiledSelection, choice: Ints, fair: bool) -> float:
    return float(compiled.shares()[choice].min()) if fair else objective_of(compiled.knapsack, choice)
