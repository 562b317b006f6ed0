"""One `solve` for every kind of problem. No answer leaves it without passing the problem's checker."""

from dataclasses import replace
from threading import Event
from typing import Annotated, Any, overload

from pydantic import Field

from layerplan.api.checking import InvalidAnswerError as InvalidAnswerError
from layerplan.api.checking import require_valid
from layerplan.api.kernels import load_kernels_for
from layerplan.api.kind import Kind
from layerplan.api.kinds import kind_of
from layerplan.api.solver_specs import BuiltInSolver, UserFunction, UserSolver, require_counting, resolve_solver
from layerplan.api.users_solver import run_user_solver
from layerplan.core.budget import Budget
from layerplan.core.cores import usable_cores
from layerplan.core.errors import InputError, SolverCrashError
from layerplan.core.fields import Data, Problem
from layerplan.core.memory import gc_paused
from layerplan.core.processes.jobs import collecting_failures
from layerplan.core.result import Result, Status
from layerplan.core.solver import Goal, Outcome
from layerplan.core.traces import Progress
from layerplan.core.validation import validated
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.result import MappingResult
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, ScheduleResult
from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionResult

DEFAULT_TIME_LIMIT = 5.0
"""The seconds that a solve may take if it is given neither a time limit nor an iteration count."""
REPLANNING_SOLVERS = ("auto", "grasp")
"""The solvers that honour `start_from`."""


class SolveLimits(Data):
    """The arguments of `solve` that set its budget, with the values that they may take."""

    time_limit: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    iterations: Annotated[int, Field(gt=0)] | None = None
    workers: Annotated[int, Field(gt=0, le=1024)] | None = None


def available_cores() -> int:
    """Return how many cores this process may use, which is the default number of workers."""
    return len(usable_cores())


