"""The max-min fair objective of a selection, by a threshold search that works with any solver.

A variant's share is its score divided by its task's best score. The search finds the highest threshold at which the
variants with at least that share still give a choice that fits. It then maximises the total score among those variants.
"""

import bisect
from dataclasses import replace

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.selection.lagrangian import relax
from layerplan.instances.selection.arrays import Knapsack, objective_of, restricted_to, task_maxima, tightened
from layerplan.instances.selection.compiled import CompiledSelection
from layerplan.strategies.selection.stages import solve_knapsack

PROBE_SHARE = 0.25
"""The fraction of the remaining time that one threshold gets.

A larger value decides harder thresholds, but tries fewer.
"""
STRIDE_GROWTH = 12
"""The factor on the step down from the top after each failed threshold. A larger value turns into bisection sooner."""


def solve_fair(compiled: CompiledSelection, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    """Maximise the smallest share that any task gets, and break ties by the total score, which the details give."""
    shares = compiled.shares()
    highest_possible = task_maxima(compiled.knapsack, np.where(compiled.allowed, shares, -np.inf)).min()
    thresholds = np.unique(shares[compiled.allowed & (shares <= highest_possible)]).tolist()
    budget.record_bound(thresholds[-1])

    def knapsack_at(index: int) -> Knapsack | None:
        """Keep the variants that meet `thresholds[index]`."""
        return restricted_to(compiled.knapsack, compiled.allowed & (shares >= thresholds[index]))

    def is_ruled_out(index: int) -> bool:
        return relax(tightened(knapsack_at(index)), budget) is None

    def probe(index: int, seconds: float) -> Outcome[Ints]:
        """Look for any choice that meets `thresholds[index]`."""
        knapsack = knapsack_at(index)
        sub_budget = budget.sub_budget(seconds, budget.iterations, sense="max", first_is_enough=True)
        return solve_knapsack(knapsack, solver, options, sub_budget)

    def record(outcome: Outcome[Ints]) -> int:
        """Report the choice's smallest share, and return the index of that threshold."""
        share = float(shares[outcome.solution].min())
        budget.record_objective(share)
        return bisect.bisect_left(thresholds, share)

    best = probe(0, budget.remaining)
    if best.solution is None:
        return best
    # `low` indexes the highest threshold that is met, and `high` the highest that is still worth trying. At first that
    # is the one below the first that the relaxation rules out.
    low = record(best)
    high = bisect.bisect(range(len(thresholds)), False, low + 1, key=is_ruled_out) - 1
    budget.record_bound(thresholds[high])
    # The highest threshold that the relaxation allows is nearly always met, or missed by little. So step down from it.
    stride = 1
    while low < high and not budget.interrupted:
        index = max(high + 1 - stride, (low + high + 1) // 2)
        found = probe(index, PROBE_SHARE * budget.remaining)
        if found.solution is not None:
            best = found
            low = record(found)
            continue
        high = index - 1
        stride *= STRIDE_GROWTH
        if found.infeasible:
            budget.record_bound(thresholds[high])

    # Break ties: maximise the total at the threshold that was reached.
    rest = budget.sub_budget(budget.remaining, budget.iterations, sense="max")
    found = solve_knapsack(knapsack_at(low), solver, options, rest)
    assert best.solution is not None
    total = objective_of(compiled.knapsack, best.solution)
    if found.solution is not None and objective_of(compiled.knapsack, found.solution) >= total:
        best = found
        total = objective_of(compiled.knapsack, found.solution)
        record(found)
    rest.record_objective(total)
    notes = best.notes
    if not rest.proven:
        notes += (f"The total that breaks ties is not proven best; it is at most {rest.bound:.6g}.",)
    return replace(best, notes=notes, details={"total": float(f"{total:.13g}")})
