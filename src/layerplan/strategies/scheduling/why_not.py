"""When there is no schedule: the cause, the tasks that conflict, and what would fix it."""

from dataclasses import replace

from layerplan.formulations.bounds.scheduling.obstacles import obstacle
from layerplan.heuristics.scheduling.grasp import Search
from layerplan.instances.budget import Budget
from layerplan.instances.errors import listed, quoted
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board, build_board
from layerplan.instances.solver import Outcome
from layerplan.strategies.scheduling.attempts import NOT_TOGETHER
from layerplan.strategies.scheduling.conflict import find_conflict
from layerplan.strategies.scheduling.fixes import Fixer

CONFLICT_SHARE = 0.35
ORDER_TOLD = ("per_job", "deadline", "period", "speed_up")


def explain(board: Board, outcome: Outcome[Placement], budget: Budget) -> Outcome[Placement]:
    if budget.spent:
        return outcome
    conflict = find_conflict(board, outcome.infeasible, budget.part(CONFLICT_SHARE))
    fixer, fixes = Fixer(board, conflict.tasks), []
    # The speed-up comes first: it nearly always exists, and it tells how much longer periods have to be.
    finders = [fixer.speed_up, fixer.deadline, fixer.period, fixer.per_job]
    for done, find in enumerate(finders):
        if not budget.spent and (fix := find(budget.part(1.4 / (len(finders) - done + 0.4)))):
            fixes.append(fix)
    # A deadline fix that changes nothing is no fix: the search that follows should find that schedule again.
    fixes = sorted((x for x in fixes if x.edits or x.change != "deadline"), key=lambda x: ORDER_TOLD.index(x.change))
    if not conflict.proven and not budget.iterations and (found := Search(board, budget).run()):
        return Outcome(found, "grasp")

    lines = [NOT_TOGETHER if conflict.proven and not outcome.infeasible else outcome.reason or ""]
    if len(conflict.tasks) < len(board.sources):
        if not all(quoted(name) in lines[0] for name in conflict.tasks):  # of several causes, tell the conflict's own
            lines = [obstacle(build_board(board.workload, board.goal, only=frozenset(conflict.tasks))) or lines[0]]
        verdict = "There is no schedule" if conflict.proven else "None was found"
        lines.append(f"{verdict} even for {listed(conflict.tasks)} without the other tasks.")
    elif conflict.proven and lines == [NOT_TOGETHER]:
        lines.append(f"The tasks in conflict are {listed(conflict.tasks)}.")
    if fixes:
        lines += ["Each of these was tried, and gives a valid schedule:", *(f"  - {fix.text}" for fix in fixes)]
    details = {"conflict": conflict, "fixes": fixes}
    return replace(outcome, infeasible=conflict.proven, reason="\n".join(lines), details=details)
