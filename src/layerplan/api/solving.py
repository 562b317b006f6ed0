"""One `solve` for every kind of problem. No answer leaves it without passing the problem's checker."""

import functools
from dataclasses import replace
from threading import Event, local
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from layerplan.api.checking import InvalidAnswerError as InvalidAnswerError
from layerplan.api.checking import require_valid
from layerplan.api.kind import Kind
from layerplan.api.kinds import KINDS, kind_of
from layerplan.api.solver_specs import BuiltIn, UserFunction, UsersOwn, require_counting, resolve_solver
from layerplan.api.users_solver import ask_user
from layerplan.core.budget import Budget
from layerplan.core.cores import usable_cores
from layerplan.core.errors import SolverCrashError
from layerplan.core.fields import Data, Problem
from layerplan.core.memory import without_collection
from layerplan.core.processes.jobs import collecting_failures
from layerplan.core.result import Result
from layerplan.core.solver import Goal, Outcome
from layerplan.core.traces import Progress
from layerplan.core.validation import validated

DEFAULT_TIME_LIMIT = 5.0


class Limits(Data):
    time_limit: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    iterations: Annotated[int, Field(gt=0)] | None = None
    workers: Annotated[int, Field(gt=0, le=1024)] | None = None


class _Order(NamedTuple):
    """What to solve for, and with what."""

    goal: Goal
    chosen: BuiltIn | UsersOwn
    settings: dict[str, Any]
    """As the result records them."""


def _read_limits(time_limit: float | None, seed: int, iterations: int | None, workers: int | None) -> Limits:
    return validated(Limits, {"time_limit": time_limit, "seed": seed, "iterations": iterations, "workers": workers})


def _read_order(kind_name: str, solver: str | UserFunction, counted: bool, /, **options: Any) -> _Order:
    kind = KINDS[kind_name]
    goal, options = split_goal(kind, options)
    chosen = resolve_solver(kind, solver, options)
    if counted:
        require_counting(chosen)
    if isinstance(chosen, BuiltIn):
        compile_kernels(kind.name, chosen.name, chosen.options)
    return _Order(goal, chosen, goal.model_dump(exclude_defaults=True) | chosen.settings)


_PLAIN = frozenset({str, int, float, bool, type(None)})
_remembered_limits = functools.lru_cache(typed=True)(_read_limits)
_remembered_order = functools.lru_cache(typed=True)(_read_order)


_this_thread = local()


def _unset_event() -> Event:
    """Making one takes a tenth of a small solve, so each thread keeps one for as long as nobody sets it."""
    event: Event | None = getattr(_this_thread, "event", None)
    if event is None or event.is_set():
        event = _this_thread.event = Event()
    return event


def available_cores() -> int:
    return len(usable_cores())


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
) -> Any:
    """Solve `problem`, and return its kind of `Result`.

    `time_limit` is in seconds: 5 by default, and none if `iterations` is given. Setting `cancel` returns the best
    answer so far. `options` state the goal, such as `objective`, or else go to the solver.

    If the process that runs HiGHS or CP-SAT crashes, an answer or a proof that was found anyway is returned with a
    note. Without either, this raises `SolverCrashError`.
    """
    kind = kind_of(problem)
    # Reading the arguments would take longer than solving a small mapping, so plain ones are read once.
    arguments = time_limit, seed, iterations, workers, *options.values()
    plain = type(solver) is str and ".py" not in solver and _PLAIN.issuperset(map(type, arguments))
    limits = (_remembered_limits if plain else _read_limits)(time_limit, seed, iterations, workers)
    order = (_remembered_order if plain else _read_order)(kind.name, solver, bool(iterations), **options)
    goal, chosen = order.goal, order.chosen
    budget = Budget(
        time_limit=limits.time_limit or (None if iterations else DEFAULT_TIME_LIMIT),
        iterations=limits.iterations,
        workers=limits.workers or available_cores(),
        seed=limits.seed,
        sense=goal.sense,
        cancel=cancel or _unset_event(),
        on_progress=on_progress,
    )
    if isinstance(chosen, UsersOwn):
        return _result(kind, problem, order, ask_user(kind, problem, goal, chosen, budget), budget)
    with without_collection(), collecting_failures() as failures:
        outcome = kind.pipeline.run(problem, goal, chosen.solver, chosen.options, budget)
        if failures:
            outcome = _after_crash(outcome, chosen.name, failures[0])
        return _result(kind, problem, order, outcome, budget)


