"""`cpsat`: constraint programming with OR-Tools CP-SAT, in a process of its own, to compare the other solvers with."""

import functools
import os

from layerplan.core.budget import Budget
from layerplan.core.processes.jobs import ProcessJob, warm_up
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.scheduling.exact import outcome_of
from layerplan.formulations.scheduling.size import jobs_per_hyperperiod
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal

MODULE = "layerplan.formulations.scheduling.cpsat.run"
"""The module that builds and solves the model. Only the solver's process imports it, and with it OR-Tools."""
LONGEST_HORIZON = 2**40
"""The latest deadline, in ticks. CP-SAT refuses a model in which any sum of variables could overflow."""


def refusal(workload: Workload, goal: ScheduleGoal) -> str | None:
    """Return "--per-job" if the goal asks for it, since the model is strictly periodic, and otherwise None."""
    return "--per-job" if goal.per_job else None


def solve(compiled: CompiledWorkload, options: NoOptions, budget: Budget) -> Outcome[Placement]:
    """Run CP-SAT until it has a proof or the budget is spent."""
    jobs = jobs_per_hyperperiod(compiled.arrays, compiled.periods)
    # The two array forms differ only if times had to be rounded to ticks, and the model's proofs need exact times.
    if compiled.arrays.due.max() > LONGEST_HORIZON or compiled.arrays is not compiled.relaxed:
        return Outcome(
            reason="The times have too many digits for CP-SAT's integers. Round them, or try `--solver auto`."
        )
    cores = sorted(os.sched_getaffinity(0))[: budget.workers] if hasattr(os, "sched_getaffinity") else []
    job = ProcessJob(f"{MODULE}:run_cpsat", (compiled.arrays, jobs, cores, budget.seed), budget.remaining)
    run = ExactRun(job, budget, compiled.objective, bound_of=compiled.value)
    run.wait()
    return outcome_of(run, "cpsat", compiled, Outcome())


SOLVER = Solver(
    solve,
    NoOptions,
    proves=True,
    counts_iterations=False,
    refusal=refusal,
    extra=("cpsat", "ortools"),
    warm_up=functools.partial(warm_up, MODULE),
)
