"""Tabu search with strategic oscillation, over the variants of lowest reduced cost. A move changes one task's variant.

With several resources nearly full, almost no single move both fits and gains. So the search may exceed a capacity at a
penalty, whose weight rises while that resource is exceeded and falls while it is not. It keeps the best choice that
fits among those that it visits.

A choice is one variant for each task. A variant's reduced cost is how far it falls short of its task's best, once its
uses are charged at the Lagrangian prices.
"""

import math

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import between, uniform
from layerplan.heuristics.selection.state import ChoiceState, assign, copy_choice, evaluate, fits_now, penalty_after
from layerplan.instances.selection.arrays import Relaxation

MIN_EXTRA_CANDIDATES = 24
"""The fewest variants that a search considers beyond one per task. Each search draws the number at random."""
MAX_EXTRA_CANDIDATES = 128
"""The most variants that a search considers beyond one per task. A larger value makes each step slower."""
MIN_TENURE = 2
"""The fewest steps for which a variant that is given up stays tabu. The number is drawn at random."""
MAX_TENURE = 8
"""The most steps for which a variant that is given up stays tabu. A larger value diversifies the search."""
PENALTY_RISE = 1.05
"""The factor on a resource's penalty weight at each step that exceeds it.

A larger value turns the search back sooner.
"""
PENALTY_FALL = 1.02
"""The divisor of a resource's penalty weight at each step within it.

A larger value crosses the capacity again sooner.
"""
INITIAL_PENALTY = 2
"""A resource's first penalty weight, as a multiple of its base weight."""
MAX_PENALTY = 1e9
"""A resource's highest penalty weight, as a multiple of its base weight. The cap prevents overflow."""


@kernel
def tabu_search(relaxation: Relaxation, state: ChoiceState, steps: int) -> None:
    """Make up to `steps` moves. Leave in the state the best choice that fitted, or the last one if none did."""
    knapsack = relaxation.knapsack
    choice = state.choice
    value = evaluate(knapsack, state)
    best_value = value if fits_now(knapsack, state) else -math.inf
    copy_choice(choice, state.best)
    # Drawn uniformly on a logarithmic scale.
    extra = MIN_EXTRA_CANDIDATES * (MAX_EXTRA_CANDIDATES / MIN_EXTRA_CANDIDATES) ** uniform(state.rng)
    candidates = min(len(relaxation.reduced_cost), len(choice) + int(extra))
    for resource in range(len(knapsack.capacity)):
        state.penalty_weight[resource] = INITIAL_PENALTY * state.base_penalty_weight[resource]
    for rank in range(candidates):
        state.tabu_until[relaxation.by_reduced_cost[rank]] = 0
    for step in range(steps):
        variant = _best_move(relaxation, state, candidates, step, best_value - value)
        if variant < 0:
            continue
        held = choice[knapsack.task[variant]]
        state.tabu_until[held] = step + between(state.rng, MIN_TENURE, MAX_TENURE + 1)
        value += knapsack.value[variant] - knapsack.value[held]
        assign(knapsack, state, variant)
        if value > best_value and fits_now(knapsack, state):
            best_value = value
            copy_choice(choice, state.best)
        for resource in range(len(knapsack.capacity)):
            weight = state.penalty_weight[resource] * (PENALTY_RISE if state.excess[resource] > 0 else 1 / PENALTY_FALL)
            base = state.base_penalty_weight[resource]
            state.penalty_weight[resource] = min(max(weight, base), MAX_PENALTY * base)
    if best_value > -math.inf:
        copy_choice(state.best, choice)
    evaluate(knapsack, state)


@kernel
def _best_move(relaxation: Relaxation, state: ChoiceState, candidates: int, step: int, aspiration: float) -> int:
    """Return the variant to take next, among the `candidates` of lowest reduced cost, or -1 if all are tabu.

    A move that fits and gains more than `aspiration` gives a new best choice, and wins even if it is tabu.
    Otherwise the move with the highest gain minus penalty wins.
    """
    knapsack = relaxation.knapsack
    best_variant = -1
    best_net = -math.inf
    for rank in range(candidates):
        variant = relaxation.by_reduced_cost[rank]
        held = state.choice[knapsack.task[variant]]
        if variant == held:
            continue
        gain = knapsack.value[variant] - knapsack.value[held]
        allowed = state.tabu_until[variant] <= step
        if gain > aspiration or (allowed and gain > best_net):
            penalty = penalty_after(knapsack, state, held, variant)
            if not penalty and gain > aspiration:
                best_variant = variant
                best_net = math.inf
                aspiration = gain
            elif allowed and gain - penalty > best_net:
                best_variant = variant
                best_net = gain - penalty
    return best_variant
