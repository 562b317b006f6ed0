"""A lower bound on the weighted response, by Lagrangian relaxation of the rule that a device runs one layer at a time.

The hyperperiod is cut into cells, and each device has a price (a Lagrange multiplier) in each cell. At any prices, the
least that the jobs would pay, less the price of all the time that there is, is a lower bound. Subgradient ascent raises
prices where the jobs' cheapest schedules crowd a device and lowers them where it is idle. It works in levels, each with
twice the cells of the one before. Since starts are rounded down by less than a cell, each cell is charged at the higher
of its own price and that of the cell before.
"""

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.formulations.scheduling.bounds import least_chain_cost, no_worse_than
from layerplan.formulations.scheduling.lagrangian_subproblem import (
    GRID,
    NONE,
    SUMS_PER_POINT,
    Forest,
    Pricing,
    price_jobs,
)
from layerplan.formulations.scheduling.reduced_cost_fixing import narrow_windows
from layerplan.instances.scheduling.arrays import (
    FIXED,
    RESPONSE,
    Placement,
    ScheduleArrays,
    latest_starts,
    layer_of_edge,
    occupancy_matrix,
    shares_hardware,
)
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.periods import gcd_of, hyperperiod

FIRST_CELLS = 64
"""The least number of cells in the first level. A larger value gives a better first bound, later."""
MOST_CELLS = 8192
"""The most cells in any level. A larger value lets the bound get closer, at more time for each step."""
FIRST_POINTS = 192
"""The starts tried for each option in the first level. A larger value loses less to rounding, and takes longer."""
POINTS_PER_LEVEL = 1.4
"""The factor on that number from one level to the next."""
MOST_POINTS_IN_ALL = 16_000_000
"""The most grid points that one step may visit, which takes about 25 ms."""
MOST_PRICES = 16_000_000
"""The most prices, of which there is one for each period, device and cell. With their usage they take 256 MB."""
STEPS_PER_LEVEL = 70
"""Subgradient steps before the cells are halved.

A larger value settles each level better, and reaches fine cells later.
"""
FIRST_RATE = 0.08
"""The step size at the start of a level. A larger value moves prices sooner, and overshoots more."""
LAST_RATE = 0.008
"""The step size at the end of a level, to which it falls geometrically. A smaller value settles more finely."""
RATE_PER_LEVEL = 0.7
"""The factor on both step sizes from one level to the next.

A smaller value keeps more of the coarser level's prices.
"""
MOMENTUM = 0.8
"""The share of the former direction that a step keeps. A larger value damps zigzags, and turns more slowly."""


