"""Depth-first branch and bound, which proves a board-sized selection before a MIP could be built.

Each set of prices gives one linear test: the losses of a better choice sum to less than that set's bound minus the best
value known. A few dozen sets around the best prices prune almost as an LP at each node would, for one vector addition.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints, firsts
from layerplan.formulations.selection.granularity import granularity_of, least_gain
from layerplan.instances.selection.arrays import Relaxation, even_prices, least, most, rounding_error

PRICE_SETS = 32
_least_gain = inlined(least_gain)


class Tree(NamedTuple):
    """Tasks are in the order of branching, and their variants in the order of their loss."""

    first: Ints
    value: Floats
    cost: Floats
    """[variant, test]: its loss at each set of prices, then its use of each resource."""
    limit: Floats
    """By test: each set's bound, then each resource's room."""
    # By depth: the path being explored.
    cursor: Ints
    spent: Floats
    gathered: Floats
    allowance: Floats
    best: Ints


class BranchAndBound:
    """A search that can pause, and takes on better answers from elsewhere."""

    def __init__(self, relaxation: Relaxation, to_beat: float) -> None:
        """Looks for choices that are worth more than `to_beat`."""
        knapsack = relaxation.knapsack
        self._grain = granularity_of(knapsack.value)
        self.best: Ints | None = None
        self.value = to_beat
        gap = max(relaxation.bound - to_beat, 1e-300)
        hopeful = relaxation.by_reduced_cost[: np.count_nonzero(relaxation.reduced_cost <= gap)]
        tasks, counts = len(knapsack.first) - 1, np.bincount(knapsack.task[hopeful])
        # Tasks with the fewest close rivals come first, which keeps the tree narrow near its root.
        order = np.argsort(
            np.bincount(knapsack.task[hopeful], np.exp(-6 * relaxation.reduced_cost[hopeful] / gap)), kind="stable"
        )
        self._depth_of = np.argsort(order)
        self._variants = hopeful[np.argsort(self._depth_of[knapsack.task[hopeful]], kind="stable")]
        depth = self._depth_of[knapsack.task[self._variants]]
        part = knapsack._replace(first=firsts(counts[order]), use=knapsack.use[self._variants])
        value, prices = knapsack.value[self._variants], _price_sets(relaxation)
        net = value[:, None] - np.einsum("vr,sr->vs", part.use, prices)
        top, unavoidable = most(part, net), least(part, part.use)
        cost = np.hstack((top[depth] - net, part.use - unavoidable[depth]))
        bounds = top.sum(axis=0) + prices @ part.capacity + rounding_error(part, top, prices)
        limit = np.concatenate((bounds, part.capacity - unavoidable.sum(axis=0)))
        path = part.first.copy(), np.zeros((tasks + 1, len(limit))), np.zeros(tasks + 1)
        self._tree = Tree(part.first, value, cost, limit, *path, limit.copy(), np.zeros(tasks, np.int64))
        self._depth = 0

    @property
    def exhausted(self) -> bool:
        """Whether it is proven that nothing beats `value`."""
        return self._depth < 0

    def advance(self, work: int, to_beat: float = -math.inf) -> None:
        """Make about `work` tests."""
        to_beat = max(to_beat, self.value)
        nodes = work // len(self._tree.limit) + 1
        self._depth, self.value = _descend(self._tree, self._depth, to_beat, self._grain, nodes)
        if self.value > to_beat:
            self.best = self._variants[self._tree.best[self._depth_of]]


_FACTORS = np.exp(np.random.default_rng(0).normal(size=(PRICE_SETS, 64)) * np.linspace(0, 1.2, PRICE_SETS)[:, None])


def _price_sets(relaxation: Relaxation) -> Floats:
    """[set, resource]. The first is the best prices, and the others stray further and further from them."""
    factors = _FACTORS[:, np.arange(len(relaxation.price)) % _FACTORS.shape[1]]
    # A resource that is free at the root may well be scarce further down.
    sets: Floats = factors * relaxation.price + 0.1 * np.maximum(factors - 1, 0) * even_prices(relaxation.knapsack)
    return sets


@entry_point
def _descend(tree: Tree, depth: int, best: float, grain: float, nodes: int) -> tuple[int, float]:
    """Returns the depth to resume at, which is -1 at the end, and the best value."""
    first, value, cost, limit, cursor, spent, gathered, allowance, _ = tree
    tasks, allowed_for = len(first) - 1, math.nan
    while depth >= 0 and nodes > 0:
        if allowed_for != best:
            allowed_for = best
            for test in range(PRICE_SETS):
                allowance[test] = limit[test] - best - _least_gain(grain, best)
        variant = cursor[depth]
        if variant == first[depth + 1] or spent[depth, 0] + cost[variant, 0] > allowance[0]:
            depth -= 1
            continue
        cursor[depth] += 1
        nodes -= 1
        failed, above, below, own = 0, spent[depth], spent[depth + 1], cost[variant]
        for test in range(len(limit)):
            total = above[test] + own[test]
            below[test] = total
            failed += total > allowance[test]
        if failed:
            continue
        gathered[depth + 1] = gathered[depth] + value[variant]
        if depth + 1 < tasks:
            depth += 1
            cursor[depth] = first[depth]
        elif gathered[tasks] > best:
            best = gathered[tasks]
            for level in range(tasks):
                tree.best[level] = cursor[level] - 1
    return depth, best
