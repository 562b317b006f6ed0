"""Find the margin by bisection: the largest factor on all times and transfers at which a schedule still exists."""

import math
from fractions import Fraction

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.result import OPTIMALITY_GAP
from layerplan.core.solver import Outcome, Solver
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.result import LARGEST_MARGIN, TaskSchedule
from layerplan.strategies.scheduling.stages import attempt, none_found

PRECISION = 0.005
"""The bracket's final relative width if its top is undecided. Under a proven top, it is half the optimality gap."""
SMALLEST = Fraction(1, 1024)
"""The factor at which halving stops, for a workload that still has no schedule."""
FIRST_SHARE = 0.4
"""The share of the time left for a heuristic's trial at the stated times."""
LEAST_SHARE = 0.25
"""The least share of the time left for any later trial. A larger value makes trials more reliable, and fewer."""
RETRY_SHARE = 0.7
"""The share of the time left for repeating a trial that ran out of time."""
LEAST_TIME_TO_RETRY = 0.1
"""Such a trial is repeated only while this share of the time limit is left."""
EXPLAINING_SHARE = 0.3
"""The share of the time limit that is kept back to find fixes, while no schedule is known at the stated times."""
Trial = tuple[Fraction, float]
"""A factor, and its share of the time left."""


class Bisection:
    """The bracket around the margin. A trial that runs out of time steers the next ones, but proves nothing."""

    def __init__(self, compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget) -> None:
        self.compiled = compiled
        self.solver = solver
        self.options = options
        self.budget = budget
        self.fits = Fraction(0)
        """The largest factor with a schedule, or 0."""
        self.best: tuple[CompiledWorkload, Outcome[Placement]] | None = None
        """The workload stretched by that factor, and its schedule."""
        self.impossible = Fraction(LARGEST_MARGIN) * (1 + Fraction(1, 10**6))
        """The least factor that is proven to have no schedule."""
        self.top = self.impossible
        """The least factor that is impossible or undecided."""
        self.refusal: Outcome[Placement] = Outcome(reason=none_found(budget))
        """The answer at the stated times, while there is no schedule for them."""
        self._seconds_needed = 0.0
        """The time of the slowest trial that found a schedule. A harder trial is hopeless in less."""

    def run(self, factor: Fraction, share: float) -> None:
        """Look for any schedule at this factor, and narrow the bracket."""
        compiled = self.compiled
        if factor != 1:
            compiled = compile_workload(compiled.workload, compiled.goal, stretch=factor)
        share = min(1.0, max(share, self._seconds_needed / max(self.budget.remaining, 1e-9)))
        part = self.budget.part(share, first_is_enough=True)
        outcome = attempt(compiled, self.solver, self.options, part)
        if outcome.solution is not None:
            self.fits = factor
            self.best = (compiled, outcome)
            self._seconds_needed = max(self._seconds_needed, part.elapsed)
            if self.top <= factor:
                self.top = self.impossible
            return
        self.top = min(self.top, factor)
        if outcome.infeasible:
            self.impossible = min(self.impossible, factor)
        if factor == 1:
            self.refusal = outcome

    def first_trial(self) -> Trial:
        """Return the trial at the stated times. An exact solver gets all the time, since it could not resume."""
        return Fraction(1), FIRST_SHARE if self.solver.counts_iterations else 1.0

    def next_trial(self) -> Trial | None:
        """Return the next trial, or None if the bracket is narrow enough or no trial is worth its time."""
        is_undecided = self.top < self.impossible
        if not self.fits:
            if self.top > SMALLEST and (self.solver.counts_iterations or not is_undecided):
                return self.top / 2, LEAST_SHARE if self.solver.counts_iterations else 1.0
            return None
        width = float(self.top / self.fits) - 1
        if width > (PRECISION if is_undecided else OPTIMALITY_GAP / 2):
            # Take the geometric middle, but do not leap far above the largest factor that fits.
            middle = min(math.sqrt(self.fits * self.top), 4 * float(self.fits) ** 2 + 1, LARGEST_MARGIN)
            digits = max(3, 2 - math.floor(math.log10(width)))
            # Share the time among the trials that are expected to remain.
            steps = math.log2(max(2.0, math.log1p(min(width, 3.0)) / PRECISION))
            return Fraction(f"{middle:.{digits}g}"), max(LEAST_SHARE, 1 / steps / 1.5)
        limit = 0.0 if self.budget.iterations else self.budget.time_limit or 0.0
        has_time = 0 < LEAST_TIME_TO_RETRY * limit < self.budget.remaining
        return (self.top, RETRY_SHARE) if is_undecided and has_time else None

    def shortfall(self) -> str:
        """Say why there is no answer, and what is known about the margin."""
        if self.fits:
            return f"{self.refusal.reason} The widest margin found is {float(self.fits):.4g}, and a schedule needs 1."
        if self.impossible < 1:
            return f"{self.refusal.reason} The margin is under {float(self.impossible):.4g}, and a schedule needs 1."
        return self.refusal.reason or ""


def widest_margin(
    compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget, explains: bool
) -> Outcome[list[TaskSchedule]]:
    """Find the schedule with the widest margin, if that is at least 1. With `explains`, leave time to find fixes."""
    bisection = Bisection(compiled, solver, options, budget)
    kept_back = EXPLAINING_SHARE * (budget.time_limit or 0.0) if explains else 0.0
    budget.reserve(kept_back)
    trial: Trial | None = bisection.first_trial()
    while trial and not budget.interrupted:
        bisection.run(*trial)
        if bisection.impossible < LARGEST_MARGIN or bisection.fits == LARGEST_MARGIN:
            budget.record_bound(float(bisection.impossible))
        if bisection.fits >= 1:
            budget.record_objective(float(bisection.fits))
            budget.reserve(-kept_back)
            kept_back = 0.0
        trial = bisection.next_trial()
    budget.reserve(-kept_back)
    if bisection.best and bisection.fits >= 1:
        stretched, outcome = bisection.best
        assert outcome.solution is not None
        return Outcome(stretched.schedule(outcome.solution), outcome.found_by, notes=outcome.notes)
    return Outcome(infeasible=bisection.impossible <= 1, reason=bisection.shortfall())
