"""What is known about a margin: the widest schedule so far, and the least factor that is proven to have none.

The margin is the largest factor on all times at which a schedule exists, and the *stated times* are those at factor 1.
To *stretch* a schedule is to keep its devices and order, and find the largest factor that they allow. A compiled
workload's `stretch` is the factor at which it was compiled.
"""

import contextlib
import functools
import math
from dataclasses import replace
from fractions import Fraction

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.fields import Data
from layerplan.core.result import OPTIMALITY_GAP
from layerplan.core.solver import Outcome, Solver
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_flat
from layerplan.instances.scheduling.flattening import FlatWorkload, flatten
from layerplan.instances.scheduling.result import LARGEST_MARGIN, MarginLimit
from layerplan.strategies.scheduling.stages import attempt, none_found
from layerplan.strategies.scheduling.stretching import can_be_stretched, retimed, widest_stretch

SMALLEST = Fraction(1, 1024)
"""The factor at which halving stops, for a workload that still has no schedule."""
PROOF_WIDTH = OPTIMALITY_GAP / 2
"""The relative width of a bracket within which its schedule counts as optimal."""
STRETCHING_OVER_COMPILING = 4
"""Stretching a schedule is expected to take this many times as long as compiling the workload."""
MOST_OVERRUN_SECONDS = 0.1
"""A schedule is not stretched if that would run further past the time limit than this."""


def just_above(factor: Fraction, step: float) -> Fraction:
    """Return `factor` × (1 + `step`), rounded down to few digits. The rounding loses at most a fifth of the step."""
    unit = Fraction(10) ** math.floor(math.log10(float(factor) * step / 5))
    return factor * (1 + Fraction(step)) // unit * unit


class MarginBracket:
    """The bracket around a margin. It stretches each schedule that it is given, and reports progress to the budget."""

    def __init__(self, compiled: CompiledWorkload, budget: Budget, kept_back: float = 0.0) -> None:
        """`kept_back` seconds are reserved until there is a schedule at the stated times, or until `release_time`."""
        self.compiled = compiled
        self.budget = budget
        self.fits = Fraction(0)
        """The largest factor with a schedule, or 0."""
        self.best: tuple[CompiledWorkload, Outcome[Placement]] | None = None
        """The workload stretched by that factor, and its schedule."""
        self.limit: MarginLimit | None = None
        """What keeps that schedule from being stretched further."""
        self.impossible = Fraction(LARGEST_MARGIN) * (1 + Fraction(1, 10**6))
        """The least factor that is proven to have no schedule. It begins just above the largest that is ever tried."""
        self.refusal: Outcome[Placement] = Outcome(reason=none_found(budget))
        """The answer at the stated times, while there is no schedule for them."""
        self.compiling_seconds = budget.elapsed
        """How long it last took to compile the workload at some factor."""
        self._kept_back = kept_back
        budget.reserve(kept_back)

    @property
    def is_closed(self) -> bool:
        """Whether the margin is known: the widest schedule is proven best, or no factor worth trying has one."""
        if self.fits < 1 < self.impossible:
            return False
        return self.impossible <= max(SMALLEST, self.fits * (1 + Fraction(PROOF_WIDTH)))

    @property
    def bound(self) -> float | None:
        """A margin that no schedule exceeds, if one is proven."""
        return float(self.impossible) if self.impossible < LARGEST_MARGIN or self.fits == LARGEST_MARGIN else None

    @property
    def has_time_to_stretch(self) -> bool:
        """Whether stretching one more schedule would end about within the time limit."""
        seconds = STRETCHING_OVER_COMPILING * self.compiling_seconds
        return seconds <= max(0.0, self.budget.remaining) + MOST_OVERRUN_SECONDS

    @functools.cached_property
    def _flat(self) -> FlatWorkload:
        return flatten(self.compiled.workload, self.compiled.goal, None)

    def at(self, factor: Fraction) -> CompiledWorkload:
        """Compile the workload with all its times multiplied by `factor`."""
        if factor == 1:
            return self.compiled
        began = self.budget.elapsed
        compiled = compile_flat(self._flat, self.compiled.goal, factor)
        self.compiling_seconds = self.budget.elapsed - began
        return compiled

    def try_solver(self, factor: Fraction, solver: Solver, options: Data, part: Budget) -> bool:
        """Let a solver look for any schedule at this factor within `part`, and return whether it found one."""
        compiled = self.at(factor)
        outcome = attempt(compiled, solver, options, part)
        self.record(compiled, outcome)
        return outcome.solution is not None

    def record(self, compiled: CompiledWorkload, outcome: Outcome[Placement]) -> None:
        """Narrow the bracket by what was found, or proven, for the workload at one factor."""
        if outcome.solution is not None:
            self._keep_if_wider(compiled, outcome, None)
            with contextlib.suppress(OutOfTimeError):
                self._stretch(compiled, outcome)
        elif compiled.stretch == 1:
            self.refusal = outcome
        if outcome.infeasible:
            self.impossible = min(self.impossible, compiled.stretch)
        self._report()

    def record_order(self, compiled: CompiledWorkload, outcome: Outcome[Placement]) -> None:
        """Widen the bracket by the order of a placement that need not be valid, if that order allows more."""
        with contextlib.suppress(OutOfTimeError):
            self._stretch(compiled, outcome)
        self._report()

    def _report(self) -> None:
        if self.bound is not None:
            self.budget.record_bound(self.bound)
        if self.fits >= 1:
            self.budget.record_objective(float(self.fits))
            self.release_time()

    def release_time(self) -> None:
        """Give back the time that was kept back."""
        self.budget.reserve(-self._kept_back)
        self._kept_back = 0.0

    def _stretch(self, compiled: CompiledWorkload, outcome: Outcome[Placement]) -> None:
        """Keep the schedule's order at the largest factor that it allows."""
        assert outcome.solution is not None
        if not can_be_stretched(compiled) or not self.has_time_to_stretch:
            return
        widest = widest_stretch(self.compiled, compiled, outcome.solution, self.budget)
        if compiled.stretch == self.fits:
            self.limit = widest.limit
        if widest.factor > self.fits:
            longer = self.at(widest.factor)
            if placement := retimed(longer, widest.order, self.budget):
                self._keep_if_wider(longer, replace(outcome, solution=placement), widest.limit)

    def _keep_if_wider(
        self, compiled: CompiledWorkload, outcome: Outcome[Placement], limit: MarginLimit | None
    ) -> None:
        if compiled.stretch > self.fits:
            self.fits = compiled.stretch
            self.best = (compiled, outcome)
            self.limit = limit
