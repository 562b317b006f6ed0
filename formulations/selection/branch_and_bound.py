"""Depth-first branch and bound for a selection, which proves a small one optimal before a MIP could be built.

Each depth of the tree fixes one task's variant. Each set of Lagrangian prices gives one linear pruning test: the
reduced costs of a better choice sum to less than that set's bound minus the incumbent's objective. A few dozen sets
around the best prices prune almost as an LP at each node would, for the cost of one vector addition.

A choice is one variant for each task. A variant's *net* value is its value less the price of what it uses, and its
reduced cost is how far that falls short of its task's best.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints, csr_offsets
from layerplan.formulations.selection.granularity import granularity_of, min_improvement
from layerplan.instances.selection.arrays import Relaxation, rounding_error, task_maxima, task_minima, uniform_prices

PRICE_SETS = 32
"""How many sets of prices are tested at each node. Larger values prune more, and make each node slower."""
MAX_PRICE_SPREAD = 1.2
"""How far the last set strays from the best prices, as the standard deviation of the logarithm of their ratio.

A larger value suits deeper nodes.
"""
FREE_RESOURCE_PRICE = 0.1
"""The multiple of `uniform_prices` that is added to a price when a set raises it.

A resource that is free at the root may be scarce further down.
"""
CLOSENESS_DECAY = 6
"""How fast a variant stops counting as a close alternative, as its reduced cost grows from nothing to the gap."""

_PRICE_FACTORS = np.exp(
    np.random.default_rng(0).normal(size=(PRICE_SETS, 64)) * np.linspace(0, MAX_PRICE_SPREAD, PRICE_SETS)[:, None]
)
"""Fixed random factors on the best prices, as [set, resource]. Beyond 64 resources the columns repeat."""
_min_improvement = kernel(min_improvement)


class _BranchingArrays(NamedTuple):
    """The data and the current path of the search. Tasks are in branching order, and variants by reduced cost."""

    first: Ints
    """The task at depth d owns the variants from `first[d]` up to `first[d + 1]`."""
    value: Floats
    cost: Floats
    """What each variant adds to each test: its reduced cost at each set of prices, then its use of each resource.

    A use counts only above the least in the variant's task. `limit` has those least uses taken off.
    """
    limit: Floats
    """Each test's constant: each set's bound, then each resource's capacity."""
    cursor: Ints
    """The next variant to try at each depth."""
    path_cost: Floats
    """The sum of `cost` over the variants above each depth, as [depth, test]."""
    path_value: Floats
    """The sum of `value` over the variants above each depth."""
    max_cost: Floats
    """The most that each test's sum may be in a choice that beats the incumbent."""
    incumbent: Ints
    """The variant at each depth of the best choice found."""


