"""Find the margin by bisection, with any solver for the trials.

The margin is the largest factor on all times at which a schedule exists, and the *stated times* are those at factor 1.
The *bracket* holds what is known: `fits` is the largest factor with a schedule (or 0), and `impossible` the least that
is proven to have none. A *trial* runs the solver at one factor. Solvers that count iterations are the heuristics.
"""

import math
from fractions import Fraction

from layerplan.core.fields import Data
from layerplan.core.solver import Solver
from layerplan.instances.scheduling.result import LARGEST_MARGIN
from layerplan.strategies.scheduling.margin_bracket import PROOF_WIDTH, SMALLEST, MarginBracket

PRECISION = 0.005
"""The bracket's final relative width if its top is undecided. Under a proven top, it is half the optimality gap."""
FIRST_SHARE = 0.4
"""The share of the time left for a heuristic's trial at the stated times."""
LEAST_SHARE = 0.25
"""The least share of the time left for any later trial. A larger value makes trials more reliable, and fewer."""
RETRY_SHARE = 0.7
"""The share of the time left for repeating a trial that ran out of time."""
LEAST_TIME_TO_RETRY = 0.1
"""Such a trial is repeated only while this share of the time limit is left."""
Trial = tuple[Fraction, float]
"""A factor, and its share of the time left."""


class Bisection:
    """Trials that halve a bracket. A trial that runs out of time steers the next ones, but proves nothing."""

    def __init__(self, bracket: MarginBracket, solver: Solver, options: Data) -> None:
        self.bracket = bracket
        self.solver = solver
        self.options = options
        self.budget = bracket.budget
        self.top = bracket.impossible
        """The least factor that is impossible or undecided."""
        self._seconds_needed = 0.0
        """The time of the slowest trial that found a schedule. A harder trial is hopeless in less."""

    def run(self) -> None:
        """Run trials, from one at the stated times on. An exact solver gets all the time, since it cannot resume."""
        trial: Trial | None = Fraction(1), FIRST_SHARE if self.solver.counts_iterations else 1.0
        while trial and not self.budget.interrupted:
            self._run_trial(*trial)
            trial = self._next_trial()

    def _run_trial(self, factor: Fraction, share: float) -> None:
        share = min(1.0, max(share, self._seconds_needed / max(self.budget.remaining, 1e-9)))
        part = self.budget.part(share, first_is_enough=True)
        if not self.bracket.try_solver(factor, self.solver, self.options, part):
            self.top = min(self.top, factor)
            return
        self._seconds_needed = max(self._seconds_needed, part.elapsed)
        if self.top <= self.bracket.fits:
            self.top = self.bracket.impossible

    def _next_trial(self) -> Trial | None:
        """Return the next trial, or None if the bracket is narrow enough or no trial is worth its time."""
        fits = self.bracket.fits
        is_undecided = self.top < self.bracket.impossible
        if not fits:
            if self.top > SMALLEST and (self.solver.counts_iterations or not is_undecided):
                return self.top / 2, LEAST_SHARE if self.solver.counts_iterations else 1.0
            return None
        width = float(self.top / fits) - 1
        if width > (PRECISION if is_undecided else PROOF_WIDTH):
            # Take the geometric middle, but do not leap far above the largest factor that fits.
            middle = min(math.sqrt(fits * self.top), 4 * float(fits) ** 2 + 1, LARGEST_MARGIN)
            digits = max(3, 2 - math.floor(math.log10(width)))  # just enough to stay inside the bracket
            # Each trial gets two thirds of an equal share of the time, among the `steps` that are expected to remain.
            steps = math.log2(max(2.0, math.log1p(min(width, 3.0)) / PRECISION))
            return Fraction(f"{middle:.{digits}g}"), max(LEAST_SHARE, 1 / steps / 1.5)
        limit = 0.0 if self.budget.iterations else self.budget.time_limit or 0.0
        has_time = 0 < LEAST_TIME_TO_RETRY * limit < self.budget.remaining
        return (self.top, RETRY_SHARE) if is_undecided and has_time else None
