"""`auto`: the search first, then beside it a Lagrangian bound, and HiGHS where that can help. A proof ends them all."""

from collections.abc import Callable

from layerplan.formulations.bounds.scheduling.lagrangian import Lagrangian
from layerplan.formulations.process import POLL_SECONDS, seconds_to_build, warm_up_highs
from layerplan.formulations.scheduling.exact import ExactRun, best_of, start_highs, state
from layerplan.formulations.scheduling.size import estimate_rows
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver
from layerplan.strategies.scheduling import highs

# Shares of the time limit.
OPENING_SHARE = 0.2
BOUND_SHARE = 0.25
EXPLAINING_SHARE = 0.3
"""Kept back to say why, if by then there is no schedule."""
MOVES_PER_BOUND_STEP = 10
PROVABLE_ROWS = 2_000
"""Past this size HiGHS neither proves nor improves what the search finds, in any time that users wait."""
NARROW_GAP, NARROWED_ROWS = 0.02, 15_000
"""Within this gap, the prices narrow the windows enough for a larger model."""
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
    prices: Lagrangian | None = None
    earlier = Outcome[Placement]()
    tried_refuting = False
    with open_search(board, budget) as search:

        def going() -> bool:
            hopeless = budget.remaining < kept_back or bool(exact and exact.infeasible)
            return not search.finished and not (budget.objective is None and hopeless)

        while going():
            if search.best is not None and prices is None:
                prices = _price_beside(board, search, budget)
                earlier = exact.outcome(earlier) if exact else earlier
                exact = _prove_beside(board, search, prices, budget)
            elif search.best is None and not tried_refuting:
                tried_refuting, exact = True, _refute_beside(board, search, budget, budget.remaining - kept_back)
            if going():
                search.advance(budget.workers)
    # HiGHS may have come across a schedule before the search had one, and a better one than the search's last.
    searched = best_of(board, Outcome(search.best, "grasp"), earlier)
    return exact.outcome(searched) if exact else searched


def _price_beside(board: Board, search: Search, budget: Budget) -> Lagrangian:
    """One worker raises the bound while the others search."""
    prices = Lagrangian(board, search.best)
    if budget.workers == 1:
        prices.raise_within(budget, BOUND_SHARE / 2)
        return prices
    raising = search.crew.submit(prices.raise_within, budget, BOUND_SHARE)
    try:
        while not raising.done() and not search.finished:
            search.advance(budget.workers - 1)
    finally:
        prices.converged = True
        raising.result()
    return prices


def _prove_beside(board: Board, search: Search, prices: Lagrangian, budget: Budget) -> ExactRun | None:
    assert search.best is not None
    objective = board.objective(search.best)
    narrow = objective - (budget.bound or 0) < NARROW_GAP * objective
    seconds = _exact_share(budget) * budget.remaining
    if search.finished or not _is_worth_building(board, NARROWED_ROWS if narrow else PROVABLE_ROWS, seconds):
        return None
    exact = start_highs(board, state(board, "compact", search.best, prices.windows(objective)), budget, seconds, 1)
    _run_beside(exact, search, budget, lambda: True)
    return exact


def _refute_beside(board: Board, search: Search, budget: Budget, seconds: float) -> ExactRun | None:
    seconds *= _exact_share(budget)
    if not _is_worth_building(board, REFUTABLE_ROWS, seconds):
        return None
    exact = start_highs(board, state(board, "compact"), budget, seconds, threads=1)
    _run_beside(exact, search, budget, lambda: search.best is None)
    return exact


def _exact_share(budget: Budget) -> float:
    """On a single worker the search pauses for HiGHS, and so gets the last of the time."""
    return 1.0 if budget.workers > 1 else 0.7


def _is_worth_building(board: Board, most_rows: float, seconds: float) -> bool:
    if len(board.arrays.task) > most_rows / 2 or seconds < 1.3 * seconds_to_build(0):
        return False
    rows = estimate_rows(board.relaxed, board.periods, "compact")
    return rows <= most_rows and 1.3 * seconds_to_build(rows) < seconds


def _run_beside(exact: ExactRun, search: Search, budget: Budget, wanted: Callable[[], bool]) -> None:
    with exact.job:
        while exact.job.running and not search.finished and wanted():
            if budget.workers > 1:
                search.advance(budget.workers - 1)
            exact.collect(0.0 if budget.workers > 1 else POLL_SECONDS)


def _counted(board: Board, budget: Budget, iterations: int) -> Outcome[Placement]:
    best = Search(board, budget).run()
    if best is not None and not budget.spent:
        prices = Lagrangian(board, best)
        for _ in range(1 + iterations // MOVES_PER_BOUND_STEP):
            if prices.converged or budget.spent:
                break
            budget.record_bound(prices.step())
    return Outcome(best, "grasp")


SOLVER = Solver(
    solve, Options, proves=True, load_kernels=lambda _: highs.load_kernels(highs.Options()), warm_up=warm_up_highs
)
