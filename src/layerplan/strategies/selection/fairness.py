"""The fair objective, for any solver: the highest floor on shares that a choice meets, then the best sum above it."""

import bisect
from dataclasses import replace

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.selection.lagrangian import relax
from layerplan.instances.selection.arrays import Knapsack, keeping, most, objective_of, tightened
from layerplan.instances.selection.compiled import CompiledSelection
from layerplan.strategies.selection.stages import attempt

PROBE_SHARE = 0.25
"""Of the time left, for one floor."""
STRIDE_GROWTH = 12


def attempt_fair(compiled: CompiledSelection, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    shares = compiled.shares()
    ceiling = most(compiled.knapsack, np.where(compiled.allowed, shares, -np.inf)).min()
    floors = np.unique(shares[compiled.allowed & (shares <= ceiling)]).tolist()
    budget.record_bound(floors[-1])

    def above(level: int) -> Knapsack | None:
        return keeping(compiled.knapsack, compiled.allowed & (shares >= floors[level]))

    def probe(level: int, seconds: float) -> Outcome[Ints]:
        return attempt(
            above(level),
            solver,
            options,
            budget.sub_budget(seconds, budget.iterations, sense="max", first_is_enough=True),
        )

    def reached(outcome: Outcome[Ints]) -> int:
        budget.record_objective(share := float(shares[outcome.solution].min()))
        return bisect.bisect_left(floors, share)

    best = probe(0, budget.remaining)
    if best.solution is None:
        return best
    low, stride = reached(best), 1
    high = -1 + bisect.bisect(
        range(len(floors)), False, low + 1, key=lambda level: relax(tightened(above(level)), budget) is None
    )
    budget.record_bound(floors[high])
    # The highest floor that the prices allow is nearly always met, or missed by little. So step down from it.
    while low < high and not budget.interrupted:
        level = max(high + 1 - stride, (low + high + 1) // 2)
        if (found := probe(level, PROBE_SHARE * budget.remaining)).solution is not None:
            best, low = found, reached(found)
            continue
        high, stride = level - 1, stride * STRIDE_GROWTH
        if found.infeasible:
            budget.record_bound(floors[high])

    rest = budget.sub_budget(budget.remaining, budget.iterations, sense="max")
    found = attempt(above(low), solver, options, rest)
    assert best.solution is not None
    total = objective_of(compiled.knapsack, best.solution)
    if found.solution is not None and objective_of(compiled.knapsack, found.solution) >= total:
        best, total = found, objective_of(compiled.knapsack, found.solution)
        reached(found)
    rest.record_objective(total)
    doubt = () if rest.proven else (f"The total that breaks ties is not proven best; it is at most {rest.bound:.6g}.",)
    return replace(best, notes=best.notes + doubt, details={"total": float(f"{total:.13g}")})
