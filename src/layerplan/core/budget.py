"""What a solver is given to work with: its limits, its seed, and where to report its progress."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from layerplan.core.deadline import Deadline
from layerplan.core.result import Sense
from layerplan.core.traces import Progress, Traces


class Budget(Deadline):
    """One solve's deadline, iteration count, workers and seed, shared by every solver that takes part.

    A solver records its improvements here, and stops once `spent` is true. A solver assigns to no field: the clock
    changes only through `reserve`, and the record of progress belongs to `traces`.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        iterations: int | None = None,
        workers: int = 1,
        seed: int = 0,
        *,
        sense: Sense = "min",
        first_is_enough: bool = False,
        cancel: Event | None = None,
        on_progress: Progress | None = None,
        began: float | None = None,
    ) -> None:
        """With `first_is_enough`, the question is only whether there is an answer, so the first one ends the solve."""
        super().__init__(time_limit, cancel, began)
        self.iterations = iterations
        self.workers = workers
        self.seed = seed
        self.first_is_enough = first_is_enough
        self.traces = Traces(sense, self.began, on_progress)

    @property
    def objective(self) -> float | None:
        """The objective of the best answer so far, or None."""
        return self.traces.objective

    @property
    def bound(self) -> float | None:
        """The tightest bound so far, or None. A bound is a value that no valid answer can beat."""
        return self.traces.bound

    @property
    def proven(self) -> bool:
        """Whether the best answer is within the optimality gap of the bound."""
        return self.traces.proven

    @property
    def spent(self) -> bool:
        """Whether to stop now: out of time, cancelled, or with nothing better left to find."""
        return self.interrupted or self.proven or (self.first_is_enough and self.objective is not None)

    def record_objective(self, objective: float) -> bool:
        """Record a valid answer's objective, and return whether it is the best so far."""
        return self.traces.record_objective(objective)

    def record_bound(self, bound: float) -> None:
        """Record a value that no valid answer can beat."""
        self.traces.record_bound(bound)

    @contextmanager
    def reserving(self, seconds: float) -> Iterator[None]:
        """Keep back this much time while the block runs."""
        self.reserve(seconds)
        try:
            yield
        finally:
            self.reserve(-seconds)

    def parallel_runs(self, usual: int) -> int:
        """Return how many runs a search makes side by side, given the number that it makes by default, `usual`.

        With an iteration count, the answer must not depend on the workers. A timed search may as well use them all.
        """
        return usual if self.iterations else max(usual, self.workers)

    def part(self, share: float, first_is_enough: bool = False) -> "Budget":
        """A sub-budget that minimises, with the fraction `share` of the time left and the same iteration count."""
        return self.sub_budget(share * self.remaining, self.iterations, first_is_enough=first_is_enough)

    def sub_budget(
        self,
        seconds: float,
        iterations: int | None,
        *,
        sense: Sense = "min",
        first_is_enough: bool = False,
        seed: int | None = None,
    ) -> "Budget":
        """A new budget for a side question, with its own traces. It gets `seconds`, or the time left if less."""
        seconds = max(0.0, min(self.remaining, seconds))
        return Budget(
            None if seconds == math.inf else seconds,
            iterations,
            self.workers,
            self.seed if seed is None else seed,
            sense=sense,
            first_is_enough=first_is_enough,
            cancel=self.cancel,
        )
