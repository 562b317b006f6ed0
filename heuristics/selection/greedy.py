"""GRASP's construction: a randomised greedy choice on score per unit of priced resource."""

import math

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import between, uniform
from layerplan.heuristics.selection.basket import Basket, fine_after, take, weigh
from layerplan.instances.selection.arrays import Relaxation

HURDLES = (1e6, 2.0, 1.3, 1.1, 1.0, 0.9, 0.5, 0.0)
"""The score that an upgrade must bring per unit of priced resource, pass by pass. The prices put the margin at 1."""
NOISE = 0.1


@kernel
def construct(relaxation: Relaxation, basket: Basket) -> None:
    """Start from the cheapest variants, and take the upgrades that fit, best deals first."""
    knapsack, tasks = relaxation.knapsack, len(basket.choice)
    weigh(knapsack, basket)
    for r in range(len(knapsack.capacity)):
        basket.fine[r] = basket.base_fine[r]
    for hurdle in HURDLES:
        start = between(basket.rng, 0, tasks)
        for turn in range(tasks):
            task = (start + turn) % tasks
            held, rate = basket.choice[task], hurdle * (1 + NOISE * (2 * uniform(basket.rng) - 1))
            allowed = math.inf if hurdle == HURDLES[0] else fine_after(knapsack, basket, held, held)
            pick, best = held, -math.inf
            for variant in range(knapsack.first[task], knapsack.first[task + 1]):
                # Within a task, value plus loss is the price of a variant's uses, give or take a constant.
                deal = knapsack.value[variant] - rate * (knapsack.value[variant] + relaxation.reduced_cost[variant])
                if deal > best and (variant == held or fine_after(knapsack, basket, held, variant) <= allowed):
                    pick, best = variant, deal
            take(knapsack, basket, pick)