class BranchAndBound:
    """A search for choices whose objective is above `to_beat`. It can pause, and prune with others' better answers."""

    def __init__(self, relaxation: Relaxation, to_beat: float) -> None:
        knapsack = relaxation.knapsack
        self.incumbent: Ints | None = None
        """The best choice that this search has found itself."""
        self.objective = to_beat
        """The best objective known, whoever found it."""
        self._granularity = granularity_of(knapsack.value)
        self._depth = 0
        # Reduced-cost fixing: no better choice holds a variant whose reduced cost is beyond the gap.
        gap = max(relaxation.bound - to_beat, 1e-300)  # not 0, since it is a divisor below
        kept = relaxation.by_reduced_cost[: np.count_nonzero(relaxation.reduced_cost <= gap)]
        # Tasks with the fewest close alternatives come first, which keeps the tree narrow near its root.
        closeness = np.exp(-CLOSENESS_DECAY * relaxation.reduced_cost[kept] / gap)
        task_order = np.argsort(np.bincount(knapsack.task[kept], closeness), kind="stable")
        self._depth_of_task = np.argsort(task_order)
        self._variants = kept[np.argsort(self._depth_of_task[knapsack.task[kept]], kind="stable")]
        """The knapsack's number for each variant of the search's arrays."""
        self._arrays = self._build_arrays(relaxation, np.bincount(knapsack.task[kept])[task_order])

    def _build_arrays(self, relaxation: Relaxation, variants_per_depth: Ints) -> _BranchingArrays:
        """Work out every pruning test for the kept variants, and start the path at the root."""
        knapsack = relaxation.knapsack
        tasks = len(knapsack.first) - 1
        depth = self._depth_of_task[knapsack.task[self._variants]]
        reduced = knapsack._replace(first=csr_offsets(variants_per_depth), use=knapsack.use[self._variants])
        value = knapsack.value[self._variants]
        prices = _price_sets(relaxation)
        net = value[:, None] - np.einsum("vr,sr->vs", reduced.use, prices)  # [variant, set]
        best_net = task_maxima(reduced, net)  # [depth, set]
        unavoidable = task_minima(reduced, reduced.use)  # [depth, resource]
        bounds = best_net.sum(axis=0) + prices @ reduced.capacity + rounding_error(reduced, best_net, prices)
        limit = np.concatenate((bounds, reduced.capacity - unavoidable.sum(axis=0)))
        return _BranchingArrays(
            first=reduced.first,
            value=value,
            cost=np.hstack((best_net[depth] - net, reduced.use - unavoidable[depth])),
            limit=limit,
            cursor=reduced.first.copy(),
            path_cost=np.zeros((tasks + 1, len(limit))),
            path_value=np.zeros(tasks + 1),
            max_cost=limit.copy(),
            incumbent=np.zeros(tasks, np.int64),
        )

    @property
    def exhausted(self) -> bool:
        """Whether the whole tree is searched, which proves that nothing beats `objective`."""
        return self._depth < 0

    def advance(self, work: int, to_beat: float = -math.inf) -> None:
        """Go on for about `work` pruning tests. `to_beat` is the best objective that has been found elsewhere."""
        to_beat = max(to_beat, self.objective)
        nodes = work // len(self._arrays.limit) + 1
        self._depth, self.objective = _search(self._arrays, self._depth, to_beat, self._granularity, nodes)
        if self.objective > to_beat:
            self.incumbent = self._variants[self._arrays.incumbent[self._depth_of_task]]


def _price_sets(relaxation: Relaxation) -> Floats:
    """Return prices as [set, resource]. The first set is the best, and the others stray further and further from it."""
    factors = _PRICE_FACTORS[:, np.arange(len(relaxation.price)) % _PRICE_FACTORS.shape[1]]
    surcharge = FREE_RESOURCE_PRICE * np.maximum(factors - 1, 0) * uniform_prices(relaxation.knapsack)
    sets: Floats = factors * relaxation.price + surcharge
    return sets


@entry_point
def _search(arrays: _BranchingArrays, depth: int, best: float, granularity: float, nodes: int) -> tuple[int, float]:
    """Visit up to `nodes` nodes. Return the depth to resume at, which is -1 at the end, and the best objective."""
    first = arrays.first
    value = arrays.value
    cost = arrays.cost
    limit = arrays.limit
    cursor = arrays.cursor
    path_cost = arrays.path_cost
    path_value = arrays.path_value
    max_cost = arrays.max_cost
    tasks = len(first) - 1
    best_in_max_cost = math.nan  # the objective for which `max_cost` was last worked out
    while depth >= 0 and nodes > 0:
        if best_in_max_cost != best:
            best_in_max_cost = best
            for test in range(PRICE_SETS):
                max_cost[test] = limit[test] - best - _min_improvement(granularity, best)
        variant = cursor[depth]
        # Variants are sorted by the first test, so once one fails it, so do the task's others.
        if variant == first[depth + 1] or path_cost[depth, 0] + cost[variant, 0] > max_cost[0]:
            depth -= 1
            continue
        cursor[depth] += 1
        nodes -= 1
        above = path_cost[depth]
        below = path_cost[depth + 1]
        own = cost[variant]
        failed = 0
        for test in range(len(limit)):
            total = above[test] + own[test]
            below[test] = total
            failed += total > max_cost[test]  # counted without a branch, so that the loop vectorises
        if failed:
            continue
        path_value[depth + 1] = path_value[depth] + value[variant]
        if depth + 1 < tasks:
            depth += 1
            cursor[depth] = first[depth]
        elif path_value[tasks] > best:
            best = path_value[tasks]
            for on_path in range(tasks):
                arrays.incumbent[on_path] = cursor[on_path] - 1  # each cursor is already past its variant
    return depth, best
