"""The Lagrangian relaxation of a selection's capacities, and the prices (multipliers) that minimise its upper bound.

At any prices p >= 0, no choice scores more than  p . capacity + sum over tasks of max(value - p . use).  The lowest
such bound is that of the linear relaxation. It is convex in p but has corners, so Newton's method runs on a smoothed
copy, in which each max is a log-sum-exp. The temperature of that smoothing falls stage by stage.
"""

import math

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.jit.decorators import entry_point
from layerplan.core.vectors import Floats
from layerplan.instances.selection.arrays import (
    Knapsack,
    Relaxation,
    relaxation_at,
    task_maxima,
    task_minima,
    uniform_prices,
)

COOLING = 5.0
"""The divisor of the temperature from one stage to the next.

A larger value needs fewer stages, but more steps in each.
"""
STAGES = 7
"""How many temperatures are used. Larger values bring the bound closer to the linear relaxation's."""
STEPS_PER_STAGE = 12
"""The most Newton steps at one temperature."""
MAX_PRICE_DROP = 0.9
"""The largest fraction of a price that one step may take away. Below 1, prices stay positive."""
SUFFICIENT_DECREASE = 0.1
"""The fraction of its predicted decrease that a step must achieve (Armijo's rule).

A larger value takes shorter steps.
"""
SHORTEST_STEP = 1e-4
"""The fraction of a Newton step below which the line search gives up and ends the stage."""
NEGLIGIBLE = 12.0
"""A variant that is this many temperatures behind its task's best plays no part.

A smaller value is quicker and less exact.
"""
MAX_PRICED_RESOURCES = 100
"""The most resources that get a price (a Lagrange multiplier). If there are more, the scarcest get one."""
MAX_STEP_WORK = 4e8
"""The most work in one Newton step, counted as the variants times the square of the priced resources.

Where there would be more, the least scarce resources keep a price of zero, which leaves the bound valid.
"""
OVERTIME_SECONDS = 0.08
"""How far past the time limit the search for prices may run. Every solver needs them, however short its time."""


def relax(knapsack: Knapsack | None, budget: Budget) -> Relaxation | None:
    """Return the relaxation of a `tightened` knapsack at its best prices, or None if it is proven that nothing fits."""
    if knapsack is None:
        return None
    price = np.zeros(len(knapsack.capacity))
    max_priced = min(MAX_PRICED_RESOURCES, int(math.sqrt(MAX_STEP_WORK / len(knapsack.value))))
    if len(price) > max_priced:
        scarcest = np.argsort(-knapsack.use.sum(axis=0) / knapsack.capacity, kind="stable")[:max_priced]
        part = knapsack._replace(use=knapsack.use.take(scarcest, axis=1), capacity=knapsack.capacity[scarcest])
        price[scarcest] = _best_prices(part, budget)
    elif len(price):
        price = _best_prices(knapsack, budget)
    relaxation = relaxation_at(knapsack, price)
    if relaxation.bound < _below_every_choice(knapsack) - 1e-12 * (price @ knapsack.capacity):
        return None
    return relaxation


def _below_every_choice(knapsack: Knapsack) -> float:
    """Return a value that every choice beats. An upper bound that falls below it shows that no choice fits."""
    worst = task_minima(knapsack, knapsack.value)
    return float(worst.sum() - 1e-9 * np.abs(worst).sum() - 1e-300)


