"""One knapsack through one solver: tighten it, price it, solve it."""

from dataclasses import replace

from layerplan.formulations.bounds.selection.grain import grain_of, rounded_down
from layerplan.formulations.bounds.selection.prices import priced
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import Knapsack, tightened
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints


def pack(knapsack: Knapsack | None, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    """The answer holds the variants' numbers in the file."""
    if (market := priced(tightened(knapsack), budget)) is None:
        return Outcome(infeasible=True)
    budget.record_bound(rounded_down(market.bound, grain_of(market.knapsack.value)))
    outcome = solver.run(market, options, budget)
    return outcome if outcome.solution is None else replace(outcome, solution=market.knapsack.origin[outcome.solution])
