"""One solver on one board, behind the quick proofs."""

from dataclasses import replace

from layerplan.formulations.bounds.scheduling.floor import contention_free_bound
from layerplan.formulations.bounds.scheduling.obstacles import obstacle
from layerplan.formulations.bounds.scheduling.period_advice import near_miss
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver

NOT_TOGETHER = "No choice of devices and starts meets all deadlines."
NONE_FOUND = "No schedule was found, though none is proven impossible. Try a longer --time-limit."


def attempt(board: Board, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    if cause := obstacle(board):
        reason = cause if solver.proves else f"{cause} (A search gives no proofs; `--solver auto` does.)"
        return Outcome(infeasible=solver.proves, reason=reason)
    advice = near_miss(board)
    budget.record_bound(contention_free_bound(board))
    outcome = solver.run(board, options, budget)
    if outcome.solution is not None:
        return replace(outcome, notes=(*outcome.notes, advice.text)) if advice else outcome
    reason = outcome.reason or (NOT_TOGETHER if outcome.infeasible else NONE_FOUND)
    return replace(outcome, reason=f"{reason} {advice.text}" if advice else reason)
