"""The prices that give the lowest Lagrangian bound, which is the bound of the linear relaxation.

At any prices p >= 0, no choice is worth more than  p . room + sum over tasks of max(value - p . use).  That is convex
in p but has corners, so Newton's method runs on a copy with each max softened, and the softening is then reduced.
"""

import math

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.jit.decorators import entry_point
from layerplan.core.vectors import Floats
from layerplan.instances.selection.arrays import Knapsack, Relaxation, at_prices, even_prices, least, most

COOLING = 5.0
STAGES = 7
STEPS_PER_STAGE = 12
SHORTEST_STEP = 1e-4
NEGLIGIBLE = 12.0
"""A variant that is this many times the softness behind its task's best plays no part."""
MOST_PRICED, MOST_WORK = 100, 4e8
"""A step costs the variants times the square of the resources. Any left out stay free, which leaves the bound valid."""
OVERTIME_SECONDS = 0.08
"""Every solver leans on the prices, so even the shortest time limit waits this long for them."""


def relax(knapsack: Knapsack | None, budget: Budget) -> Relaxation | None:
    """A tightened knapsack with its best prices, or None if they prove that nothing fits."""
    if knapsack is None:
        return None
    price = np.zeros(len(knapsack.capacity))
    if len(price) > (count := min(MOST_PRICED, int(math.sqrt(MOST_WORK / len(knapsack.value))))):
        scarcest = np.argsort(-knapsack.use.sum(axis=0) / knapsack.capacity, kind="stable")[:count]
        part = knapsack._replace(use=knapsack.use.take(scarcest, axis=1), capacity=knapsack.capacity[scarcest])
        price[scarcest] = _best_prices(part, budget)
    elif len(price):
        price = _best_prices(knapsack, budget)
    found = at_prices(knapsack, price)
    return None if found.bound < _surely_reached(knapsack) - 1e-12 * (price @ knapsack.capacity) else found


def _surely_reached(knapsack: Knapsack) -> float:
    """Every choice is worth more than this, so a lower bound shows that none fits."""
    worst = least(knapsack, knapsack.value)
    return float(worst.sum() - 1e-9 * np.abs(worst).sum() - 1e-300)


def _best_prices(knapsack: Knapsack, budget: Budget) -> Floats:
    resources, floor = len(knapsack.capacity), _surely_reached(knapsack)
    price = best_price = even_prices(knapsack) / 2
    slope, curvature = np.empty(resources), np.empty((resources, resources))
    work = (*knapsack, slope, curvature, np.empty(len(knapsack.value)), np.empty(resources))
    spread = float((most(knapsack, knapsack.value) - least(knapsack, knapsack.value)).mean()) or 1.0
    best = math.inf
    for stage in range(1, STAGES + 1):
        softness = spread / COOLING**stage
        soft, bound = _softened(price, softness, *work)
        for _ in range(STEPS_PER_STAGE):
            if bound < best:
                best, best_price = bound, price
            if best < floor - spread or budget.remaining < -OVERTIME_SECONDS or budget.cancel.is_set():
                return best_price
            change = np.linalg.solve(curvature, -slope)  # as a share of each price
            gain = -float(slope @ change)
            if not gain > softness / 2:
                break
            step = 0.9 / max(-change.min(), 0.9)  # prices stay positive
            while step > SHORTEST_STEP:
                trial = price + step * price * change
                trial_soft, trial_bound = _softened(trial, softness, *work)
                if trial_soft <= soft - 0.1 * step * gain:
                    break
                step /= 4
            else:
                break
            price, soft, bound = trial, trial_soft, trial_bound
    return best_price


@entry_point
def _softened(
    price: Floats,
    softness: float,
    first: np.ndarray,
    _task: np.ndarray,
    _origin: np.ndarray,
    value: Floats,
    use: Floats,
    capacity: Floats,
    slope: Floats,
    curvature: Floats,
    odds: Floats,
    mean: Floats,
) -> tuple[float, float]:
    """The softened bound and the true one. Fills in the former's derivatives by each price's relative change.

    The knapsack comes field by field, since numba takes longer to unpack a tuple than a small one takes to price.
    """
    resources = len(capacity)
    soft = bound = 0.0
    for r in range(resources):
        bound += price[r] * capacity[r]
        soft -= softness * math.log(price[r])  # a barrier at zero
        slope[r] = capacity[r]
        for other in range(resources):
            curvature[r, other] = 0.0
    for task in range(len(first) - 1):
        top, total, contenders = -math.inf, 0.0, 0
        for variant in range(first[task], first[task + 1]):
            net = value[variant]
            for r in range(resources):
                net -= price[r] * use[variant, r]
            odds[variant], top = net, max(top, net)
        for r in range(resources):
            mean[r] = 0.0
        for variant in range(first[task], first[task + 1]):
            behind = (top - odds[variant]) / softness
            odds[variant] = math.exp(-behind) if behind < NEGLIGIBLE else 0.0
            if odds[variant]:
                total, contenders = total + odds[variant], contenders + 1
                for r in range(resources):
                    mean[r] += odds[variant] * use[variant, r]
        bound += top
        soft += softness * math.log(total)
        for r in range(resources):
            mean[r] /= total
            slope[r] -= mean[r]
        for variant in range(first[task], first[task + 1] if contenders > 1 else 0):
            for r in range(resources if odds[variant] else 0):
                weighed = odds[variant] / total * (use[variant, r] - mean[r])
                for other in range(r + 1):
                    curvature[r, other] += weighed * (use[variant, other] - mean[other])
    for r in range(resources):
        slope[r] = slope[r] * price[r] - softness
        for other in range(r + 1):
            curvature[r, other] = curvature[other, r] = curvature[r, other] * price[r] * price[other] / softness
        curvature[r, r] = curvature[r, r] * (1 + 1e-10) + softness
    return soft + bound, bound
