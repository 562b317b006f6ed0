"""`auto`: the search first, then beside it a Lagrangian bound, and HiGHS where that can help. A proof ends them all."""

from concurrent.futures import wait

from layerplan.formulations.bounds.scheduling.lagrangian import Lagrangian
from layerplan.formulations.process import seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import POLL_SECONDS, ExactRun, start_highs
from layerplan.formulations.scheduling.size import estimate_rows
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver

# Shares of the time limit.
OPENING_SHARE = 0.2
BOUND_SHARE = 0.25
EXPLAINING_SHARE = 0.3
"""Kept back to say why, if by then there is no schedule."""
MOVES_PER_BOUND_STEP = 10
PROVABLE_ROWS = 2_000
"""Past this size HiGHS neither proves nor improves what the search finds, in any time that users wait."""
REFUTABLE_ROWS = 30_000
"""Without a schedule, even a long shot at proving that there is none is worth a core."""


class Options(Data):
    explain: bool = True
    """When there is no schedule, look for the tasks that conflict and for fixes."""


def open_search(board: Board, budget: Budget) -> Search:
    """A search that has run its first epoch, or its share of the time."""
    search, until = Search(board, budget), budget.remaining * (1 - OPENING_SHARE)
    while not search.finished and not search.epochs and budget.remaining >= until:
        search.advance(budget.workers)
    return search


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    if budget.iterations:
        return _counted(board, budget, budget.iterations)
    kept_back = EXPLAINING_SHARE * budget.remaining if options.explain and not budget.first_is_enough else 0.0
    exact: ExactRun | None = None
    with open_search(board, budget) as search:

        def going() -> bool:
            given_up = (
                search.best is None
                and budget.objective is None
                and (budget.remaining < kept_back or bool(exact and exact.infeasible))
            )
            return not search.finished and not given_up

        bounded = search.best is not None
        if bounded:
            _bound_beside(board, search, budget)
        rows = estimate_rows(board.relaxed, board.periods, "compact") if going() else float("inf")
        seconds = (budget.remaining - kept_back * (search.best is None)) * (1 if budget.workers > 1 else 0.7)
        if rows <= (PROVABLE_ROWS if search.best else REFUTABLE_ROWS) and 1.3 * seconds_to_build(rows) < seconds:
            exact = start_highs(board, "compact", search.best, budget, seconds, threads=1)
            with exact.job:
                # A schedule that comes late ends a long shot.
                while exact.job.running and going() and (rows <= PROVABLE_ROWS or search.best is None):
                    if budget.workers > 1:
                        search.advance(budget.workers - 1)
                    exact.collect(0.0 if budget.workers > 1 else POLL_SECONDS)
        while going():
            search.advance(budget.workers)
            if search.best is not None and not bounded:
                bounded = True
                _bound_beside(board, search, budget)
    return exact.outcome(search.best) if exact else Outcome(search.best, "grasp")


def _bound_beside(board: Board, search: Search, budget: Budget) -> None:
    """One worker raises the bound while the others search."""
    if search.finished:
        return
    bound, until = Lagrangian(board), budget.remaining * (1 - BOUND_SHARE / (1 if budget.workers > 1 else 2))

    def raise_bound() -> None:
        while not bound.converged and not budget.spent and budget.remaining > until:
            budget.record_bound(bound.step())

    if budget.workers == 1:
        raise_bound()
        return
    raising = search.crew.submit(raise_bound)
    try:
        while not raising.done() and not search.finished:
            search.advance(budget.workers - 1)
    finally:
        bound.converged = True
        wait([raising])
    raising.result()


def _counted(board: Board, budget: Budget, iterations: int) -> Outcome[Placement]:
    best = Search(board, budget).run()
    if best is not None and not budget.spent:
        bound = Lagrangian(board)
        for _ in range(1 + iterations // MOVES_PER_BOUND_STEP):
            if bound.converged or budget.spent:
                break
            budget.record_bound(bound.step())
    return Outcome(best, "grasp")


SOLVER = Solver(solve, Options, proves=True, warm_up=warm_up_highs)
