"""The local search that every selection heuristic applies to its choices: repair, tabu search, then swaps.

A choice is one variant for each task. A resource's *excess* is its use minus its capacity. A variant's *reduced cost*
is how far it falls short of its task's best, once its uses are charged at the Lagrangian prices.
"""

import math

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.heuristics.rng import between
from layerplan.heuristics.selection.greedy import construct
from layerplan.heuristics.selection.state import ChoiceState, assign, evaluate, fits_after, fits_now, penalty_after
from layerplan.heuristics.selection.tabu_search import tabu_search
from layerplan.instances.selection.arrays import Knapsack, Relaxation

REPAIR_MARGINS = (0.0, 0.5, 1.5, 4.0)
"""The slack that successive repairs aim for, in units of one task's share of each capacity.

With many resources full, any change exceeds one of them. A repair that is stuck there escapes by aiming lower.
"""
REPAIR_SWEEPS = 20
"""The most passes over the tasks in one repair.

Larger values rescue more choices, and waste longer on hopeless ones.
"""
PENALTY_GROWTH = 1.4
"""The factor on an exceeded resource's penalty weight after each pass.

A larger value fits sooner, and loses more score.
"""
PENALTY_GROWTH_WITH_MARGIN = 1.1
"""The gentler factor that replaces `PENALTY_GROWTH` while a repair aims for slack."""
SWAP_WORK = 2_000_000
"""The most moves that the swap search examines for one choice. Lower it to keep closer to short time limits."""
SWAP_PARTNERS = 128
"""How many variants are tried as the downgrade that pays for an upgrade.

Larger values find more pairs, and take longer.
"""


@entry_point
def local_search(relaxation: Relaxation, state: ChoiceState, from_scratch: bool, swaps: bool, steps: int) -> float:
    """Improve the state's choice in place. Return its objective, or -inf if it still exceeds a capacity.

    The choice is repaired, then given `steps` of tabu search, and then, with `swaps`, taken to a local optimum.
    With `from_scratch`, a greedy construction replaces it first.
    """
    knapsack = relaxation.knapsack
    if from_scratch:
        construct(relaxation, state)
    for margin in REPAIR_MARGINS:
        evaluate(knapsack, state)
        _repair(knapsack, state, margin)
    evaluate(knapsack, state)
    if steps:
        tabu_search(relaxation, state, steps)
    if swaps and fits_now(knapsack, state):
        _swap(relaxation, state)
    value = evaluate(knapsack, state)
    return value if fits_now(knapsack, state) else -math.inf


@kernel
def _repair(knapsack: Knapsack, state: ChoiceState, margin: float) -> None:
    """Raise the penalty weights of exceeded resources, until enough tasks prefer a lighter variant for all to fit.

    Penalties start at `margin` below each capacity, counted in one task's share of it. The state's excess is left
    shifted by that much, so `evaluate` must follow.
    """
    tasks = len(state.choice)
    share = margin / tasks  # of each capacity
    for resource in range(len(knapsack.capacity)):
        state.penalty_weight[resource] = state.base_penalty_weight[resource]
        state.excess[resource] += share * knapsack.capacity[resource]
    for _ in range(REPAIR_SWEEPS):
        start = between(state.rng, 0, tasks)
        for turn in range(tasks):
            exceeded = False
            for resource in range(len(knapsack.capacity)):
                exceeded |= state.excess[resource] > share * knapsack.capacity[resource]
            if not exceeded:
                return
            assign(knapsack, state, _best_downgrade(knapsack, state, (start + turn) % tasks))
        for resource in range(len(knapsack.capacity)):
            if state.excess[resource] > share * knapsack.capacity[resource]:
                state.penalty_weight[resource] *= PENALTY_GROWTH_WITH_MARGIN if share else PENALTY_GROWTH


@kernel
def _best_downgrade(knapsack: Knapsack, state: ChoiceState, task: int) -> int:
    """Return the variant with the highest value minus penalty, among the one held and those that lower the penalty."""
    held: int = state.choice[task]
    penalty = penalty_after(knapsack, state, held, held)
    best_variant = held
    best_net = knapsack.value[held] - penalty
    for variant in range(knapsack.first[task], knapsack.first[task + 1]):
        if knapsack.value[variant] > best_net:
            new_penalty = penalty_after(knapsack, state, held, variant)
            if new_penalty < penalty and knapsack.value[variant] - new_penalty > best_net:
                best_variant = variant
                best_net = knapsack.value[variant] - new_penalty
    return best_variant


@kernel
def _swap(relaxation: Relaxation, state: ChoiceState) -> None:
    """Take each upgrade that fits, alone or paired with a change to another task, until there is none."""
    knapsack = relaxation.knapsack
    value = knapsack.value
    task = knapsack.task
    choice = state.choice
    candidates = min(len(value), len(choice) + SWAP_PARTNERS)  # partners are among this many of lowest reduced cost
    work = SWAP_WORK
    improved = True
    while improved and work > 0:
        improved = False
        gap = relaxation.bound - evaluate(knapsack, state)
        for variant in relaxation.by_reduced_cost:
            held = choice[task[variant]]
            gain = value[variant] - value[held]
            work -= 1
            # No better choice holds a variant whose reduced cost is beyond the gap.
            if relaxation.reduced_cost[variant] > gap or work < 0:
                break
            if gain <= 0:
                continue
            assign(knapsack, state, variant)
            kept = fits_now(knapsack, state)
            start = between(state.rng, 0, candidates)
            partners_to_try = 0 if kept else min(candidates, SWAP_PARTNERS)
            for turn in range(partners_to_try):
                rank = start + turn
                if rank >= candidates:
                    rank -= candidates
                partner = relaxation.by_reduced_cost[rank]
                replaced = choice[task[partner]]
                work -= 1
                # If `replaced` is `variant`, the partner is of the same task, and would only undo the upgrade.
                pays = gain > value[replaced] - value[partner] and replaced != variant
                if pays and fits_after(knapsack, state, replaced, partner):
                    assign(knapsack, state, partner)
                    kept = True
                    break
            if not kept:
                assign(knapsack, state, held)
            improved |= kept