def _best_prices(knapsack: Knapsack, budget: Budget) -> Floats:
    """Minimise the bound by Newton's method with a backtracking line search, and return the best prices seen."""
    resources = len(knapsack.capacity)
    gradient = np.empty(resources)
    hessian = np.empty((resources, resources))
    # The remaining arguments of `_smoothed_bound`, which overwrites `gradient` and `hessian` at each call.
    arrays = (*knapsack, gradient, hessian, np.empty(len(knapsack.value)), np.empty(resources))
    spread = float((task_maxima(knapsack, knapsack.value) - task_minima(knapsack, knapsack.value)).mean()) or 1.0
    infeasible_below = _below_every_choice(knapsack) - spread
    price = uniform_prices(knapsack) / 2
    best_price = price
    best_bound = math.inf
    for stage in range(1, STAGES + 1):
        temperature = spread / COOLING**stage
        smoothed, bound = _smoothed_bound(price, temperature, *arrays)
        for _ in range(STEPS_PER_STAGE):
            if bound < best_bound:
                best_bound = bound
                best_price = price
            if best_bound < infeasible_below or budget.remaining < -OVERTIME_SECONDS or budget.cancel.is_set():
                return best_price
            change = np.linalg.solve(hessian, -gradient)  # as a fraction of each price
            predicted_decrease = -float(gradient @ change)
            if not predicted_decrease > temperature / 2:  # written so that NaN ends the stage too
                break
            step = MAX_PRICE_DROP / max(-change.min(), MAX_PRICE_DROP)  # 1, unless a price would drop too far
            while step > SHORTEST_STEP:
                new_price = price + step * price * change
                new_smoothed, new_bound = _smoothed_bound(new_price, temperature, *arrays)
                if new_smoothed <= smoothed - SUFFICIENT_DECREASE * step * predicted_decrease:
                    break
                step /= 4
            else:  # no step was good enough
                break
            price = new_price
            smoothed = new_smoothed
            bound = new_bound
    return best_price


@entry_point
def _smoothed_bound(
    price: Floats,
    temperature: float,
    first: np.ndarray,
    _task: np.ndarray,
    _origin: np.ndarray,
    value: Floats,
    use: Floats,
    capacity: Floats,
    gradient: Floats,
    hessian: Floats,
    weight: Floats,
    mean_use: Floats,
) -> tuple[float, float]:
    """Return the smoothed bound and the true one, and fill in the smoothed bound's `gradient` and `hessian`.

    Both derivatives are with respect to each price's relative change.
    The knapsack comes field by field, since numba takes longer to unpack a tuple than to price a small knapsack.
    `weight` (by variant) and `mean_use` (by resource) are scratch space for each task's softmax.
    """
    resources = len(capacity)
    bound = 0.0
    smoothing = 0.0  # the smoothed bound minus the true one
    for resource in range(resources):
        bound += price[resource] * capacity[resource]
        smoothing -= temperature * math.log(price[resource])  # a barrier at zero
        gradient[resource] = capacity[resource]
        for other in range(resources):
            hessian[resource, other] = 0.0
    for task in range(len(first) - 1):
        best_net = -math.inf
        for variant in range(first[task], first[task + 1]):
            net = value[variant]
            for resource in range(resources):
                net -= price[resource] * use[variant, resource]
            weight[variant] = net  # until the next loop turns it into a softmax weight
            best_net = max(best_net, net)
        # The gradient loses the task's mean use under the softmax of its net values.
        for resource in range(resources):
            mean_use[resource] = 0.0
        total_weight = 0.0
        contenders = 0
        for variant in range(first[task], first[task + 1]):
            behind = (best_net - weight[variant]) / temperature
            weight[variant] = math.exp(-behind) if behind < NEGLIGIBLE else 0.0
            if weight[variant]:
                total_weight += weight[variant]
                contenders += 1
                for resource in range(resources):
                    mean_use[resource] += weight[variant] * use[variant, resource]
        bound += best_net
        smoothing += temperature * math.log(total_weight)
        for resource in range(resources):
            mean_use[resource] /= total_weight
            gradient[resource] -= mean_use[resource]
        # The Hessian gains the covariance of its uses, which is zero with one contender.
        if contenders <= 1:
            continue
        for variant in range(first[task], first[task + 1]):
            if not weight[variant]:
                continue
            for resource in range(resources):
                deviation = weight[variant] / total_weight * (use[variant, resource] - mean_use[resource])
                for other in range(resource + 1):
                    hessian[resource, other] += deviation * (use[variant, other] - mean_use[other])
    # Change to relative prices, and add the barrier's derivatives.
    for resource in range(resources):
        gradient[resource] = gradient[resource] * price[resource] - temperature
        for other in range(resource + 1):
            entry = hessian[resource, other] * price[resource] * price[other] / temperature
            hessian[resource, other] = entry
            hessian[other, resource] = entry
        # The slightly larger diagonal keeps the matrix invertible despite rounding.
        hessian[resource, resource] = hessian[resource, resource] * (1 + 1e-10) + temperature
    return smoothing + bound, bound
