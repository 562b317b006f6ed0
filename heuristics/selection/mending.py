"""The one repair and local search, which every heuristic shares."""

import math

from layerplan.heuristics.chance import between
from layerplan.heuristics.selection.basket import Basket, fine_after, fits_after, fits_now, take, weigh
from layerplan.heuristics.selection.greedy import construct
from layerplan.heuristics.selection.walking import walk
from layerplan.instances.compiled import entry_point, kernel
from layerplan.instances.selection.arrays import Knapsack, Priced

REPAIR_SWEEPS = 48
FINE_GROWTH = 1.3
SWAP_WORK = 2_000_000
PARTNERS = 128


@entry_point
def mend(priced: Priced, basket: Basket, afresh: bool, swaps: bool, steps: int) -> float:
    """Repair the choice, improve it by swaps, and walk on for `steps`. Returns its value, or -inf if it overdraws.

    With `afresh`, a greedy choice takes its place first.
    """
    knapsack = priced.knapsack
    if afresh:
        construct(priced, basket)
    weigh(knapsack, basket)
    _repair(knapsack, basket)
    if steps:
        walk(priced, basket, steps)
    if swaps and fits_now(knapsack, basket):
        _swap(priced, basket)
    value = weigh(knapsack, basket)
    return value if fits_now(knapsack, basket) else -math.inf


@kernel
def _repair(knapsack: Knapsack, basket: Basket) -> None:
    """Raise the fines on what is overdrawn, until enough tasks find a lighter variant the better deal."""
    tasks = len(basket.choice)
    for r in range(len(knapsack.room)):
        basket.fine[r] = basket.base_fine[r]
    for _ in range(REPAIR_SWEEPS):
        start = between(basket.dice, 0, tasks)
        for turn in range(tasks):
            task = (start + turn) % tasks
            held = basket.choice[task]
            fine = fine_after(knapsack, basket, held, held)
            if fine == 0:
                return
            best, pick = knapsack.value[held] - fine, held
            for variant in range(knapsack.first[task], knapsack.first[task + 1]):
                if knapsack.value[variant] > best:
                    after = fine_after(knapsack, basket, held, variant)
                    if after < fine and knapsack.value[variant] - after > best:
                        best, pick = knapsack.value[variant] - after, variant
            take(knapsack, basket, pick)
        for r in range(len(knapsack.room)):
            if basket.excess[r] > 0:
                basket.fine[r] *= FINE_GROWTH


@kernel
def _swap(priced: Priced, basket: Basket) -> None:
    """Take each upgrade that fits, alone or once another task has made room, until there is none."""
    knapsack = priced.knapsack
    value, task, choice = knapsack.value, knapsack.task, basket.choice
    shortlist = min(len(value), len(choice) + PARTNERS)
    work, improved = SWAP_WORK, True
    while improved and work > 0:
        improved, gap = False, priced.bound - weigh(knapsack, basket)
        for variant in priced.by_loss:
            held = choice[task[variant]]
            gain = value[variant] - value[held]
            work -= 1
            if priced.loss[variant] > gap or work < 0:
                break
            if gain <= 0:
                continue
            take(knapsack, basket, variant)
            kept = fits_now(knapsack, basket)
            start = between(basket.dice, 0, shortlist)
            for turn in range(0 if kept else min(shortlist, PARTNERS)):
                partner = priced.by_loss[start + turn - shortlist * (start + turn >= shortlist)]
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
