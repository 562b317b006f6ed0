"""The master problem of a plan's logic-based Benders decomposition: a knapsack that chooses each task's variant.

It knows nothing of schedules but its cuts. Each cut comes from a choice that could not be scheduled, and is one more
resource of the knapsack. A choice is an array with the number of each task's variant, counted through the whole plan.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions
from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.planning.dominance import at_least_as_hard
from layerplan.formulations.planning.loads import FULL_LOAD, LoadBound
from layerplan.formulations.planning.power import least_power_by_variant
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.checker.capacities import POWER_TOLERANCE
from layerplan.instances.scheduling.problem import POWER
from layerplan.instances.selection.arrays import EPSILON, objective_of, restricted_to, task_maxima
from layerplan.instances.selection.compiled import compile_selection
from layerplan.strategies.selection import auto
from layerplan.strategies.selection.stages import solve_knapsack

MASTER_ITERATIONS = 3
"""The selection solver's rounds for one solve.

Larger values give better choices and bounds, and leave less for scheduling.
"""
CAPACITY_WEIGHT = 0.05
"""How much a variant's use of the capacities adds to its heaviness. It is small, to break near ties in device load."""


class BendersCut(NamedTuple):
    """A linear constraint on the choice: the chosen variants' `coefficients` must sum to at most `limit`."""

    coefficients: Floats
    limit: float


class MasterSolution(NamedTuple):
    """What one solve of the master problem found."""

    choice: Ints | None
    bound: float
    """No choice under the same cuts does better. It is -inf if it is proven that there is none."""


class MasterProblem:
    """Proposes choices of variants, and collects the cuts that rule out those without a schedule."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self.plan = plan
        self.budget = budget
        self.compiled = compile_selection(plan.selection())
        self.variants = [variant for task in plan.tasks for variant in task.alternatives]
        self._load_bound = LoadBound(plan)
        self._no_easier: dict[int, list[int]] = {}
        """The cache of `_at_least_as_hard`."""
        knapsack = self.compiled.knapsack
        load = self._load_bound.by_variant(knapsack.origin)  # `origin` numbers all the variants
        self.proven_cuts = [BendersCut(load, FULL_LOAD)]
        """Cuts that remove only choices without a schedule."""
        if POWER in plan.capacity:
            watts_left = plan.capacity[POWER] * (1 + POWER_TOLERANCE) - plan.idle_power
            self.proven_cuts.append(BendersCut(least_power_by_variant(plan), watts_left))
        self.heuristic_cuts: list[BendersCut] = []
        """Cuts that only say where a scheduler gave up. No bound rests on them."""
        shares = knapsack.use / np.where(knapsack.capacity > 0, knapsack.capacity, np.inf)
        self.heaviness: Floats = load + CAPACITY_WEIGHT * shares.sum(axis=1) / max(1, shares.shape[1])
        """An estimate of how hard each variant is to fit. The lightest choice is the one with the lowest sum."""
        self._top_values = task_maxima(knapsack, knapsack.value)
        self.score_resolution = 4 * (len(self._top_values) + 4) * EPSILON * float(np.abs(self._top_values).sum())
        """`lightest` cannot tell scores apart that are closer than this, because of rounding."""

    def score(self, choice: Ints) -> float:
        """Return the choice's objective: the sum of each task's weight times its variant's score."""
        return objective_of(self.compiled.knapsack, choice)

    def named(self, choice: Ints) -> dict[str, str]:
        """Return the name of the chosen variant for each task that has variants."""
        names = self.compiled.named(choice)
        return {task.name: names[task.name] for task in self.plan.tasks if task.variants}

    def count_layers(self, variants: Sequence[int]) -> int:
        """Return how many layers these variants have together."""
        return sum(len(self.variants[variant].layers) for variant in variants)

    def highest_scoring(self, besides: Sequence[Ints] = ()) -> MasterSolution:
        """Find the best choice that is not proven impossible, other than those in `besides`."""
        # Here and in a no-good cut, a limit of n − 0.5 allows n − 1 of the variants, with room for rounding.
        exclusions = [BendersCut(self._indicator(choice.tolist()), len(choice) - 0.5) for choice in besides]
        return self._maximise(self.compiled.knapsack.value, [*self.proven_cuts, *exclusions])

    def lightest(self, min_score: float) -> MasterSolution:
        """Find the choice that is likeliest to have a schedule, among those that pass all cuts and score this much."""
        knapsack = self.compiled.knapsack
        cuts = [*self.proven_cuts, *self.heuristic_cuts]
        if min_score > -math.inf:
            # A knapsack has only upper limits, so limit the score that is given up against each task's best.
            max_shortfall = float(self._top_values.sum()) - min_score + self.score_resolution / 4
            cuts.append(BendersCut(self._top_values[knapsack.task] - knapsack.value, max_shortfall))
        return self._maximise(-self.heaviness, cuts)

    def lightest_without_cuts(self) -> MasterSolution:
        """Find the lightest choice that is within the capacities and meets each task's `min_score`."""
        return self._maximise(-self.heaviness, [])

    def allows(self, choice: Ints) -> bool:
        """Say whether the choice passes every proven cut."""
        return all(cut.coefficients[choice].sum() <= cut.limit for cut in self.proven_cuts)

    def check_load(self, choice: Ints) -> float:
        """Return a lower bound on the busiest device's load. Past `FULL_LOAD`, also cut off every choice as heavy."""
        by_variant = self._load_bound.by_variant(choice)
        load = float(by_variant[choice].sum())
        if load > FULL_LOAD:
            self.proven_cuts.append(BendersCut(by_variant, FULL_LOAD))
        return load

    def add_no_good_cut(self, together: Sequence[int], *, proven: bool) -> None:
        """Rule out every choice that holds all of these variants, or in their place any that are no easier."""
        covered = [other for variant in together for other in self._at_least_as_hard(variant)]
        cuts = self.proven_cuts if proven else self.heuristic_cuts
        cuts.append(BendersCut(self._indicator(covered), len(together) - 0.5))

    def _indicator(self, variants: list[int]) -> Floats:
        """Return 1 for each of these variants, and 0 for all others."""
        return np.bincount(np.array(variants, dtype=int), minlength=len(self.variants)).astype(float)

    def _at_least_as_hard(self, variant: int) -> list[int]:
        """Return `variant`, and the others of its task that have no schedule in any choice in which it has none."""
        if variant not in self._no_easier:
            task = self.compiled.knapsack.task
            siblings = np.flatnonzero(task == task[variant]).tolist()
            self._no_easier[variant] = [
                other for other in siblings if at_least_as_hard(self.plan, self.variants[other], self.variants[variant])
            ]
        return self._no_easier[variant]

    def _maximise(self, value: Floats, cuts: list[BendersCut]) -> MasterSolution:
        """Solve the knapsack with this `value` for each variant, and with the cuts as further resources."""
        base = self.compiled.knapsack
        knapsack = base._replace(
            value=value,
            use=np.ascontiguousarray(np.column_stack([base.use, *(cut.coefficients for cut in cuts)])),
            capacity=np.append(base.capacity, [cut.limit for cut in cuts]),
        )
        budget = self.budget.sub_budget(math.inf, MASTER_ITERATIONS, sense="max")
        outcome = solve_knapsack(restricted_to(knapsack, self.compiled.allowed), auto.SOLVER, NoOptions(), budget)
        bound = -math.inf if outcome.infeasible or budget.bound is None else budget.bound
        return MasterSolution(outcome.solution, bound)
