"""The one repair and local search, which every heuristic shares."""

import math

from layerplan.core.jit.decorators import entry_point, inlined, kernel
from layerplan.heuristics.rng import between
from layerplan.heuristics.selection.basket import Basket, fine_after, fits_after, fits_now, take, weigh
from layerplan.heuristics.selection.greedy import construct
from layerplan.heuristics.selection.walking import walk
from layerplan.instances.selection.arrays import Knapsack, Relaxation

MARGINS = (0.0, 0.5, 1.5, 4.0)
"""With many resources full, any change overdraws one of them. A repair that is stuck so aims for some slack instead."""
REPAIR_SWEEPS = 20
FINE_GROWTH, GENTLE_GROWTH = 1.4, 1.1
SWAP_WORK = 2_000_000
PARTNERS = 128


@entry_point
def mend(relaxation: Relaxation, basket: Basket, afresh: bool, swaps: bool, steps: int) -> float:
    """Repair the choice, improve it by swaps, and walk on for `steps`. Returns its value, or -inf if it overdraws.

    With `afresh`, a greedy choice takes its place first.
    """
    knapsack = relaxation.knapsack
    if afresh:
        construct(relaxation, basket)
    for margin in MARGINS:
        weigh(knapsack, basket)
        _repair(knapsack, basket, margin)
    weigh(knapsack, basket)
    if steps:
        walk(relaxation, basket, steps)
    if swaps and fits_now(knapsack, basket):
        _swap(relaxation, basket)
    value = weigh(knapsack, basket)
    return value if fits_now(knapsack, basket) else -math.inf


@kernel
def _repair(knapsack: Knapsack, basket: Basket, margin: float) -> None:
    """Raise the fines on what is overdrawn, until enough tasks find a lighter variant the better deal.

    Fines start at `margin` below each capacity, counted in one task's share of it.
    """
    tasks = len(basket.choice)
    margin /= tasks
    for r in range(len(knapsack.capacity)):
        basket.fine[r] = basket.base_fine[r]
        basket.excess[r] += margin * knapsack.capacity[r]
    for _ in range(REPAIR_SWEEPS):
        start = between(basket.rng, 0, tasks)
        for turn in range(tasks):
            overdrawn = False
            for r in range(len(knapsack.capacity)):
                overdrawn |= basket.excess[r] > margin * knapsack.capacity[r]
            if not overdrawn:
                return
            take(knapsack, basket, _better_deal(knapsack, basket, (start + turn) % tasks))
        for r in range(len(knapsack.capacity)):
            if basket.excess[r] > margin * knapsack.capacity[r]:
                basket.fine[r] *= GENTLE_GROWTH if margin else FINE_GROWTH


@inlined
def _better_deal(knapsack: Knapsack, basket: Basket, task: int) -> int:
    """The variant whose value less its fine is highest, among those that lower the fine."""
    held: int = basket.choice[task]
    fine = fine_after(knapsack, basket, held, held)
    best, pick = knapsack.value[held] - fine, held
    for variant in range(knapsack.first[task], knapsack.first[task + 1]):
        if knapsack.value[variant] > best:
            after = fine_after(knapsack, basket, held, variant)
            if after < fine and knapsack.value[variant] - after > best:
                best, pick = knapsack.value[variant] - after, variant
    return pick


@kernel
def _swap(relaxation: Relaxation, basket: Basket) -> None:
    """Take each upgrade that fits, alone or once another task has made room, until there is none."""
    knapsack = relaxation.knapsack
    value, task, choice = knapsack.value, knapsack.task, basket.choice
    shortlist = min(len(value), len(choice) + PARTNERS)
    work, improved = SWAP_WORK, True
    while improved and work > 0:
        improved, gap = False, relaxation.bound - weigh(knapsack, basket)
        for variant in relaxation.by_reduced_cost:
            held = choice[task[variant]]
            gain = value[variant] - value[held]
            work -= 1
            if relaxation.reduced_cost[variant] > gap or work < 0:
                break
            if gain <= 0:
                continue
            take(knapsack, basket, variant)
            kept = fits_now(knapsack, basket)
            start = between(basket.rng, 0, shortlist)
            for turn in range(0 if kept else min(shortlist, PARTNERS)):
                partner = relaxation.by_reduced_cost[start + turn - shortlist * (start + turn >= shortlist)]
                replaced = choice[task[partner]]
                work -= 1
                pays = gain > value[replaced] - value[partner] and replaced != variant
                if pays and fits_after(knapsack, basket, replaced, partner):
                    take(knapsack, basket, partner)
                    kept = True
                    break
            if not kept:
                take(knapsack, basket, held)
            improved |= kept
