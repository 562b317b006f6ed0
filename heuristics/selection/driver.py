"""The search driver that every selection heuristic uses: it runs local searches on threads and holds the incumbent.

A choice is one variant for each task, and it fits if it exceeds no capacity. The incumbent is the best choice so far
that fits. A round applies the local search to one batch of choices.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import Field
from typing_extensions import Self

from layerplan.core.budget import Budget
from layerplan.core.solver import PresetOptions
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.selection.local_search import local_search
from layerplan.heuristics.selection.state import new_state
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.selection.arrays import Relaxation

STREAMS = 8
"""The number of random number streams among which a round's choices are divided, which also limits its threads.

It does not depend on the number of workers, so neither do the answers.
"""
TABU_STEPS = 1_000
"""The default length of a tabu search. Longer ones improve each choice more, and leave time for fewer choices."""
MIN_IMPROVEMENT = 1e-13
"""The fraction by which a choice must beat the incumbent. Anything less is rounding."""


class TabuOptions(PresetOptions):
    """The options that GRASP, the genetic algorithm and PSO share for a selection."""

    steps: int | None = Field(default=None, ge=0, le=10_000)
    """The length of the tabu search from each choice."""

    def tabu_steps(self, relaxation: Relaxation) -> int:
        """Return `steps`, or its default for this instance. The published methods have no tabu search."""
        if self.steps is not None:
            return self.steps
        # From a poor start, the search spends a step on each task before it gets anywhere.
        return 0 if self.published else TABU_STEPS + len(relaxation.knapsack.first)


class SelectionDriver:
    """Improves batches of choices in parallel, keeps the incumbent, and says when to stop.

    Use it in a `with` block, which ends its threads.
    """

    def __init__(self, relaxation: Relaxation, budget: Budget) -> None:
        self.relaxation = relaxation
        self.budget = budget
        self.incumbent: Ints | None = None
        """The best choice found so far that fits."""
        self.objective = -math.inf
        """The incumbent's total score."""
        self.rounds = 0
        self.workers = budget.workers
        self.side_jobs: list[Callable[[], None]] = []
        """Other work that the threads do once, along with the next round."""
        self._states = [new_state(relaxation, budget.seed, 0)]
        self._pool = ThreadPool(budget.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    @property
    def finished(self) -> bool:
        """Whether to stop. That is never before the first round, so even the shortest time limit gets an answer."""
        return self.rounds > 0 and (self.budget.spent or self.rounds >= (self.budget.iterations or math.inf))

    def improve(self, choices: Ints, *, swaps: bool, steps: int, from_scratch: int = 0) -> Floats:
        """Run one round: apply the local search to each row of `choices` in place, and return their objectives.

        A row that still exceeds a capacity, or for which there was no time, gets -inf. The first `from_scratch` rows
        are replaced by greedy constructions. Every row gets `steps` of tabu search, and then, with `swaps`, a search
        over pairs of changes.
        """
        values = np.full(len(choices), -np.inf)
        streams = min(STREAMS, len(choices))
        for stream in range(len(self._states), streams):
            self._states.append(new_state(self.relaxation, self.budget.seed, stream))

        def run_stream(stream: int) -> None:
            state = self._states[stream]
            for row in range(stream, len(choices), STREAMS):
                if row > 0 and self.budget.interrupted:  # row 0 always runs, so that there is an answer
                    return
                state.choice[:] = choices[row]
                values[row] = local_search(self.relaxation, state, row < from_scratch, swaps, steps)
                choices[row] = state.choice

        jobs = self.side_jobs + [partial(run_stream, stream) for stream in range(streams)]
        self.side_jobs = []
        self._pool.share(lambda job: job(), jobs, self.workers)
        self.rounds += 1
        self.offer(choices[values.argmax()], float(values.max()))
        return values

    def offer(self, choice: Ints, objective: float) -> bool:
        """Store a feasible choice as the incumbent if it is the best so far, and return whether it was stored."""
        is_better = objective - self.objective > MIN_IMPROVEMENT * abs(objective)
        if is_better:
            self.incumbent = choice.copy()
            self.objective = objective
            self.budget.record_objective(objective)
        return is_better


def relaxed_choice(relaxation: Relaxation) -> Ints:
    """Return the solution of the Lagrangian relaxation, in which each task has a variant of zero reduced cost.

    It comes close to the bound, and exceeds the capacities a little if at all.
    """
    choice: Ints = relaxation.knapsack.first[:-1].copy()
    best_variants = np.flatnonzero(relaxation.reduced_cost == 0)
    choice[relaxation.knapsack.task[best_variants]] = best_variants
    return choice


def random_choices(relaxation: Relaxation, count: int, rng: np.random.Generator) -> Ints:
    """Draw `count` choices uniformly, one to a row, with no regard for the capacities."""
    first = relaxation.knapsack.first
    return rng.integers(first[:-1], first[1:], (count, len(first) - 1))
