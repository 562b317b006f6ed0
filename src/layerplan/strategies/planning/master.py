"""The choices that are still in question. Each lesson from a failed choice is one more resource of the knapsack."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions
from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.planning.dominance import at_least_as_hard
from layerplan.formulations.planning.loads import FULL, Loads
from layerplan.instances.planning.problem import Plan
from layerplan.instances.selection.arrays import EPSILON, keeping, most, objective_of
from layerplan.instances.selection.compiled import compile_selection
from layerplan.strategies.selection import auto
from layerplan.strategies.selection.stages import attempt

ROUNDS_PER_QUESTION = 3
USES_AGAINST_LOAD = 0.05
"""Among choices of about the same load, the one that uses less of the capacities is the lighter."""


class Rule(NamedTuple):
    """The chosen variants' `use` must sum to at most `room`."""

    use: Floats
    room: float


class Candidate(NamedTuple):
    choice: Ints | None
    bound: float
    """No choice under the same rules does better. It is -inf if there is provenly none."""


class Candidates:
    def __init__(self, plan: Plan, budget: Budget) -> None:
        self.plan, self.budget, self.compiled = plan, budget, compile_selection(plan.selection())
        self.variants = [variant for task in plan.tasks for variant in task.alternatives]
        self.proven: list[Rule] = []
        self.doubts: list[Rule] = []
        """Rules that only say where the search gave up. No bound rests on them."""
        self._loads, self._no_easier = Loads(plan), dict[int, list[int]]()
        knapsack = self.compiled.knapsack
        load = self._loads.by_variant(knapsack.origin)
        shares = knapsack.use / np.where(knapsack.capacity > 0, knapsack.capacity, np.inf)
        self.heaviness: Floats = load + USES_AGAINST_LOAD * shares.sum(axis=1) / max(1, shares.shape[1])
        self.proven.append(Rule(load, FULL))
        self._top = most(knapsack, knapsack.value)
        self.score_resolution = 4 * (len(self._top) + 4) * EPSILON * float(np.abs(self._top).sum())
        """`lightest` cannot tell scores apart that are closer than this."""

    def score(self, choice: Ints) -> float:
        return objective_of(self.compiled.knapsack, choice)

    def named(self, choice: Ints) -> dict[str, str]:
        names = self.compiled.named(choice)
        return {task.name: names[task.name] for task in self.plan.tasks if task.variants}

    def best(self, besides: Sequence[Ints] = ()) -> Candidate:
        """The highest-scoring choice that is not proven impossible."""
        others = [Rule(self._marking(choice.tolist()), len(choice) - 0.5) for choice in besides]
        return self._ask(self.compiled.knapsack.value, [*self.proven, *others])

    def lightest(self, least_score: float) -> Candidate:
        """Of the choices that score this much and are not in doubt, the likeliest to have a schedule."""
        knapsack, rules = self.compiled.knapsack, [*self.proven, *self.doubts]
        if least_score > -math.inf:
            room = float(self._top.sum()) - least_score + self.score_resolution / 4
            rules.append(Rule(self._top[knapsack.task] - knapsack.value, room))
        return self._ask(-self.heaviness, rules)

    def lightest_of_all(self) -> Candidate:
        """Within the capacities and floors, whatever has been learnt."""
        return self._ask(-self.heaviness, [])

    def allows(self, choice: Ints) -> bool:
        """Whether the choice is not yet proven impossible."""
        return all(rule.use[choice].sum() <= rule.room for rule in self.proven)

    def load(self, choice: Ints) -> float:
        """A lower bound on the busiest device's load. Past 1, every choice that is as heavy is ruled out with it."""
        by_variant = self._loads.by_variant(choice)
        if (load := float(by_variant[choice].sum())) > FULL:
            self.proven.append(Rule(by_variant, FULL))
        return load

    def rule_out(self, together: Sequence[int], *, proven: bool) -> None:
        """These variants have no schedule together, and so neither have any that are no easier."""
        marked = self._marking([other for variant in together for other in self._at_least_as_hard(variant)])
        (self.proven if proven else self.doubts).append(Rule(marked, len(together) - 0.5))

    def _marking(self, variants: list[int]) -> Floats:
        return np.bincount(np.array(variants, dtype=int), minlength=len(self.variants)).astype(float)

    def _at_least_as_hard(self, variant: int) -> list[int]:
        if variant not in self._no_easier:
            task, light = self.compiled.knapsack.task, self.variants[variant]
            rivals = np.flatnonzero(task == task[variant]).tolist()
            self._no_easier[variant] = [x for x in rivals if at_least_as_hard(self.plan, self.variants[x], light)]
        return self._no_easier[variant]

    def _ask(self, value: Floats, rules: list[Rule]) -> Candidate:
        base = self.compiled.knapsack
        knapsack = base._replace(
            value=value,
            use=np.ascontiguousarray(np.column_stack([base.use, *(rule.use for rule in rules)])),
            capacity=np.append(base.capacity, [rule.room for rule in rules]),
        )
        budget = self.budget.sub_budget(math.inf, ROUNDS_PER_QUESTION, sense="max")
        outcome = attempt(keeping(knapsack, self.compiled.allowed), auto.SOLVER, NoOptions(), budget)
        return Candidate(outcome.solution, -math.inf if outcome.infeasible or budget.bound is None else budget.bound)
