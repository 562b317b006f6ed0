"""A tabu walk along the edge of the capacities, among the variants that the prices favour.

With several resources nearly full, almost no single change both fits and pays. So the walk may overdraw at a fine,
which rises while a resource is overdrawn and falls while it is not, and it keeps the best fit that it passes.
"""

import math

from layerplan.core.jit.decorators import inlined, kernel
from layerplan.heuristics.rng import between, uniform
from layerplan.heuristics.selection.basket import Basket, copy_choice, fine_after, fits_now, take, weigh
from layerplan.instances.selection.arrays import Relaxation

FEWEST_RIVALS, MOST_RIVALS = 24, 128
"""How many variants a walk considers besides each task's most promising."""
SHORTEST_BAR, LONGEST_BAR = 2, 8
"""For how many steps a variant that was just given up may not come back."""
RISE, FALL = 1.05, 1.02


@kernel
def walk(relaxation: Relaxation, basket: Basket, steps: int) -> None:
    """Leaves the best choice that fits in the basket, or else the last one."""
    knapsack, choice = relaxation.knapsack, basket.choice
    value = weigh(knapsack, basket)
    best = value if fits_now(knapsack, basket) else -math.inf
    copy_choice(choice, basket.best)
    rivals = FEWEST_RIVALS * (MOST_RIVALS / FEWEST_RIVALS) ** uniform(basket.rng)
    shortlist = min(len(relaxation.reduced_cost), len(choice) + int(rivals))
    for r in range(len(knapsack.capacity)):
        basket.fine[r] = 2 * basket.base_fine[r]
    for rank in range(shortlist):
        basket.barred_until[relaxation.by_reduced_cost[rank]] = 0
    for step in range(steps):
        variant = _best_step(relaxation, basket, shortlist, step, best - value)
        if variant < 0:
            continue
        held = choice[knapsack.task[variant]]
        basket.barred_until[held] = step + between(basket.rng, SHORTEST_BAR, LONGEST_BAR + 1)
        value += knapsack.value[variant] - knapsack.value[held]
        take(knapsack, basket, variant)
        if value > best and fits_now(knapsack, basket):
            best = value
            copy_choice(choice, basket.best)
        for r in range(len(knapsack.capacity)):
            fine = basket.fine[r] * (RISE if basket.excess[r] > 0 else 1 / FALL)
            basket.fine[r] = min(max(fine, basket.base_fine[r]), 1e9 * basket.base_fine[r])
    if best > -math.inf:
        copy_choice(basket.best, choice)
    weigh(knapsack, basket)


@inlined
def _best_step(relaxation: Relaxation, basket: Basket, shortlist: int, step: int, record: float) -> int:
    """A variant that fits and gains more than `record`, or else the best deal that is not barred, or else -1."""
    knapsack = relaxation.knapsack
    pick, best = -1, -math.inf
    for rank in range(shortlist):
        variant = relaxation.by_reduced_cost[rank]
        held = basket.choice[knapsack.task[variant]]
        if variant == held:
            continue
        gain = knapsack.value[variant] - knapsack.value[held]
        free = basket.barred_until[variant] <= step
        if gain > record or (free and gain > best):
            fine = fine_after(knapsack, basket, held, variant)
            if not fine and gain > record:
                pick, best, record = variant, math.inf, gain
            elif free and gain - fine > best:
                pick, best = variant, gain - fine
    return pick
