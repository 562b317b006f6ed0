"""The margin: the largest factor on all times and transfers that still has a schedule, by bisection."""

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
"""How narrow the bracket gets when its top is only undecided. Under a proof it gets narrow enough for one."""
SMALLEST = Fraction(1, 1024)
# Shares of the time left, for one trial.
FIRST_SHARE = 0.4
LEAST_SHARE = 0.25
RETRY_SHARE = 0.7
# Shares of the time limit.
LEAST_TIME_TO_RETRY = 0.1
EXPLAINING_SHARE = 0.3
"""Kept back to find fixes, while no schedule is known at the stated times."""
Trial = tuple[Fraction, float]
"""A factor, and its share of the time left."""


class Bisection:
    """The bracket around the margin. A trial that runs out of time steers the next ones, but proves nothing."""

    def __init__(self, compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget) -> None:
        self.compiled, self.solver, self.options, self.budget = compiled, solver, options, budget
        self.fits = Fraction(0)
        """The largest factor with a schedule, or 0."""
        self.best: tuple[CompiledWorkload, Outcome[Placement]] | None = None
        self.impossible = Fraction(LARGEST_MARGIN) * (1 + Fraction(1, 10**6))
        """The least factor that is proven to have no schedule."""
        self.top = self.impossible
        """The least factor that is impossible or undecided."""
        self.refusal: Outcome[Placement] = Outcome(reason=none_found(budget))
        """The answer at the stated times, while there is no schedule for them."""
        self._seconds_needed = 0.0
        """By the slowest trial that found a schedule. A harder trial is hopeless in less."""

    def run(self, factor: Fraction, share: float) -> None:
        """Look for any schedule at this factor, and narrow the bracket."""
        compiled = (
            self.compiled
            if factor == 1
            else compile_workload(self.compiled.workload, self.compiled.goal, stretch=factor)
        )
        share = min(1.0, max(share, self._seconds_needed / max(self.budget.remaining, 1e-9)))
        part = self.budget.part(share, first_is_enough=True)
        outcome = attempt(compiled, self.solver, self.options, part)
        if outcome.solution is not None:
            self.fits, self.best = factor, (compiled, outcome)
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
        """The stated times. An exact solver is not stopped for easier factors, as it could not resume."""
        return Fraction(1), FIRST_SHARE if self.solver.counts_iterations else 1.0

    def next_trial(self) -> Trial | None:
        is_undecided = self.top < self.impossible
        if not self.fits:
            if self.top > SMALLEST and (self.solver.counts_iterations or not is_undecided):
                return self.top / 2, LEAST_SHARE if self.solver.counts_iterations else 1.0
            return None
        width = float(self.top / self.fits) - 1
        if width > (PRECISION if is_undecided else OPTIMALITY_GAP / 2):
            middle = min(math.sqrt(self.fits * self.top), 4 * float(self.fits) ** 2 + 1, LARGEST_MARGIN)
            digits = max(3, 2 - math.floor(math.log10(width)))
            steps = math.log2(max(2.0, math.log1p(min(width, 3.0)) / PRECISION))
            return Fraction(f"{middle:.{digits}g}"), max(LEAST_SHARE, 1 / steps / 1.5)
        limit = 0.0 if self.budget.iterations else self.budget.time_limit or 0.0
        has_time = 0 < LEAST_TIME_TO_RETRY * limit < self.budget.remaining
        return (self.top, RETRY_SHARE) if is_undecided and has_time else None

    def shortfall(self) -> str:
        """Why there is no answer, and what is known about the margin."""
        if self.fits:
            return f"{self.refusal.reason} The widest margin found is {float(self.fits):.4g}, and a schedule needs 1."
        if self.impossible < 1:
            return f"{self.refusal.reason} The margin is under {float(self.impossible):.4g}, and a schedule needs 1."
        return self.refusal.reason or ""


def widest_margin(
    compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget, explains: bool
) -> Outcome[list[TaskSchedule]]:
    """The schedule with the widest margin of at least 1. With `explains`, failing leaves time to look for fixes."""
    bisection = Bisection(compiled, solver, options, budget)
    kept_back = EXPLAINING_SHARE * (budget.time_limit or 0.0) * explains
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
