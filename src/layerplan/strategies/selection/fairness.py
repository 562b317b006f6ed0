"""The fair objective, for any solver: the highest floor on shares that a choice meets, then the best sum above it."""

import bisect
from dataclasses import replace

import numpy as np

from layerplan.formulations.bounds.selection.prices import priced
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import Knapsack, keeping, most, tightened, worth
from layerplan.instances.selection.menu import Menu
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints
from layerplan.strategies.selection.errands import errand
from layerplan.strategies.selection.packing import pack

PROBE_SHARE = 0.25
"""Of the time left, for one floor."""
STRIDE_GROWTH = 12


def pack_fairly(menu: Menu, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    shares = menu.shares()
    ceiling = most(menu.knapsack, np.where(menu.allowed, shares, -np.inf)).min()
    floors = np.unique(shares[menu.allowed & (shares <= ceiling)]).tolist()
    budget.record_bound(floors[-1])

    def above(level: int) -> Knapsack | None:
        return keeping(menu.knapsack, menu.allowed & (shares >= floors[level]))

    def probe(level: int, seconds: float) -> Outcome[Ints]:
        return pack(above(level), solver, options, errand(budget, seconds, budget.iterations, any_answer=True))

    def reached(outcome: Outcome[Ints]) -> int:
        budget.record_objective(share := float(shares[outcome.solution].min()))
        return bisect.bisect_left(floors, share)

    best = probe(0, budget.remaining)
    if best.solution is None:
        return best
    low, stride = reached(best), 1
    high = -1 + bisect.bisect(
        range(len(floors)), False, low + 1, key=lambda level: priced(tightened(above(level)), budget) is None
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

    rest = errand(budget, budget.remaining, budget.iterations)
    found = pack(above(low), solver, options, rest)
    assert best.solution is not None
    total = worth(menu.knapsack, best.solution)
    if found.solution is not None and worth(menu.knapsack, found.solution) >= total:
        best, total = found, worth(menu.knapsack, found.solution)
        reached(found)
    rest.record_objective(total)
    doubt = () if rest.proven else (f"The total that breaks ties is not proven best; it is at most {rest.bound:.6g}.",)
    return replace(best, notes=best.notes + doubt, details={"total": float(f"{total:.13g}")})
