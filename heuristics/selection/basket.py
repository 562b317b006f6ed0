"""A choice being worked on, and the small steps that every kernel takes with it."""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.rng import Rng, new_rng
from layerplan.instances.selection.arrays import Knapsack, Relaxation, even_prices

LEAST_FINE = 0.02
"""As a share of an even price. Overdrawing a resource must cost something even where using it is free."""


class Basket(NamedTuple):
    choice: Ints
    best: Ints
    """Where the walk keeps the best choice that it has passed."""
    # By resource.
    excess: Floats
    """Use less room. The choice fits when none is positive."""
    fine: Floats
    """The cost of a unit of excess."""
    base_fine: Floats
    # By variant.
    barred_until: Ints
    rng: Rng


def new_basket(relaxation: Relaxation, seed: int, stream: int) -> Basket:
    knapsack = relaxation.knapsack
    base_fine = relaxation.price + LEAST_FINE * even_prices(knapsack)
    choices = knapsack.first[:-1].copy(), knapsack.first[:-1].copy()
    # Padded, so that two baskets never share a cache line.
    excess, fine = np.zeros((2, len(base_fine) + 8))[:, : len(base_fine)]
    return Basket(*choices, excess, fine, base_fine, np.zeros_like(knapsack.task), new_rng(seed, stream))


@inlined
def weigh(knapsack: Knapsack, basket: Basket) -> float:
    """Set the excess afresh, free of rounding that has built up, and return the choice's value."""
    value = 0.0
    for r in range(len(knapsack.capacity)):
        basket.excess[r] = -knapsack.capacity[r]
    for variant in basket.choice:
        value += knapsack.value[variant]
        for r in range(len(knapsack.capacity)):
            basket.excess[r] += knapsack.use[variant, r]
    return value


@inlined
def take(knapsack: Knapsack, basket: Basket, variant: int) -> None:
    task = knapsack.task[variant]
    held, basket.choice[task] = basket.choice[task], variant
    for r in range(len(knapsack.capacity)):
        basket.excess[r] += knapsack.use[variant, r] - knapsack.use[held, r]


@inlined
def fine_after(knapsack: Knapsack, basket: Basket, held: int, variant: int) -> float:
    """The total fine if `variant` replaced `held`. It is zero exactly when the choice would fit."""
    total = 0.0
    for r in range(len(knapsack.capacity)):
        total += basket.fine[r] * max(0.0, basket.excess[r] + knapsack.use[variant, r] - knapsack.use[held, r])
    return total


@inlined
def fits_after(knapsack: Knapsack, basket: Basket, held: int, variant: int) -> bool:
    for r in range(len(knapsack.capacity)):
        if basket.excess[r] + knapsack.use[variant, r] - knapsack.use[held, r] > 0:
            return False
    return True


@inlined
def fits_now(knapsack: Knapsack, basket: Basket) -> bool:
    return fits_after(knapsack, basket, 0, 0)


@inlined
def copy_choice(source: Ints, target: Ints) -> None:
    for task in range(len(source)):
        target[task] = source[task]
