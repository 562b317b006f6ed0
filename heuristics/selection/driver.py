"""Where every heuristic has its choices mended, and where the best of them is kept."""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import PresetOptions
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.selection.basket import new_basket
from layerplan.heuristics.selection.mending import mend
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.selection.arrays import Relaxation

STREAMS = 8
WALK_STEPS = 1_000


class MendingOptions(PresetOptions):
    steps: int | None = Field(default=None, ge=0, le=10_000)
    """The length of the tabu walk from each choice."""

    def walk_length(self, relaxation: Relaxation) -> int:
        if self.steps is not None:
            return self.steps
        # From a poor start, a walk spends a step on each task before it gets anywhere.
        return 0 if self.published else WALK_STEPS + len(relaxation.knapsack.first)


class SearchDriver:
    def __init__(self, relaxation: Relaxation, budget: Budget) -> None:
        self.relaxation, self.budget = relaxation, budget
        self.best: Ints | None = None
        self.value = -math.inf
        self.rounds = 0
        self.workers = budget.workers
        self.side_jobs: list[Callable[[], None]] = []
        """Other work that the workers share out with the next round's."""
        self._baskets = [new_basket(relaxation, budget.seed, 0)]
        self._crew = ThreadPool(budget.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.shutdown()

    @property
    def finished(self) -> bool:
        """Never before the first round, so that even the shortest time limit gets an answer."""
        return self.rounds > 0 and (self.budget.spent or self.rounds >= (self.budget.iterations or math.inf))

    def mend(self, choices: Ints, *, swaps: bool, steps: int, afresh: int = 0) -> Floats:
        """One round: mend each row in place. Returns their values, with -inf for those that overdraw or had no time.

        The first `afresh` rows are constructed anew.
        """
        values, budget = np.full(len(choices), -np.inf), self.budget
        streams = min(STREAMS, len(choices))
        self._baskets += [new_basket(self.relaxation, budget.seed, n) for n in range(len(self._baskets), streams)]

        def run_stream(number: int) -> None:
            basket = self._baskets[number]
            for row in range(number, len(choices), STREAMS):
                if row and (budget.interrupted):
                    return
                basket.choice[:] = choices[row]
                values[row] = mend(self.relaxation, basket, row < afresh, swaps, steps)
                choices[row] = basket.choice

        jobs, self.side_jobs = self.side_jobs, []
        jobs += [partial(run_stream, number) for number in range(streams)]
        self._crew.share(lambda job: job(), jobs, self.workers)
        self.rounds += 1
        self.offer(choices[values.argmax()], float(values.max()))
        return values

    def offer(self, choice: Ints, value: float) -> bool:
        """Keep a choice that fits, if it is the best so far. Returns whether it is."""
        if better := value - self.value > 1e-13 * abs(value):
            self.best, self.value = choice.copy(), value
            self.budget.record_objective(value)
        return better


def relaxed_choice(relaxation: Relaxation) -> Ints:
    """Each task's best deal at the prices. Together they come close to the bound, and overdraw a little if at all."""
    choice, lossless = relaxation.knapsack.first[:-1].copy(), np.flatnonzero(relaxation.reduced_cost == 0)
    choice[relaxation.knapsack.task[lossless]] = lossless
    return choice


def random_choices(relaxation: Relaxation, count: int, rng: np.random.Generator) -> Ints:
    first = relaxation.knapsack.first
    return rng.integers(first[:-1], first[1:], (count, len(first) - 1))
