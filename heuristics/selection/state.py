"""The working solution of the selection heuristics, and the compiled steps that evaluate and change it.

A choice holds one variant for each task. Variants are numbered task by task, so task t owns those from
`knapsack.first[t]` up to `knapsack.first[t + 1]`. During a search a choice may exceed capacities, and pays a penalty
for that. A resource's price is its multiplier in the Lagrangian relaxation.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.rng import Rng, new_rng
from layerplan.instances.selection.arrays import Knapsack, Relaxation, uniform_prices

MIN_PENALTY_WEIGHT = 0.02
"""What is added to each resource's price to give its penalty weight, as a fraction of `uniform_prices`.

Exceeding a capacity must cost something even where the price is zero. A larger value keeps searches closer to fitting.
"""
CACHE_LINE_FLOATS = 8
"""Padding after each array by resource, so that two threads never write to the same cache line."""


class ChoiceState(NamedTuple):
    """A choice that one thread is improving, with the arrays that its search needs."""

    choice: Ints
    """The variant that each task holds now."""
    best: Ints
    """The best choice that the current tabu search has visited."""
    excess: Floats
    """Each resource's use minus its capacity. The choice fits when none is positive."""
    penalty_weight: Floats
    """The cost of one unit of excess on each resource. Searches adapt it as they go."""
    base_penalty_weight: Floats
    """The value from which each `penalty_weight` starts."""
    tabu_until: Ints
    """The step of the tabu search at which each variant may be taken again."""
    rng: Rng


def new_state(relaxation: Relaxation, seed: int, stream: int) -> ChoiceState:
    """Make a state in which each task holds its first variant. Each `stream` draws its own random numbers."""
    knapsack = relaxation.knapsack
    base_weight = relaxation.price + MIN_PENALTY_WEIGHT * uniform_prices(knapsack)
    resources = len(base_weight)
    excess, penalty_weight = np.zeros((2, resources + CACHE_LINE_FLOATS))[:, :resources]
    return ChoiceState(
        choice=knapsack.first[:-1].copy(),
        best=knapsack.first[:-1].copy(),
        excess=excess,
        penalty_weight=penalty_weight,
        base_penalty_weight=base_weight,
        tabu_until=np.zeros_like(knapsack.task),
        rng=new_rng(seed, stream),
    )


@kernel
def evaluate(knapsack: Knapsack, state: ChoiceState) -> float:
    """Return the choice's objective, and recompute its excess, which clears the rounding errors that have built up."""
    value = 0.0
    for resource in range(len(knapsack.capacity)):
        state.excess[resource] = -knapsack.capacity[resource]
    for variant in state.choice:
        value += knapsack.value[variant]
        for resource in range(len(knapsack.capacity)):
            state.excess[resource] += knapsack.use[variant, resource]
    return value


@kernel
def assign(knapsack: Knapsack, state: ChoiceState, variant: int) -> None:
    """Give `variant` to its task in place of the one that it holds, and update the excess."""
    task = knapsack.task[variant]
    held = state.choice[task]
    state.choice[task] = variant
    for resource in range(len(knapsack.capacity)):
        state.excess[resource] += knapsack.use[variant, resource] - knapsack.use[held, resource]


@kernel
def penalty_after(knapsack: Knapsack, state: ChoiceState, held: int, variant: int) -> float:
    """Return the total penalty if `variant` replaced `held`. It is zero exactly when the choice would fit."""
    total = 0.0
    for resource in range(len(knapsack.capacity)):
        excess = state.excess[resource] + knapsack.use[variant, resource] - knapsack.use[held, resource]
        total += state.penalty_weight[resource] * max(0.0, excess)
    return total


@kernel
def fits_after(knapsack: Knapsack, state: ChoiceState, held: int, variant: int) -> bool:
    """Say whether the choice would be within every capacity if `variant` replaced `held`."""
    for resource in range(len(knapsack.capacity)):
        if state.excess[resource] + knapsack.use[variant, resource] - knapsack.use[held, resource] > 0:
            return False
    return True


@kernel
def fits_now(knapsack: Knapsack, state: ChoiceState) -> bool:
    """Say whether the choice is within every capacity as it stands."""
    return fits_after(knapsack, state, 0, 0)  # replacing a variant by itself changes nothing


@kernel
def copy_choice(source: Ints, target: Ints) -> None:
    """Overwrite the choice `target` with `source`, without allocating."""
    for task in range(len(source)):
        target[task] = source[task]