def _after_crash(outcome: Outcome[Any], solver: str, cause: str) -> Outcome[Any]:
    """The outcome with a note about the crash. Raises if it is empty, since the crash may be why."""
    crashed = "The exact solver that auto uses" if solver == "auto" else f"Solver {solver}"
    crash = f"{crashed} crashed: {cause.removesuffix('.')}."
    if outcome.solution is None and not outcome.infeasible:
        fix = "Try again, or use `--solver grasp`, which needs no second process."
        raise SolverCrashError(f"{crash} An answer may still exist. {fix}")
    return replace(outcome, notes=(*outcome.notes, f"{crash} What was found without it still holds."))


def split_goal(kind: Kind, options: dict[str, Any]) -> tuple[Goal, dict[str, Any]]:
    """The goal that `options` state, and the options left for the solver."""
    fields = kind.goal.__pydantic_fields__
    goal = validated(kind.goal, {key: value for key, value in options.items() if key in fields})
    return goal, {key: value for key, value in options.items() if key not in fields}


@functools.cache
def compile_kernels(kind_name: str, solver_name: str, options: Data | None = None) -> None:
    """Load or compile a solver's kernels by a trial run, so that this does not count against a time limit."""
    from layerplan.core.jit.decorators import announcing_compilation

    kind = KINDS[kind_name]
    chosen = resolve_solver(kind, solver_name, {})
    assert isinstance(chosen, BuiltIn)
    goal, _ = split_goal(kind, {})
    counts = chosen.solver.counts_iterations
    budget = Budget(iterations=1, sense=goal.sense) if counts else Budget(time_limit=0.0, sense=goal.sense)
    with announcing_compilation():
        kind.pipeline.run(kind.pipeline.sample(), goal, chosen.solver, chosen.options, budget)
        if options is not None and chosen.solver.load_kernels:
            chosen.solver.load_kernels(options)


def _result(kind: Kind, problem: Problem, order: _Order, outcome: Outcome[Any], budget: Budget) -> Result:
    goal, chosen, settings = order
    options: dict[str, Any] = {"seed": budget.seed}
    if budget.time_limit is not None:
        options["time_limit"] = budget.time_limit
    if budget.iterations is not None:
        options["iterations"] = budget.iterations
    result = kind.result.model_validate(
        {
            "problem_hash": problem.content_hash(),
            "objective_name": goal.objective,
            "sense": goal.sense,
            "status": "infeasible" if outcome.infeasible and outcome.solution is None else "unknown",
            "objective": None,
            "bound": None,
            "reason": outcome.reason,
            "notes": outcome.notes,
            "solver": chosen.name,
            "found_by": None,
            "options": options | settings,
            "seconds": None,
            "trace": (),
            "bound_trace": (),
            kind.result.solution_key: outcome.solution,
            **outcome.details,
        }
    )
    findings = result.__dict__  # nobody else holds the result yet, so it is completed in place
    if outcome.solution is not None:
        findings["status"] = "feasible"
        verdict = kind.check(problem, result)
        require_valid(chosen.name, verdict.violations)
        assert verdict.objective is not None
        objective = float(f"{verdict.objective:.13g}")  # without the noise of a floating-point sum
        budget.traces.conclude(objective)
        findings.update(objective=objective, found_by=outcome.found_by, trace=budget.traces.objectives)
        if budget.proven:
            findings["status"] = "optimal"
    if not outcome.infeasible:
        findings.update(bound=budget.bound, bound_trace=budget.traces.bounds)
    findings["seconds"] = round(budget.elapsed, 6)
    return result
