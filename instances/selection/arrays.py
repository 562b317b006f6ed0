"""A selection as solvers read it: a multiple-choice multidimensional knapsack in flat arrays.

Variants are numbered task by task. A *choice* is an array that holds, for each task, the number of one of its variants.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints, csr_offsets

Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)
"""The relative rounding error of one floating-point operation."""


def capacity_tolerance(tasks: int) -> float:
    """Return the factor by which capacities are widened, so that rounding in a sum never refuses an exact fit.

    A sum over the tasks rounds once for each. The 4 is a reserve for the other roundings, such as the capacity's own.
    """
    return 1 + (tasks + 4) * EPSILON


class Knapsack(NamedTuple):
    """A multiple-choice multidimensional knapsack: take one variant per task, within capacity, for the most value."""

    first: Ints
    """Task t owns the variants from `first[t]` up to `first[t + 1]`."""
    task: Ints
    """The task that owns each variant."""
    origin: Ints
    """Each variant's number among all of the file's variants, which stays the same when others are dropped."""
    value: Floats
    """Each variant's score times its task's weight."""
    use: Floats
    """How much each variant uses of each resource, as [variant, resource]."""
    capacity: Floats
    """The amount that there is of each resource."""


class Relaxation(NamedTuple):
    """The Lagrangian relaxation of a knapsack, in which each resource has a price in place of a limit.

    This is what every selection solver is given. The objective of any choice is `bound`, minus its variants' reduced
    costs, minus the price of the capacity that it leaves unused.
    """

    knapsack: Knapsack
    price: Floats
    """The Lagrange multiplier of each resource, in score per unit."""
    bound: float
    """An upper bound on the objective of every choice that fits."""
    reduced_cost: Floats
    """How far each variant's value, less the price of its uses, falls short of its task's best."""
    by_reduced_cost: Ints
    """The variants in order of reduced cost, so that the most promising come first."""


def task_minima(knapsack: Knapsack, by_variant: Floats) -> Floats:
    """Return, for each task, the smallest of its variants' entries in `by_variant`."""
    return np.minimum.reduceat(by_variant, knapsack.first[:-1])


def task_maxima(knapsack: Knapsack, by_variant: Floats) -> Floats:
    """Return, for each task, the largest of its variants' entries in `by_variant`."""
    return np.maximum.reduceat(by_variant, knapsack.first[:-1])


def objective_of(knapsack: Knapsack, choice: Ints) -> float:
    """Return the choice's total value, whether or not it fits."""
    return float(knapsack.value[choice].sum())


def fits(knapsack: Knapsack, choice: Ints) -> bool:
    """Say whether the choice is within every capacity."""
    return bool((knapsack.use[choice].sum(axis=0) <= knapsack.capacity).all())


def restricted_to(knapsack: Knapsack, kept: Mask) -> Knapsack | None:
    """Return the knapsack with only the `kept` variants, or None if that leaves a task without any."""
    if kept.all():
        return knapsack
    counts = np.bincount(knapsack.task[kept], minlength=len(knapsack.first) - 1)
    if not counts.all():
        return None
    _, task, origin, value, use, capacity = knapsack
    return Knapsack(csr_offsets(counts), task[kept], origin[kept], value[kept], use[kept], capacity)


def tightened(knapsack: Knapsack | None) -> Knapsack | None:
    """Presolve the knapsack: return one with the same choices that fit, or None if it shows that there are none.

    It subtracts the use that a task cannot avoid, and drops variants that never fit and resources that always suffice.
    """
    while knapsack is not None:
        unavoidable = task_minima(knapsack, knapsack.use)
        use = knapsack.use - unavoidable[knapsack.task]
        capacity = knapsack.capacity - unavoidable.sum(axis=0)
        largest = task_maxima(knapsack, use)
        if (largest <= capacity).all():
            scarce = largest.sum(axis=0) > capacity
            return knapsack._replace(
                use=use if scarce.all() else use.compress(scarce, axis=1), capacity=capacity[scarce]
            )
        knapsack = restricted_to(knapsack._replace(use=use, capacity=capacity), (use <= capacity).all(axis=1))
    return None


def relaxation_at(knapsack: Knapsack, price: Floats) -> Relaxation:
    """Return the Lagrangian relaxation at these prices, with the bound and the reduced costs that they give."""
    cost = np.einsum("vr,r->v", knapsack.use, price)  # not `@`, whose threads cost more than it does
    net = knapsack.value - cost
    best = task_maxima(knapsack, net)
    reduced_cost = best[knapsack.task] - net
    bound = best.sum() + price @ knapsack.capacity + rounding_error(knapsack, best, price)
    return Relaxation(knapsack, price, float(bound), reduced_cost, np.argsort(reduced_cost, kind="stable"))


def rounding_error(knapsack: Knapsack, best: Floats, price: Floats) -> Floats:
    """Return the most by which rounding can lower a bound, or raise the reduced costs of a choice that is near it.

    `best[t]` is the highest `value - use @ price` among task t's variants. No variant may use more than the capacity.
    With several sets of prices, `best` has a column and `price` a row for each.

    The error is a generous count of roundings, times EPSILON, times a bound on the size of what is summed.
    """
    tasks = len(best)
    resources = len(knapsack.capacity)
    error: Floats = (tasks + resources + 4) * EPSILON * (np.abs(best).sum(axis=0) + 4 * price @ knapsack.capacity)
    return error


def uniform_prices(knapsack: Knapsack) -> Floats:
    """Return a first guess at the prices.

    Each resource's whole capacity costs the same. Together they cost the gap between the highest and the lowest total
    value of any choice.
    """
    spread = float((task_maxima(knapsack, knapsack.value) - task_minima(knapsack, knapsack.value)).sum()) or 1.0
    return spread / (len(knapsack.capacity) * knapsack.capacity)
