"""The best objective and the best bound of a solve, against time."""

import math
import time
from collections.abc import Callable

from layerplan.core.result import OPTIMALITY_GAP, ROUNDING, Sense

Progress = Callable[[float | None, float | None], None]
"""A function that is given the best objective and the best bound whenever either improves."""
Trace = list[tuple[float, float]]
"""Each improvement, as the seconds since the start and the new value."""


class Traces:
    """Records each improvement of the incumbent (the best answer so far) and of the bound on any answer."""

    def __init__(self, sense: Sense, began: float, on_progress: Progress | None = None) -> None:
        """`sense` says whether less or more is better. `began` is the solve's start, as a `perf_counter` time."""
        self.sense = sense
        self.objectives: Trace = []
        self.bounds: Trace = []
        self._began = began
        self._on_progress = on_progress

    @property
    def objective(self) -> float | None:
        """The incumbent's objective, or None before the first answer."""
        return self.objectives[-1][1] if self.objectives else None

    @property
    def bound(self) -> float | None:
        """The tightest bound so far, or None."""
        return self.bounds[-1][1] if self.bounds else None

    @property
    def proven(self) -> bool:
        """Whether the incumbent is within the optimality gap of the bound."""
        if self.objective is None or self.bound is None:
            return False
        return self._lead(self.bound, self.objective) <= OPTIMALITY_GAP * abs(self.objective)

    def record_objective(self, objective: float) -> bool:
        """Record an answer's objective if it is the best so far, and return whether it is."""
        improves = self.objective is None or self._lead(objective, self.objective) > 0
        if improves:
            self._append(self.objectives, objective)
        return improves

    def record_bound(self, bound: float) -> None:
        """Record a bound if it is the tightest so far."""
        if self.bound is None or self._lead(bound, self.bound) < 0:
            self._append(self.bounds, bound)

    def loosen_bounds(self, tightest: float) -> None:
        """Weaken each recorded bound that is tighter than `tightest` to that value. When minimising, cap the bounds."""
        self.bounds = [(at, bound if self._lead(bound, tightest) > 0 else tightest) for at, bound in self.bounds]

    def keep_first_bound(self) -> None:
        """Withdraw all bounds but the first, once it turns out that they hold for only a part of the problem."""
        del self.bounds[1:]

    def conclude(self, objective: float) -> None:
        """End the traces on the objective that the checker computed, which no bound may pass."""
        if self.bound is not None and math.isclose(self.bound, objective, rel_tol=ROUNDING):
            # The checker's sums are rounded differently from the solver's, which must not open a gap.
            self.bounds[-1] = self.bounds[-1][0], objective
        found_at = self.objectives[-1][0] if self.objectives else self._now()
        self.objectives[-1:] = [(found_at, objective)]
        # Within the gap, a bound past the objective is a solver's tolerance. Beyond it, the bound is simply wrong.
        gap = OPTIMALITY_GAP * abs(objective)
        self.bounds = [(at, bound) for at, bound in self.bounds if self._lead(objective, bound) <= gap]
        self.loosen_bounds(objective)

    def _now(self) -> float:
        return round(time.perf_counter() - self._began, 6)

    def _lead(self, value: float, other: float) -> float:
        """By how much `value` is better than `other`, as an objective. So a tighter bound has a negative lead."""
        return other - value if self.sense == "min" else value - other

    def _append(self, trace: Trace, value: float) -> None:
        trace.append((self._now(), value))
        if self._on_progress:
            self._on_progress(self.objective, self.bound)
