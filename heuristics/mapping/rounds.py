"""Searches that work side by side in rounds of a few milliseconds, and the best that any of them has found."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import ClassVar

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import Outcome
from layerplan.core.vectors import Ints
from layerplan.heuristics.rng import Rng
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping

STREAMS = 4
MOST_STREAMS = 6
"""Each may hold a wide beam, so this bounds the memory on a machine with many cores."""
ITERATIONS_PER_ROUND = 100


def quick_rng(seed: int, stream: int) -> Rng:
    """As `new_rng`, without its twenty microseconds of mixing."""
    rng = np.zeros(16, np.uint64)
    rng[0] = (seed * 0xD1342543DE82EF95 + stream * 0x2545F4914F6CDD1D) % 2**64
    return rng


class Stream:
    """One line of search. It touches nothing shared, so it may advance on any thread."""

    name: ClassVar[str]

    def __init__(self, compiled: CompiledMapping) -> None:
        self.compiled, self.cost = compiled, math.inf
        self.best: Ints | None = None
        self.exhausted = False
        """Whether it has proven that nothing beats the best cost that it has heard of."""

    def advance(self, iterations: int) -> None:
        """An iteration is a fixed amount of work: about 50 microseconds."""
        raise NotImplementedError

    def hear(self, at: Ints, cost: float) -> None:
        """Told between rounds of a new best placement."""

    def close(self) -> None:
        """Free its memory now."""

    def offer(self, at: Ints, cost: float) -> None:
        if cost < self.cost:
            self.best, self.cost = at.copy(), cost

    @property
    def satisfied(self) -> bool:
        return self.exhausted or (
            self.best is not None and (self.compiled.first or self.cost <= self.compiled.shape.floor)
        )


class SteppedStream(Stream):
    """A search written as one endless loop, which pauses after each short step."""

    work_per_iteration: ClassVar[int]

    def __init__(self, compiled: CompiledMapping) -> None:
        super().__init__(compiled)
        self._steps, self._credit = self.steps(), 0

    def steps(self) -> Iterator[int]:
        """Yields the work that each step took."""
        raise NotImplementedError

    def advance(self, iterations: int) -> None:
        self._credit += iterations * self.work_per_iteration
        while self._credit > 0 and not self.satisfied and not self.compiled.budget.interrupted:
            self._credit -= next(self._steps)

    def close(self) -> None:
        self._steps = iter(())  # its frame refers back to the stream, and holds large arrays


class Rounds:
    def __init__(self, compiled: CompiledMapping, budget: Budget) -> None:
        self.compiled, self.budget = compiled, budget
        self.outcome: Outcome[Ints] = Outcome()
        self.cost, self.iterations, self.exhausted = math.inf, 0, False

    @property
    def finished(self) -> bool:
        if self.exhausted or (self.compiled.first and self.cost < math.inf):
            return True
        return self.iterations >= (self.budget.iterations or math.inf) or self.budget.spent

    def keep(self, at: Ints, cost: float, name: str) -> None:
        self.outcome, self.cost = Outcome(at, name), cost
        self.budget.record_objective(cost)

    def run(self, new_stream: Callable[[int], Stream], count: int | None = None) -> Outcome[Ints]:
        """Run streams of one sort to the end, with equal shares."""
        # Counted work must not depend on the workers. Timed work does best with one long stream on each.
        count = count or (STREAMS if self.budget.iterations else min(self.budget.workers, MOST_STREAMS))
        shares = {new_stream(number): 1.0 for number in range(count)}
        with ThreadPool(self.budget.workers) as pool:
            while not self.finished:
                self.advance(pool, shares)
        for stream in shares:
            stream.close()
        return self.outcome

    def advance(self, pool: ThreadPool, shares: dict[Stream, float]) -> None:
        """One round, in which each stream does its share of the round's iterations."""
        # Rounds start short, since most tasks are settled in the first.
        iterations = min(
            ITERATIONS_PER_ROUND, 10 + self.iterations, (self.budget.iterations or 2**62) - self.iterations
        )
        self.iterations += iterations

        def work(stream: Stream) -> None:
            if self.budget.remaining > 0:
                with suppress(OutOfTimeError):  # what the others found in this round still counts
                    stream.advance(math.ceil(shares[stream] * iterations))

        if self.outcome.solution is not None:
            for stream in shares:
                stream.hear(self.outcome.solution, self.cost)
        pool.share(work, sorted(shares, key=shares.__getitem__, reverse=True), self.budget.workers)
        leader = min(shares, key=lambda stream: stream.cost)
        if leader.best is not None and leader.cost < self.cost:
            self.keep(leader.best, leader.cost, leader.name)
        self.exhausted = any(stream.exhausted for stream in shares)
        if self.exhausted and self.cost < math.inf:
            self.budget.record_bound(self.cost)
        elif self.exhausted:
            self.outcome = Outcome(infeasible=True)