@overload
def solve(
    problem: Workload,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    start_from: ScheduleResult | None = None,
    **options: Any,
) -> ScheduleResult: ...
@overload
def solve(
    problem: Selection,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> SelectionResult: ...
@overload
def solve(
    problem: Plan,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> PlanResult: ...
@overload
def solve(
    problem: Mapping,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> MappingResult: ...
@overload
def solve(
    problem: Problem,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    **options: Any,
) -> Result: ...
def solve(
    problem: Problem,
    solver: str | UserFunction = "auto",
    *,
    time_limit: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    workers: int | None = None,
    cancel: Event | None = None,
    on_progress: Progress | None = None,
    start_from: ScheduleResult | None = None,
    **options: Any,
) -> Result:
    """Solve a problem, and return a result whose answer has passed the problem's checker.

    Args:
        problem: A `Workload`, `Selection`, `Plan` or `Mapping`.
        solver: A built-in solver's name, perhaps with options, as in `"highs:warm_start=true"`. Your own solver is
            a function, or its file and name, as in `"mine.py:solve"`.
        time_limit: The wall time for the whole solve, in seconds. It is 5 by default, and there is none if
            `iterations` is given. A proof ends the solve early.
        seed: The seed of all random choices.
        iterations: How many iterations a heuristic makes. The same seed and count give the same answer on any number
            of workers. `highs` and `cpsat` refuse a count. Your own solver is passed it if it has such a parameter.
        workers: How many cores to use. The default is all that this process may use.
        cancel: An event that another thread can set, to make the solve return its best answer so far.
        on_progress: A function that is given the best objective and the best bound whenever either improves. Each is
            None until there is one.
        start_from: The result of an earlier version of this workload. The new schedule then moves as few of its
            tasks as it can, and lists them in `moved`. It takes over the earlier result's `per_job`.
        **options: The goal, such as `objective` or `per_job`, and the solver's own options, such as `preset`.

    Returns:
        A `ScheduleResult`, `SelectionResult`, `PlanResult` or `MappingResult`, to match the problem. If its `status`
            is `infeasible` or `unknown`, its solution is None and `reason` says why.

    Raises:
        InputError: An argument is wrong, or the solver cannot handle this problem.
        InvalidAnswerError: The solver's answer failed the checker.
        SolverCrashError: The process that runs HiGHS or CP-SAT crashed, and there is neither an answer nor a proof.
            If there is either, it is returned with a note about the crash.
    """
    kind = kind_of(problem)
    limits = validated(
        SolveLimits, {"time_limit": time_limit, "seed": seed, "iterations": iterations, "workers": workers}
    )
    goal, solver_options = split_goal(kind, options)
    chosen = resolve_solver(kind, solver, solver_options)
    if start_from is not None:
        goal = _replanning_goal(goal, chosen, start_from)
    if iterations:
        require_counting(chosen)
    if isinstance(chosen, BuiltInSolver):
        load_kernels_for(problem, goal, chosen)
    budget = Budget(
        time_limit=limits.time_limit or (None if iterations else DEFAULT_TIME_LIMIT),
        iterations=limits.iterations,
        workers=limits.workers or available_cores(),
        seed=limits.seed,
        sense=goal.sense,
        cancel=cancel,
        on_progress=on_progress,
    )
    if isinstance(chosen, UserSolver):
        outcome = run_user_solver(kind, problem, goal, chosen, budget)
        return _checked_result(problem, goal, chosen, outcome, budget)
    with gc_paused(), collecting_failures() as failures:
        outcome = kind.pipeline.run(problem, goal, chosen.solver, chosen.options, budget, start_from)
        if failures:
            outcome = _after_crash(outcome, chosen.name, failures[0])
        return _checked_result(problem, goal, chosen, outcome, budget)


def _replanning_goal(goal: Goal, chosen: BuiltInSolver | UserSolver, start_from: object) -> Goal:
    """Return the goal for a solve that starts from an earlier result, or raise InputError if this solve cannot.

    If the earlier schedule is per job, which gives each run of a task its own devices and starts, so is the new one.
    """
    if type(goal) is not ScheduleGoal:
        raise InputError("only a workload can start from an earlier result; leave out `start_from`")
    if not isinstance(start_from, ScheduleResult):
        raise InputError("`start_from` must be a schedule's result; read one from its file with `load_result`")
    if chosen.name not in REPLANNING_SOLVERS:
        raise InputError(
            f"solver {chosen.name} cannot start from an earlier result; use {' or '.join(REPLANNING_SOLVERS)}"
        )
    return goal.model_copy(update={"per_job": goal.per_job or start_from.per_job})


def _after_crash(outcome: Outcome[Any], solver: str, cause: str) -> Outcome[Any]:
    """Add a note about a crash to the outcome. Raises if the outcome is empty, since the crash may be why."""
    crashed = "The exact solver that auto uses" if solver == "auto" else f"Solver {solver}"
    crash = f"{crashed} crashed: {cause.removesuffix('.')}."
    if outcome.solution is None and not outcome.infeasible:
        fix = "Try again, or use `--solver grasp`, which needs no second process."
        raise SolverCrashError(f"{crash} An answer may still exist. {fix}")
    return replace(outcome, notes=(*outcome.notes, f"{crash} What was found without it still holds."))


def split_goal(kind: Kind, options: dict[str, Any]) -> tuple[Goal, dict[str, Any]]:
    """Split keyword arguments into the goal that they state, and the options that are left for the solver."""
    fields = kind.goal.__pydantic_fields__
    goal = validated(kind.goal, {key: value for key, value in options.items() if key in fields})
    return goal, {key: value for key, value in options.items() if key not in fields}


def _checked_result(
    problem: Problem, goal: Goal, chosen: BuiltInSolver | UserSolver, outcome: Outcome[Any], budget: Budget
) -> Result:
    """Turn a solver's outcome into a result, with the objective that the checker computes for its solution."""
    kind = kind_of(problem)
    result = kind.result.model_validate(
        {
            "problem_hash": problem.content_hash(),
            "set": problem.changes,  # what `--set` or `apply_changes` changed in the problem
            "objective_name": goal.objective,
            "sense": goal.sense,
            "status": _unchecked_status(outcome),
            "objective": None,
            "bound": None,
            "reason": outcome.reason,
            "notes": outcome.notes,
            "solver": chosen.name,
            "found_by": None,
            "options": _recorded_options(goal, chosen, budget),
            "seconds": None,
            "trace": (),
            "bound_trace": (),
            kind.result.solution_key: outcome.solution,
            **outcome.details,
        }
    )
    findings: dict[str, Any] = {}  # the values for the fields left empty above, which are known only after checking
    if outcome.solution is not None:
        verdict = kind.check(problem, result)
        require_valid(chosen.name, verdict.violations)
        assert verdict.objective is not None
        objective = float(f"{verdict.objective:.13g}")  # without the noise of a floating-point sum
        budget.traces.conclude(objective)  # `budget.proven` then compares this checked objective with the bound
        findings.update(objective=objective, found_by=outcome.found_by, trace=budget.traces.objectives)
        if verdict.figures or verdict.notes:
            checked = {"notes": [*result.notes, *verdict.notes], **verdict.figures}
            result = kind.result.model_validate(dict(result) | checked)
        if budget.proven:
            findings["status"] = "optimal"
    if not outcome.infeasible:
        findings.update(bound=budget.bound, bound_trace=budget.traces.bounds)
    findings["seconds"] = round(budget.elapsed, 6)
    return result.model_copy(update=findings)


def _unchecked_status(outcome: Outcome[Any]) -> Status:
    """Return the status that an outcome has before its objective is compared with the bound."""
    if outcome.solution is not None:
        return "feasible"
    return "infeasible" if outcome.infeasible else "unknown"


def _recorded_options(goal: Goal, chosen: BuiltInSolver | UserSolver, budget: Budget) -> dict[str, Any]:
    """Return the arguments that a result records, with which the solve can be repeated."""
    options: dict[str, Any] = {"seed": budget.seed}
    if budget.time_limit is not None:
        options["time_limit"] = budget.time_limit
    if budget.iterations is not None:
        options["iterations"] = budget.iterations
    return options | goal.model_dump(exclude_defaults=True) | chosen.settings
