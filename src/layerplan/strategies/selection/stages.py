"""The stages that a knapsack goes through with any solver: presolve, Lagrangian bound, then search."""

from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.selection.granularity import granularity_of, rounded_down
from layerplan.formulations.selection.lagrangian import relax
from layerplan.instances.selection.arrays import Knapsack, tightened
from layerplan.strategies.pipeline import Presolved, search


def presolve(knapsack: Knapsack | None, budget: Budget) -> Presolved:
    """Drop what cannot matter, and bound the rest by its Lagrangian relaxation. Either may prove that nothing fits."""
    relaxation = relax(tightened(knapsack), budget)
    if relaxation is None:
        return Presolved()
    return Presolved(relaxation, rounded_down(relaxation.bound, granularity_of(relaxation.knapsack.value)))


def solve_knapsack(knapsack: Knapsack | None, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    """Presolve the knapsack and run the solver on it. The answer holds the variants' numbers in the file."""
    presolved = presolve(knapsack, budget)
    outcome = search(presolved, solver.run, options, budget)
    if outcome.solution is None:
        return outcome
    return replace(outcome, solution=presolved.instance.knapsack.origin[outcome.solution])
