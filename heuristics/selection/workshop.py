"""Where every heuristic has its choices mended, and where the best of them is kept."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field

from layerplan.heuristics.selection.basket import new_basket
from layerplan.heuristics.selection.mending import mend
from layerplan.heuristics.streams import Crew
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import Priced
from layerplan.instances.vectors import Floats, Ints

STREAMS = 8
WALK_STEPS = 1_000


class MendingOptions(Data):
    preset: Literal["default", "published"] = "default"
    steps: int | None = Field(default=None, ge=0, le=10_000)
    """The length of the tabu walk from each choice."""

    @property
    def published(self) -> bool:
        return self.preset == "published"

    def walk_length(self, priced: Priced) -> int:
        if self.steps is not None:
            return self.steps
        # From a poor start, a walk spends a step on each task before it gets anywhere.
        return 0 if self.published else WALK_STEPS + len(priced.knapsack.first)


class Workshop:
    def __init__(self, priced: Priced, budget: Budget) -> None:
        self.priced, self.budget = priced, budget
        self.best: Ints | None = None
        self.value = -math.inf
        self.rounds = 0
        self.workers = budget.workers
        self.side_jobs: list[Callable[[], None]] = []
        """Other work that the workers share out with the next round's."""
        self._baskets = [new_basket(priced, budget.seed, 0)]
        self._crew = Crew(budget.workers)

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
        self._baskets += [new_basket(self.priced, budget.seed, n) for n in range(len(self._baskets), streams)]

        def run_stream(number: int) -> None:
            basket = self._baskets[number]
            for row in range(number, len(choices), STREAMS):
                if row and (budget.interrupted):
                    return
                basket.choice[:] = choices[row]
                values[row] = mend(self.priced, basket, row < afresh, swaps, steps)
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


def favourites(priced: Priced) -> Ints:
    """Each task's best deal at the prices. Together they come close to the bound, and overdraw a little if at all."""
    choice, lossless = priced.knapsack.first[:-1].copy(), np.flatnonzero(priced.loss == 0)
    choice[priced.knapsack.task[lossless]] = lossless
    return choice


def random_choices(priced: Priced, count: int, dice: np.random.Generator) -> Ints:
    first = priced.knapsack.first
    return dice.integers(first[:-1], first[1:], (count, len(first) - 1))
