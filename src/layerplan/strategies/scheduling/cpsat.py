"""`cpsat`: OR-Tools CP-SAT, the strongest general solver, as a yardstick."""

import functools
import os

from layerplan.formulations.jobs import Job, warm_up
from layerplan.formulations.scheduling.exact import ExactRun
from layerplan.formulations.scheduling.size import jobs_per_hyperperiod
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.schedule import ScheduleGoal
from layerplan.instances.scheduling.workload import Workload
from layerplan.instances.solver import Outcome, Solver

MODULE = "layerplan.formulations.scheduling.cpsat"
LONGEST_HORIZON = 2**40
"""CP-SAT refuses a model in which any sum of variables could overflow."""


class Options(Data):
    pass


def refusal(workload: Workload, goal: ScheduleGoal) -> str | None:
    features = {
        "`max_segments` or `segment_overhead`": bool(workload.segmented_devices()),
        "`min_gap`": any(task.min_gap for task in workload.tasks),
        "`release: auto`": any(task.release == "auto" for task in workload.tasks),
        "--per-job": goal.per_job,
    }
    return next((name for name, used in features.items() if used), None)


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    jobs = jobs_per_hyperperiod(board.arrays, board.periods)
    if board.arrays.due.max() > LONGEST_HORIZON or board.arrays is not board.relaxed:
        return Outcome(
            reason="The times have too many digits for CP-SAT's integers. Round them, or try `--solver auto`."
        )
    cores = sorted(os.sched_getaffinity(0))[: budget.workers] if hasattr(os, "sched_getaffinity") else []
    job = Job(f"{MODULE}:run_cpsat", (board.arrays, jobs, cores, budget.seed), budget.remaining)
    run = ExactRun("cpsat", job, board, budget, bound_of=board.value)
    run.wait()
    return run.outcome()


SOLVER = Solver(
    solve,
    Options,
    proves=True,
    counts_iterations=False,
    refusal=refusal,
    extra=("cpsat", "ortools"),
    warm_up=functools.partial(warm_up, MODULE),
)