class Lagrangian:
    """The subgradient ascent on one workload. Each `step` may raise the bound, until `converged` is set."""

    def __init__(self, compiled: CompiledWorkload, incumbent: Placement | None = None) -> None:
        """An `incumbent` rules out the responses that could not beat it, which saves work."""
        arrays = compiled.relaxed if incumbent is None else no_worse_than(compiled, incumbent)
        self.compiled = compiled
        self.arrays = arrays
        self.level = 0
        self.best = -np.inf
        """The highest bound so far, in ticks."""
        self._cycle = hyperperiod(compiled.periods)
        self._jobs = [int(self._cycle / period) for period in compiled.periods]
        """For each period class (each distinct period): its jobs in the hyperperiod."""
        # A frame is the gcd of all periods. Each gets whole cells, so that every period is a whole number of cells.
        frames = int(self._cycle / gcd_of(compiled.periods))
        is_rounded = compiled.relaxed is not compiled.arrays
        self.converged = arrays.objective != RESPONSE or frames > MOST_CELLS or is_rounded
        if self.converged:
            return
        # A job whose release is free counts with its shortest response, and pays nothing. So does a chain.
        priced = arrays.phase == FIXED
        self._unpriced = float(arrays.weight[~priced] @ arrays.shortest[~priced]) + least_chain_cost(arrays)
        self._occupancy = occupancy_matrix(arrays) if shares_hardware(arrays) else None
        self._priced_jobs = ints(np.flatnonzero(priced))
        self._structure = _forest_of(arrays)
        self._scale = float(arrays.weight.sum()) / max(self._jobs) ** 0.5
        """The size of a typical price, by which the steps are scaled."""
        self._prices = np.zeros((arrays.num_devices, frames * -(-FIRST_CELLS // frames)))
        """[device, cell]. The cells are FIRST_CELLS, rounded up to a multiple of the frames."""
        self._begin_level(self._prices)

    def _begin_level(self, prices: Floats) -> None:
        """Allocate a level that starts from these prices, or set `converged` if it would be too large."""
        arrays = self.arrays
        cells = prices.shape[1]
        cell = float(self._cycle / self.compiled.tick / cells)
        # A grid needs at least a point for each cell up to the deadline. Here and below, a few more allow for rounding.
        longest = int(arrays.deadline.max() / cell) + 8
        points = max(longest, int(FIRST_POINTS * POINTS_PER_LEVEL**self.level))
        too_many_prices = len(self._jobs) * prices.size > MOST_PRICES
        if cells > MOST_CELLS or too_many_prices or points * len(arrays.device) > MOST_POINTS_IN_ALL:
            self.converged = True
            return
        self._prices = prices
        price, usage = np.zeros((2, len(self._jobs), arrays.num_devices, cells))
        self._pricing = Pricing(cell, price, usage, ints([cells // jobs for jobs in self._jobs]), points)
        layers = arrays.num_layers
        widest = int(np.diff(arrays.first_option[arrays.first_layer]).max())  # the most options in one job
        self._forest = Forest(
            self._priced_jobs,
            *self._structure,
            option=np.full(layers, NONE),
            start=np.zeros(layers),
            longest=np.zeros(arrays.num_jobs),
            least=np.zeros(arrays.num_jobs),
            grid=np.zeros(len(arrays.device), GRID),
            point=np.zeros(layers, np.int64),
            cheapest=np.empty(widest * (points + 4)),
            running=np.empty((arrays.num_devices, SUMS_PER_POINT * points)),
            arrival=np.empty(points + 4),
        )
        self._steps = 0
        self._direction = np.zeros_like(self._prices)

    def step(self) -> float:
        """Take one subgradient step, and return the best bound so far in the workload's unit."""
        bound, subgradient = self._evaluate(self._prices)
        self.best = max(self.best, bound)
        self._steps += 1
        progress = self._steps / STEPS_PER_LEVEL
        rate = self._scale * FIRST_RATE * (LAST_RATE / FIRST_RATE) ** progress * RATE_PER_LEVEL**self.level
        self._direction += (1 - MOMENTUM) * (subgradient - self._direction)
        self._prices = np.maximum(0.0, self._prices + rate * self._direction)
        if progress >= 1:
            self.level += 1
            self._begin_level(self._prices.repeat(2, axis=1))
        return float(self.compiled.value(self.best))

    def raise_within(self, budget: Budget, share: float) -> None:
        """Take steps and record their bounds, for at most this share of the budget's remaining time."""
        until = budget.remaining * (1 - share)
        while not self.converged and not budget.spent and budget.remaining >= until:
            budget.record_bound(self.step())

    def windows(self, objective: float) -> tuple[Ints, Ints] | None:
        """Each option's first and last start in any schedule with at most this objective (reduced-cost fixing)."""
        if self.best == -np.inf or objective == np.inf:
            return None
        arrays = self.arrays
        cost = (objective - self.compiled.constant) / float(self.compiled.tick) * (1 + 1e-7)
        head = arrays.head.copy()
        latest = latest_starts(arrays)
        pricing = self._pricing
        forest = self._forest
        # Twice the gap to the best bound, since the bound at the present prices may be lower than the best.
        bound, _ = self._evaluate(self._prices, gap=2 * max(0.0, cost - self.best) / pricing.cell)
        scratch = np.empty_like(forest.cheapest), np.empty_like(forest.arrival)
        narrow_windows(arrays, pricing, forest, (cost - bound) / pricing.cell, *scratch, head, latest)
        return head, latest

    def _evaluate(self, prices: Floats, gap: float = 0.0) -> tuple[float, Floats]:
        """Solve the relaxation at these prices. Returns the bound in ticks, and the subgradient: demand less supply."""
        pricing = self._pricing
        devices = self.arrays.num_devices
        occupancy = self._occupancy
        pricing.usage[:] = 0.0
        # A layer pays for every device that it keeps busy, and counts as demand for each.
        to_pay = prices if occupancy is None else occupancy @ prices
        # A layer runs at the same offset in each period, so the prices of all its periods are folded into one.
        for period_class, (jobs, cells) in enumerate(zip(self._jobs, pricing.cells, strict=True)):
            pricing.price[period_class, :, :cells] = to_pay.reshape(devices, jobs, cells).sum(axis=1)
        paid = price_jobs(self.arrays, pricing, self._forest, gap)
        usage = pricing.usage if occupancy is None else occupancy.T @ pricing.usage
        # Cell c is charged at max(price[c], price[c - 1]), and `charged[c]` is 1 if that is its own price, or half in a
        # tie. So the supply that price[c] is charged for is charged[c] + (1 - charged[c + 1]).
        previous = np.roll(prices, 1, axis=1)
        charged = (prices > previous) + 0.5 * (prices == previous)
        subgradient = np.roll(charged, -1, axis=1) - charged - 1
        for period_class, (jobs, cells) in enumerate(zip(self._jobs, pricing.cells, strict=True)):
            subgradient.reshape(devices, jobs, cells)[:] += usage[period_class, :, None, :cells]
        all_time = np.maximum(prices, previous).sum() * (1 + 1e-12)  # with the rounding of both sums
        return (paid - all_time) * pricing.cell * (1 - 1e-9) + self._unpriced, subgradient


def _forest_of(arrays: ScheduleArrays) -> tuple[Ints, Ints]:
    """Each job's last layer on its longest path, and each layer's successor on the longest path from it."""
    first = arrays.first_option[:-1]
    onwards = np.minimum.reduceat(arrays.duration + arrays.tail, first)  # by layer: from its start to its job's end
    waiting = layer_of_edge(arrays)
    before = arrays.predecessor
    edges = np.flatnonzero(arrays.job[waiting] == arrays.job[before])
    edges = edges[np.argsort(onwards[waiting[edges]], kind="stable")]
    successor = np.full(arrays.num_layers, NONE)
    successor[before[edges]] = waiting[edges]  # of several, the last and so the longest stays
    ends = np.where(successor == NONE, np.minimum.reduceat(arrays.head + arrays.duration, first), -1)
    by_job_and_end = np.lexsort((ends, arrays.job))
    return by_job_and_end[arrays.first_layer[1:] - 1], successor
