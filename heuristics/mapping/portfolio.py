"""A portfolio of searches that advance side by side in short rounds, and the driver that holds their incumbent.

A placement, `element_of`, gives each node of a task its processing element. The incumbent is the cheapest valid
placement so far. If the user gives a number of iterations, work is *counted*, and the answer must not depend on the
workers.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import ClassVar

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import Outcome
from layerplan.core.vectors import Ints
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping

COUNTED_SEARCHES = 4
"""How many searches run when work is counted. It is fixed, so that answers do not depend on the workers."""
MOST_SEARCHES = 6
"""The most searches of one method. Each may hold a wide beam, so this bounds the memory on many cores."""
ITERATIONS_PER_ROUND = 100
"""The iterations between two exchanges of the incumbent. A smaller value reacts sooner, with more overhead."""


class PlacementSearch:
    """One resumable search in a portfolio. It touches nothing shared, so it may advance on any thread."""

    name: ClassVar[str]
    """The method, as results name it in `found_by`."""

    def __init__(self, compiled: CompiledMapping) -> None:
        self.compiled = compiled
        self.cost = math.inf
        self.best: Ints | None = None
        self.exhausted = False
        """Whether it has proven that nothing beats its own best placement and the incumbent."""

    def advance(self, iterations: int) -> None:
        """Search for this many iterations, each a fixed amount of work of about 50 microseconds."""
        raise NotImplementedError

    def note_incumbent(self, element_of: Ints, cost: float) -> None:
        """Take note, between rounds, of the best placement that any search has found."""

    def close(self) -> None:
        """Free the search's memory now, without waiting for the garbage collector."""

    def offer(self, element_of: Ints, cost: float) -> None:
        """Keep a copy of a placement if it is this search's best so far."""
        if cost < self.cost:
            self.best = element_of.copy()
            self.cost = cost

    @property
    def satisfied(self) -> bool:
        """Whether there is nothing more to look for: it has a proof, or a placement that is good enough.

        Any placement is enough if `compiled.first`, and none can cost less than `base_cost`.
        """
        return self.exhausted or (
            self.best is not None and (self.compiled.first or self.cost <= self.compiled.pattern.base_cost)
        )


class SteppedSearch(PlacementSearch):
    """A search written as one endless loop, which pauses after each short step."""

    work_per_iteration: ClassVar[int]
    """How much of the work that `steps` yields counts as one iteration."""

    def __init__(self, compiled: CompiledMapping) -> None:
        super().__init__(compiled)
        self._steps = self.steps()
        self._credit = 0

    def steps(self) -> Iterator[int]:
        """Search without end, and yield the work that each step took."""
        raise NotImplementedError

    def advance(self, iterations: int) -> None:
        """Take steps until the work of this many iterations is spent. An overrun is charged to the next call."""
        self._credit += iterations * self.work_per_iteration
        while self._credit > 0 and not self.satisfied and not self.compiled.budget.interrupted:
            self._credit -= next(self._steps)

    def close(self) -> None:
        """Drop the paused loop, to free its memory now."""
        self._steps = iter(())  # its frame refers back to the search, and holds large arrays


class PortfolioDriver:
    """Advances a portfolio of searches in rounds, counts their iterations, and holds the incumbent."""

    def __init__(self, compiled: CompiledMapping, budget: Budget) -> None:
        self.compiled = compiled
        self.budget = budget
        self.outcome: Outcome[Ints] = Outcome()
        self.cost = math.inf
        self.iterations = 0
        self.exhausted = False

    @property
    def finished(self) -> bool:
        """Whether the solve is over: there is a proof, the first placement was enough, or the budget is spent."""
        if self.exhausted or (self.compiled.first and self.cost < math.inf):
            return True
        return self.iterations >= (self.budget.iterations or math.inf) or self.budget.spent

    def keep(self, element_of: Ints, cost: float, name: str) -> None:
        """Make a placement the incumbent, and record its cost. `name` is the method that found it."""
        self.outcome = Outcome(element_of, name)
        self.cost = cost
        self.budget.record_objective(cost)

    def run(self, new_search: Callable[[int], PlacementSearch], count: int | None = None) -> Outcome[Ints]:
        """Run several searches of one method to the end, with equal shares of the work."""
        # Counted work must not depend on the workers. Timed work does best with one long search on each.
        count = count or (COUNTED_SEARCHES if self.budget.iterations else min(self.budget.workers, MOST_SEARCHES))
        shares = {new_search(number): 1.0 for number in range(count)}
        with ThreadPool(self.budget.workers) as pool:
            while not self.finished:
                self.advance(pool, shares)
        for search in shares:
            search.close()
        return self.outcome

    def advance(self, pool: ThreadPool, shares: dict[PlacementSearch, float]) -> None:
        """Run one round, in which each search does its share of the round's iterations."""
        # Rounds start short, since most tasks are settled in the first.
        iterations = min(
            ITERATIONS_PER_ROUND, 10 + self.iterations, (self.budget.iterations or 2**62) - self.iterations
        )
        self.iterations += iterations

        def work(search: PlacementSearch) -> None:
            if self.budget.remaining > 0:
                with suppress(OutOfTimeError):  # what the others found in this round still counts
                    search.advance(math.ceil(shares[search] * iterations))

        if self.outcome.solution is not None:
            for search in shares:
                search.note_incumbent(self.outcome.solution, self.cost)
        pool.share(work, sorted(shares, key=shares.__getitem__, reverse=True), self.budget.workers)
        leader = min(shares, key=lambda search: search.cost)
        if leader.best is not None and leader.cost < self.cost:
            self.keep(leader.best, leader.cost, leader.name)
        self.exhausted = any(search.exhausted for search in shares)
        if self.exhausted and self.cost < math.inf:
            self.budget.record_bound(self.cost)
        elif self.exhausted:
            self.outcome = Outcome(infeasible=True)
