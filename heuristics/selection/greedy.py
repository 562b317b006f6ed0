"""GRASP's construction: a randomised greedy choice of variants, by score gained per unit of priced resource.

A resource's price is its multiplier in the Lagrangian relaxation, in score per unit.
"""

import math

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import between, uniform
from layerplan.heuristics.selection.state import ChoiceState, assign, evaluate, penalty_after
from layerplan.instances.selection.arrays import Relaxation

THRESHOLDS = (1e6, 2.0, 1.3, 1.1, 1.0, 0.9, 0.5, 0.0)
"""The score that an upgrade must gain per unit of priced resource, in each pass over the tasks.

The first is so high that each task takes its cheapest variant. At the Lagrangian prices an upgrade breaks even at 1,
so the passes are closest there. More passes follow the greedy order more exactly, and take longer.
"""
NOISE = 0.1
"""The fraction by which each task's threshold varies at random. Raise it for more varied starts."""


@kernel
def construct(relaxation: Relaxation, state: ChoiceState) -> None:
    """Replace the state's choice: start from the cheapest variants, then take the upgrades that fit, best first."""
    knapsack = relaxation.knapsack
    tasks = len(state.choice)
    evaluate(knapsack, state)
    for resource in range(len(knapsack.capacity)):
        state.penalty_weight[resource] = state.base_penalty_weight[resource]
    for threshold in THRESHOLDS:
        start = between(state.rng, 0, tasks)
        for turn in range(tasks):
            task = (start + turn) % tasks
            held = state.choice[task]
            rate = threshold * (1 + NOISE * (2 * uniform(state.rng) - 1))
            # After the first pass, no change may add to the penalty for exceeding capacities.
            max_penalty = math.inf if threshold == THRESHOLDS[0] else penalty_after(knapsack, state, held, held)
            best_variant = held
            best_net = -math.inf
            for variant in range(knapsack.first[task], knapsack.first[task + 1]):
                # Within a task, value plus reduced cost is the price of a variant's uses, up to a constant.
                net = knapsack.value[variant] - rate * (knapsack.value[variant] + relaxation.reduced_cost[variant])
                if net > best_net and (variant == held or penalty_after(knapsack, state, held, variant) <= max_penalty):
                    best_variant = variant
                    best_net = net
            assign(knapsack, state, best_variant)
