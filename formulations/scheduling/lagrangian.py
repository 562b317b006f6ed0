"""A lower bound on the weighted response, from a price on each device at each moment of the hyperperiod.

At any prices, what the tasks would pay at least, less the price of all the time that there is, is a bound. Prices rise
where the tasks' cheapest schedules crowd a device and fall where they leave it idle, first on coarse cells and then on
finer ones. Since starts are rounded down by less than a cell, each cell is charged at the higher of its own price and
that of the cell before.
"""

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.formulations.scheduling.bounds import no_worse_than
from layerplan.formulations.scheduling.lagrangian_paths import (
    GRID,
    NONE,
    SUMS_PER_POINT,
    Forest,
    Pricing,
    price_tasks,
)
from layerplan.formulations.scheduling.narrowing import narrow_windows
from layerplan.instances.scheduling.arrays import FIXED, Placement, ScheduleArrays, latest_starts, layer_of_edge
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.periods import gcd_of, hyperperiod

FIRST_CELLS, MOST_CELLS = 64, 8192
POINTS = 192
MOST_POINTS_IN_ALL = 16_000_000
"""Grid points that one step may visit: about 25 ms."""
MOST_PRICES = 16_000_000
"""One for each period, device and cell: with their usage, 256 MB."""
STEPS_PER_LEVEL = 70
FIRST_RATE, LAST_RATE = 0.08, 0.008
RATE_PER_LEVEL = 0.7
MOMENTUM = 0.8


class Lagrangian:
    def __init__(self, compiled: CompiledWorkload, known: Placement | None = None) -> None:
        """A `known` schedule rules out the responses that could not beat it, which saves work."""
        arrays = compiled.relaxed if known is None else no_worse_than(compiled, known)
        self.compiled, self.arrays = compiled, arrays
        self.level, self.best = 0, -np.inf
        self._cycle = hyperperiod(compiled.periods)
        self._jobs = [int(self._cycle / period) for period in compiled.periods]
        frames = int(self._cycle / gcd_of(compiled.periods))
        self.converged = arrays.makespan or frames > MOST_CELLS or compiled.relaxed is not compiled.arrays
        if self.converged:
            return
        # A task whose release is free counts with its shortest response, and pays nothing.
        priced = arrays.phase == FIXED
        self._unpriced = float(arrays.weight[~priced] @ arrays.shortest[~priced])
        self._tasks, self._structure = ints(np.flatnonzero(priced)), _forest_of(arrays)
        self._scale = float(arrays.weight.sum()) / max(self._jobs) ** 0.5
        self._prices = np.zeros((arrays.num_devices, frames * -(-FIRST_CELLS // frames)))
        self._begin_level(self._prices)

    def _begin_level(self, prices: Floats) -> None:
        arrays, cells = self.arrays, prices.shape[1]
        cell = float(self._cycle / self.compiled.tick / cells)
        longest = int(arrays.deadline.max() / cell) + 8
        points = max(longest, int(POINTS * 1.4**self.level))
        too_many_prices = len(self._jobs) * prices.size > MOST_PRICES
        if cells > MOST_CELLS or too_many_prices or points * len(arrays.device) > MOST_POINTS_IN_ALL:
            self.converged = True
            return
        self._prices = prices
        price, usage = np.zeros((2, len(self._jobs), arrays.num_devices, cells))
        self._pricing = Pricing(cell, price, usage, ints([cells // jobs for jobs in self._jobs]), points)
        layers, widest = arrays.num_layers, int(np.diff(arrays.first_option[arrays.first_layer]).max())
        self._forest = Forest(
            self._tasks,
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
        self._steps, self._direction = 0, np.zeros_like(self._prices)

    def step(self) -> float:
        """Try one set of prices, and return their bound."""
        bound, excess = self._evaluate(self._prices)
        self.best = max(self.best, bound)
        self._steps += 1
        progress = self._steps / STEPS_PER_LEVEL
        rate = self._scale * FIRST_RATE * (LAST_RATE / FIRST_RATE) ** progress * RATE_PER_LEVEL**self.level
        self._direction += (1 - MOMENTUM) * (excess - self._direction)
        self._prices = np.maximum(0.0, self._prices + rate * self._direction)
        if progress >= 1:
            self.level += 1
            self._begin_level(self._prices.repeat(2, axis=1))
        return float(self.compiled.value(self.best))

    def raise_within(self, budget: Budget, share: float) -> None:
        until = budget.remaining * (1 - share)
        while not self.converged and not budget.spent and budget.remaining >= until:
            budget.record_bound(self.step())

    def windows(self, objective: float) -> tuple[Ints, Ints] | None:
        """By option: the first and last start that a schedule with at most this objective can have."""
        if self.best == -np.inf or objective == np.inf:
            return None
        arrays, cost = self.arrays, (objective - self.compiled.constant) / float(self.compiled.tick) * (1 + 1e-7)
        head, latest = arrays.head.copy(), latest_starts(arrays)
        pricing, forest = self._pricing, self._forest
        bound, _ = self._evaluate(self._prices, room=2 * max(0.0, cost - self.best) / pricing.cell)
        scratch = np.empty_like(forest.cheapest), np.empty_like(forest.arrival)
        narrow_windows(arrays, pricing, forest, (cost - bound) / pricing.cell, *scratch, head, latest)
        return head, latest

    def _evaluate(self, prices: Floats, room: float = 0.0) -> tuple[float, Floats]:
        pricing, devices = self._pricing, self.arrays.num_devices
        pricing.usage[:] = 0.0
        for period_class, (jobs, cells) in enumerate(zip(self._jobs, pricing.cells, strict=True)):
            pricing.price[period_class, :, :cells] = prices.reshape(devices, jobs, cells).sum(axis=1)
        paid = price_tasks(self.arrays, pricing, self._forest, room)
        before = np.roll(prices, 1, axis=1)
        own = (prices > before) + 0.5 * (prices == before)
        excess = np.roll(own, -1, axis=1) - own - 1
        for period_class, (jobs, cells) in enumerate(zip(self._jobs, pricing.cells, strict=True)):
            excess.reshape(devices, jobs, cells)[:] += pricing.usage[period_class, :, None, :cells]
        all_time = np.maximum(prices, before).sum() * (1 + 1e-12)  # with the rounding of both sums
        return (paid - all_time) * pricing.cell * (1 - 1e-9) + self._unpriced, excess


def _forest_of(arrays: ScheduleArrays) -> tuple[Ints, Ints]:
    """Each task's last layer on its longest path, and each layer's successor on the longest path from it."""
    first = arrays.first_option[:-1]
    onwards = np.minimum.reduceat(arrays.duration + arrays.tail, first)
    waiting, before = layer_of_edge(arrays), arrays.predecessor
    edges = np.flatnonzero(arrays.job[waiting] == arrays.job[before])
    edges = edges[np.argsort(onwards[waiting[edges]], kind="stable")]
    successor = np.full(arrays.num_layers, NONE)
    successor[before[edges]] = waiting[edges]  # of several, the last and so the longest stays
    ends = np.where(successor == NONE, np.minimum.reduceat(arrays.head + arrays.duration, first), -1)
    return np.lexsort((ends, arrays.job))[arrays.first_layer[1:] - 1], successor
