"""The margin: the largest factor on all times and transfers that still has a schedule, by bisection."""

import math
from fractions import Fraction

from layerplan.formulations.bounds.scheduling.obstacles import obstacle
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.result import OPTIMALITY_GAP
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board, build_board
from layerplan.instances.scheduling.schedule import LARGEST_MARGIN, TaskSchedule
from layerplan.instances.solver import Outcome, Solver
from layerplan.strategies.scheduling.attempts import attempt

PRECISION = 0.005
"""How narrow the bracket gets when its top is only a failed search. Under a proof it gets narrow enough for one."""
SMALLEST = Fraction(1, 1024)
LEAST_PROBE_SHARE = 1 / 4


class Bisection:
    def __init__(self, board: Board, solver: Solver, options: Data, budget: Budget) -> None:
        self.board, self.solver, self.options, self.budget = board, solver, options, budget
        self.fits: Fraction | None = None
        self.best: tuple[Board, Outcome[Placement]] | None = None
        self.impossible = self.failed = Fraction(LARGEST_MARGIN) * (1 + Fraction(1, 10**6))
        """The least factors that are proven to have no schedule, and for which none was found."""
        self.refusal: Outcome[Placement] = Outcome(reason="No schedule was found. Try a longer --time-limit.")

    def stretched(self, factor: Fraction) -> Board:
        return self.board if factor == 1 else build_board(self.board.workload, self.board.goal, stretch=factor)

    def probe(self, factor: Fraction, share: float) -> None:
        board = self.stretched(factor)
        outcome = attempt(board, self.solver, self.options, self.budget.part(share, first_is_enough=True))
        if outcome.solution is not None:
            self.fits, self.best = factor, (board, outcome)
            if self.failed <= factor:
                self.failed = self.impossible
            return
        self.failed = min(self.failed, factor)
        if outcome.infeasible or obstacle(board):
            self.impossible = min(self.impossible, factor)
        if factor == 1:
            self.refusal = outcome

    def next_factor(self) -> tuple[Fraction, float] | None:
        """What to try, and its share of the time left."""
        if self.fits is None:
            return (self.failed / 2, LEAST_PROBE_SHARE) if self.failed > SMALLEST else None
        width = float(self.failed / self.fits) - 1
        if width > (PRECISION if self.failed < self.impossible else OPTIMALITY_GAP / 2):
            middle = min(math.sqrt(self.fits * self.failed), 4 * float(self.fits) ** 2 + 1, LARGEST_MARGIN)
            digits = max(3, 2 - math.floor(math.log10(width)))
            steps = math.log2(max(2.0, math.log1p(min(width, 3.0)) / PRECISION))
            return Fraction(f"{middle:.{digits}g}"), max(LEAST_PROBE_SHARE, 1 / steps / 1.5)
        # Time that is left goes to a harder try at the factor that failed.
        retry = (
            self.failed < self.impossible
            and self.budget.time_limit
            and self.budget.remaining > 0.1 * self.budget.time_limit
        )
        return (self.failed, 0.7) if retry and not self.budget.iterations else None


def widest_margin(board: Board, solver: Solver, options: Data, budget: Budget) -> Outcome[list[TaskSchedule]]:
    bisection = Bisection(board, solver, options, budget)
    upcoming: tuple[Fraction, float] | None = Fraction(1), 0.4
    while upcoming and not budget.interrupted:
        bisection.probe(*upcoming)
        if bisection.impossible < LARGEST_MARGIN or bisection.fits == LARGEST_MARGIN:
            budget.record_bound(float(bisection.impossible))
        if bisection.fits and bisection.fits >= 1:
            budget.record_objective(float(bisection.fits))
        upcoming = bisection.next_factor()
    if bisection.best and bisection.fits and bisection.fits >= 1:
        stretched, outcome = bisection.best
        assert outcome.solution is not None
        return Outcome(stretched.schedule(outcome.solution), outcome.found_by, notes=outcome.notes)
    reached = (
        f"is {float(bisection.fits):.4g}" if bisection.fits else f"is under {min(1.0, float(bisection.failed)):.4g}"
    )
    reason = f"The widest margin found {reached}, and a schedule needs 1. {bisection.refusal.reason}"
    return Outcome(infeasible=solver.proves and bisection.impossible <= 1, reason=reason)
