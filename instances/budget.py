"""What a solve may spend, and what it has reached so far."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from layerplan.instances.result import OPTIMALITY_GAP, ROUNDING, Sense

Progress = Callable[[float | None, float | None], None]
"""Told the best objective and the best bound whenever either improves."""


def _is_same(first: float, second: float) -> bool:
    """Whether two ways to compute an objective agree, up to the rounding of a late release less an early one."""
    return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-12)


@dataclass
class Budget:
    """One solve's deadline, iteration count, cancellation and trace, shared by every solver that takes part."""

    time_limit: float | None = None
    iterations: int | None = None
    workers: int = 1
    seed: int = 0
    sense: Sense = "min"
    cancel: Event = field(default_factory=Event)
    on_progress: Progress | None = None
    began: float = field(default_factory=time.perf_counter)
    first_is_enough: bool = False
    """Whether the question is only if there is an answer."""
    reserved: float = 0.0
    """Seconds kept back for checking the answer."""
    trace: list[tuple[float, float]] = field(default_factory=list)
    bound_trace: list[tuple[float, float]] = field(default_factory=list)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    @property
    def remaining(self) -> float:
        return math.inf if self.time_limit is None else self.time_limit - self.reserved - self.elapsed

    @property
    def objective(self) -> float | None:
        return self.trace[-1][1] if self.trace else None

    @property
    def bound(self) -> float | None:
        return self.bound_trace[-1][1] if self.bound_trace else None

    @property
    def proven(self) -> bool:
        objective, bound = self.objective, self.bound
        return objective is not None and bound is not None and self._lead(bound, objective) <= self._gap(objective)

    @property
    def interrupted(self) -> bool:
        """Out of time, or cancelled."""
        return self.remaining <= 0 or self.cancel.is_set()

    @property
    def spent(self) -> bool:
        """Whether to stop now: out of time, cancelled, or with nothing better left to find."""
        return self.interrupted or self.proven or (self.first_is_enough and bool(self.trace))

    def part(self, share: float, first_is_enough: bool = False) -> "Budget":
        """A share of the time left, for a question of its own whose objective is minimised."""
        seconds = None if self.time_limit is None else share * max(0.0, self.remaining)
        return Budget(
            seconds, self.iterations, self.workers, self.seed, cancel=self.cancel, first_is_enough=first_is_enough
        )

    def record_objective(self, objective: float) -> bool:
        """Returns whether this is the best so far."""
        if improves := self.objective is None or self._lead(objective, self.objective) > 0:
            self._append(self.trace, objective)
        return improves

    def record_bound(self, bound: float) -> None:
        if self.bound is None or self._lead(bound, self.bound) < 0:
            self._append(self.bound_trace, bound)

    def conclude(self, objective: float) -> None:
        """End the traces on the checker's objective, which no bound may pass."""
        if self.trace and self.bound_trace and _is_same(self.trace[-1][1], objective):
            # The checker's sums are rounded differently from the solver's, which must not open a gap.
            at, bound = self.bound_trace[-1]
            if abs(self._lead(bound, self.trace[-1][1])) <= ROUNDING * abs(bound):
                self.bound_trace[-1] = at, objective
        self.trace[-1:] = [(self.trace[-1][0] if self.trace else round(self.elapsed, 6), objective)]
        # Within the gap, a bound past the objective is a solver's tolerance. Beyond it, the bound is simply wrong.
        self.bound_trace = [
            (at, bound if self._lead(bound, objective) > 0 else objective)
            for at, bound in self.bound_trace
            if self._lead(objective, bound) <= self._gap(objective)
        ]

    def _lead(self, value: float, other: float) -> float:
        """By how much `value` is better than `other`."""
        return other - value if self.sense == "min" else value - other

    @staticmethod
    def _gap(objective: float) -> float:
        return OPTIMALITY_GAP * abs(objective)

    def _append(self, trace: list[tuple[float, float]], value: float) -> None:
        trace.append((round(self.elapsed, 6), value))
        if self.on_progress:
            self.on_progress(self.objective, self.bound)
