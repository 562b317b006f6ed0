"""A selection as solvers read it: a multiple-choice multidimensional knapsack in flat arrays.

Variants are numbered task by task. A *choice* is an array that holds, for each task, the number of one of its variants.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints, firsts

Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)


def leeway(tasks: int) -> float:
    """The factor by which capacities are widened, so that rounding in a sum of uses never refuses an exact fit."""
    return 1 + (tasks + 4) * EPSILON


class Knapsack(NamedTuple):
    first: Ints
    """Task t owns the variants from `first[t]` up to `first[t + 1]`."""
    # By variant.
    task: Ints
    origin: Ints
    """Its number among all of the file's variants."""
    value: Floats
    use: Floats
    """[variant, resource]"""
    # By resource.
    capacity: Floats


class Relaxation(NamedTuple):
    """A knapsack with a price on each resource. Any choice is worth `bound`, less its losses and its priced slack."""

    knapsack: Knapsack
    price: Floats
    bound: float
    reduced_cost: Floats
    """By variant: how far its value, less the price of its uses, falls short of its task's best."""
    by_reduced_cost: Ints
    """The variants, most promising first."""


def least(knapsack: Knapsack, by_variant: Floats) -> Floats:
    """By task."""
    return np.minimum.reduceat(by_variant, knapsack.first[:-1])


def most(knapsack: Knapsack, by_variant: Floats) -> Floats:
    """By task."""
    return np.maximum.reduceat(by_variant, knapsack.first[:-1])


def objective_of(knapsack: Knapsack, choice: Ints) -> float:
    return float(knapsack.value[choice].sum())


def fits(knapsack: Knapsack, choice: Ints) -> bool:
    return bool((knapsack.use[choice].sum(axis=0) <= knapsack.capacity).all())


def keeping(knapsack: Knapsack, kept: Mask) -> Knapsack | None:
    """The knapsack with only these variants, or None if that leaves a task without any."""
    if kept.all():
        return knapsack
    counts = np.bincount(knapsack.task[kept], minlength=len(knapsack.first) - 1)
    if not counts.all():
        return None
    _, task, origin, value, use, capacity = knapsack
    return Knapsack(firsts(counts), task[kept], origin[kept], value[kept], use[kept], capacity)


def tightened(knapsack: Knapsack | None) -> Knapsack | None:
    """The same choices, less what cannot matter: unavoidable use, variants that never fit, resources that always do.

    None means that nothing fits.
    """
    while knapsack is not None:
        unavoidable = least(knapsack, knapsack.use)
        use, capacity = knapsack.use - unavoidable[knapsack.task], knapsack.capacity - unavoidable.sum(axis=0)
        largest = most(knapsack, use)
        if (largest <= capacity).all():
            scarce = largest.sum(axis=0) > capacity
            return knapsack._replace(
                use=use if scarce.all() else use.compress(scarce, axis=1), capacity=capacity[scarce]
            )
        knapsack = keeping(knapsack._replace(use=use, capacity=capacity), (use <= capacity).all(axis=1))
    return None


def at_prices(knapsack: Knapsack, price: Floats) -> Relaxation:
    """The knapsack with the bound and the losses that these prices give."""
    cost = np.einsum("vr,r->v", knapsack.use, price)  # not `@`, whose threads cost more than it does
    net = knapsack.value - cost
    best = most(knapsack, net)
    reduced_cost = best[knapsack.task] - net
    bound = best.sum() + price @ knapsack.capacity + rounding_error(knapsack, best, price)
    return Relaxation(knapsack, price, float(bound), reduced_cost, np.argsort(reduced_cost, kind="stable"))


def rounding_error(knapsack: Knapsack, best: Floats, price: Floats) -> Floats:
    """The most by which rounding can lower a bound, or raise the losses of a choice that nearly reaches it.

    `best` holds each task's highest value less the price of its uses, which are within the room. With several sets of
    prices, `best` has a column and `price` a row for each.
    """
    tasks, resources = len(best), len(knapsack.capacity)
    error: Floats = (tasks + resources + 4) * EPSILON * (np.abs(best).sum(axis=0) + 4 * price @ knapsack.capacity)
    return error


def even_prices(knapsack: Knapsack) -> Floats:
    """Prices of the right size: all the room together costs as much as choosing well can gain."""
    spread = float((most(knapsack, knapsack.value) - least(knapsack, knapsack.value)).sum()) or 1.0
    return spread / (len(knapsack.capacity) * knapsack.capacity)
