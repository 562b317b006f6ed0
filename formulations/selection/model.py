"""The MIP of a selection, with one binary per variant. Only the solver process and `export` import it, and Pyomo."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyomo.core as pyo

from layerplan.core.vectors import Floats, Ints
from layerplan.instances.selection.arrays import Knapsack


class ChoiceModel:
    """The Pyomo model of a knapsack, in which take[t, v] is 1 when task t runs its variant v.

    It maximises the total value or, given each variant's `shares`, the smallest share that any task gets. A share is
    a score as a fraction of its task's best. `start` is a choice for the solver to begin from, and the `refused`
    choices are cut off.
    """

    def __init__(
        self, knapsack: Knapsack, start: Ints | None = None, refused: Sequence[Ints] = (), shares: Floats | None = None
    ) -> None:
        self._knapsack = knapsack
        self.model = pyo.ConcreteModel("selection")
        first = knapsack.first
        # `origin` is a variant's number in the file. It names the variables, and still counts any dropped variants.
        rank_in_task = knapsack.origin - knapsack.origin[first[knapsack.task]]
        places = zip(knapsack.task.tolist(), rank_in_task.tolist(), strict=True)
        self.model.take = pyo.Var(list(places), within=pyo.Binary)
        self._take = list(self.model.take.values())
        self._variants_of = [np.arange(first[task], first[task + 1]) for task in range(len(first) - 1)]
        self._one_each()
        self._capacities()
        self._no_good_cuts(refused)
        goal = self._sum(knapsack.value, np.arange(len(self._take))) if shares is None else self._least_share(shares)
        self.model.objective = pyo.Objective(expr=goal, sense=pyo.maximize)
        if start is not None:
            for variable, taken in zip(self._take, np.bincount(start, minlength=len(self._take)).tolist(), strict=True):
                variable.set_value(taken)

    def decode(self) -> Ints:
        """Return the choice that the variables' values stand for."""
        return np.flatnonzero([variable.value for variable in self._take])

    def _sum(self, factors: Floats, variants: Ints) -> Any:
        """Return the sum of factors[v] take[v] over these variants."""
        variables = [self._take[variant] for variant in variants.tolist()]
        return pyo.expr.LinearExpression(linear_coefs=factors[variants].tolist(), linear_vars=variables)

    def _one_each(self) -> None:
        """Give each task one variant: the sum of take[t, v] over v is 1."""
        ones = np.ones(len(self._take))
        self.model.one = pyo.Constraint(
            range(len(self._variants_of)), rule=lambda _, task: self._sum(ones, self._variants_of[task]) == 1
        )

    def _capacities(self) -> None:
        """Keep each resource within its capacity: the sum of use[t, v, r] take[t, v] is at most capacity[r]."""
        use = self._knapsack.use
        capacity = self._knapsack.capacity.tolist()
        self.model.capacity = pyo.Constraint(
            np.flatnonzero(use.any(axis=0)).tolist(),
            rule=lambda _, resource: (
                self._sum(use[:, resource], np.flatnonzero(use[:, resource])) <= capacity[resource]
            ),
        )

    def _no_good_cuts(self, refused: Sequence[Ints]) -> None:
        """Cut off each refused choice: the sum of take over its variants is at most the number of tasks minus 1."""
        ones = np.ones(len(self._take))
        self.model.refusal = pyo.Constraint(
            range(len(refused)), rule=lambda _, index: self._sum(ones, refused[index]) <= len(self._variants_of) - 1
        )

    def _least_share(self, shares: Floats) -> Any:
        """Add and return the variable `least`, which is at most the sum of share[t, v] take[t, v] for each task t."""
        least = pyo.Var(bounds=(float(shares.min()), 1))
        self.model.least = least
        self.model.share = pyo.Constraint(
            range(len(self._variants_of)), rule=lambda _, task: least <= self._sum(shares, self._variants_of[task])
        )
        return least
