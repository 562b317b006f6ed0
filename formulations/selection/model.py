"""The MIP: one binary per variant. Only the solver process and `export` import this, and Pyomo with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyomo.core as pyo

from layerplan.core.vectors import Floats, Ints
from layerplan.instances.selection.arrays import Knapsack


class ChoiceModel:
    def __init__(
        self, knapsack: Knapsack, start: Ints | None = None, refused: Sequence[Ints] = (), shares: Floats | None = None
    ) -> None:
        """With `shares`, by variant, it maximises the smallest that any task gets."""
        self._knapsack, self.model = knapsack, pyo.ConcreteModel("selection")
        first = knapsack.first
        places = zip(
            knapsack.task.tolist(), (knapsack.origin - knapsack.origin[first[knapsack.task]]).tolist(), strict=True
        )
        self.model.take = pyo.Var(list(places), within=pyo.Binary)
        self._take = list(self.model.take.values())
        self._own = [np.arange(first[task], first[task + 1]) for task in range(len(first) - 1)]
        self._one_each()
        self._capacities()
        self._refusals(refused)
        goal = self._sum(knapsack.value, np.arange(len(self._take))) if shares is None else self._least_share(shares)
        self.model.objective = pyo.Objective(expr=goal, sense=pyo.maximize)
        if start is not None:
            for variable, taken in zip(self._take, np.bincount(start, minlength=len(self._take)).tolist(), strict=True):
                variable.set_value(taken)

    def decode(self) -> Ints:
        return np.flatnonzero([variable.value for variable in self._take])

    def _sum(self, factors: Floats, variants: Ints) -> Any:
        variables = [self._take[variant] for variant in variants.tolist()]
        return pyo.expr.LinearExpression(linear_coefs=factors[variants].tolist(), linear_vars=variables)

    def _one_each(self) -> None:
        """sum of take[t, v] over v = 1"""
        ones = np.ones(len(self._take))
        self.model.one = pyo.Constraint(range(len(self._own)), rule=lambda _, t: self._sum(ones, self._own[t]) == 1)

    def _capacities(self) -> None:
        """sum of use[t, v, r] take[t, v] <= room[r]"""
        use, capacity = self._knapsack.use, self._knapsack.capacity.tolist()
        self.model.capacity = pyo.Constraint(
            np.flatnonzero(use.any(axis=0)).tolist(),
            rule=lambda _, r: self._sum(use[:, r], np.flatnonzero(use[:, r])) <= capacity[r],
        )

    def _refusals(self, refused: Sequence[Ints]) -> None:
        """sum of take over a refused choice <= tasks - 1"""
        ones = np.ones(len(self._take))
        self.model.refusal = pyo.Constraint(
            range(len(refused)), rule=lambda _, n: self._sum(ones, refused[n]) <= len(self._own) - 1
        )

    def _least_share(self, shares: Floats) -> Any:
        """least <= sum of share[t, v] take[t, v] over v"""
        least = self.model.least = pyo.Var(bounds=(float(shares.min()), 1))
        self.model.share = pyo.Constraint(
            range(len(self._own)), rule=lambda _, t: least <= self._sum(shares, self._own[t])
        )
        return least
