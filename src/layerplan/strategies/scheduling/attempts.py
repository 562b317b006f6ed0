"""One solver on one board, behind the quick proofs."""

from dataclasses import replace

from layerplan.formulations.bounds.scheduling.floor import contention_free_bound
from layerplan.formulations.bounds.scheduling.obstacles import obstacle
from layerplan.formulations.bounds.scheduling.period_advice import near_miss
from layerplan.formulations.scheduling.exact import best_of
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.unrolling import periodic_board, unrolled
from layerplan.instances.solver import Outcome, Solver

NOT_TOGETHER = "No choice of devices and starts meets all deadlines."
# Shares of a per-job solve's time that go to the strictly periodic problem, which is far smaller.
PERIODIC_TRIAL_SHARE = 0.1
"""For a search to find any such schedule. It is lost where there is none."""
PERIODIC_SHARE = 0.35
"""To improve that schedule, or for an exact solver to find one."""


def none_found(budget: Budget) -> str:
    """What to say when a solve ends with neither a schedule nor a proof."""
    limit, more = ("iterations", "more --iterations") if budget.iterations else ("time", "a longer --time-limit")
    return f"The search ran out of {limit} before it found a schedule, but one may exist. Try {more} first."


def attempt(board: Board, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    """Run the solver unless a quick proof shows that nothing fits. Without a schedule, the outcome has a reason."""
    if cause := obstacle(board):
        reason = cause if solver.proves else f"{cause} (A search gives no proofs; `--solver auto` does.)"
        return Outcome(infeasible=solver.proves, reason=reason)
    advice = near_miss(board)
    budget.record_bound(contention_free_bound(board))
    outcome = (
        _from_periodic(board, solver, options, budget) if board.goal.per_job else solver.run(board, options, budget)
    )
    if outcome.solution is not None:
        return replace(outcome, notes=(*outcome.notes, advice)) if advice else outcome
    reason = outcome.reason or (NOT_TOGETHER if outcome.infeasible else none_found(budget))
    return replace(outcome, reason=f"{reason} {advice}" if advice else reason)


def _from_periodic(board: Board, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    """Solve per job, starting from the solver's strictly periodic schedule, so that the answer is no worse."""
    start = _periodic_start(board, solver, options, budget)
    if start.solution is not None and budget.spent:
        return start
    outcome = solver.run(replace(board, warm_start=start.solution), options, budget)
    return replace(best_of(board, start, outcome), notes=outcome.notes) if start.solution else outcome


def _periodic_start(board: Board, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    periodic = periodic_board(board)
    if periodic is None or obstacle(periodic):
        return Outcome()
    stages = [(PERIODIC_SHARE, budget.first_is_enough)]
    if solver.counts_iterations and not budget.iterations:
        stages.insert(0, (PERIODIC_TRIAL_SHARE, True))
    best = Outcome[Placement]()
    for share, first_is_enough in stages:
        part = budget.part(share, first_is_enough)
        part.record_bound(contention_free_bound(periodic))
        if (found := solver.run(periodic, options, part)).solution is None:
            break
        placement = unrolled(found.solution, periodic, board)
        if budget.record_objective(board.objective(placement)):
            best = Outcome(placement, found.found_by)
        if budget.spent:
            break
    return best
