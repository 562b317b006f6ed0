"""One `solve` for every kind of problem. No answer leaves it without passing the problem's checker."""

import functools
import os
from threading import Event
from typing import Annotated, Any

from pydantic import Field

from layerplan.api.checking import check
from layerplan.api.kinds import KINDS, Kind, kind_of
from layerplan.api.loading import load_result
from layerplan.api.naming import BuiltIn, UserFunction, UsersOwn, resolve_solver
from layerplan.instances.budget import Budget, Progress
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data, Problem
from layerplan.instances.memory import without_collection
from layerplan.instances.result import Result, Status
from layerplan.instances.solver import Outcome
from layerplan.instances.validation import validated

DEFAULT_TIME_LIMIT = 5.0


class InvalidAnswerError(RuntimeError):
    """A solver returned something that the checker rejects."""


class Limits(Data):
    time_limit: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    iterations: Annotated[int, Field(gt=0)] | None = None
    workers: Annotated[int, Field(gt=0, le=1024)] | None = None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    answer so far. `options` go to the solver, as do those written after its name.
    """
    kind = kind_of(problem)
    limits = validated(Limits, {"time_limit": time_limit, "seed": seed, "iterations": iterations, "workers": workers})
    chosen = resolve_solver(kind, solver, options)
    if iterations and not (isinstance(chosen, BuiltIn) and chosen.solver.counts_iterations):
        raise InputError(f"solver {chosen.name} does not count iterations; give it a time limit")
    if isinstance(chosen, BuiltIn):
        compile_kernels(kind.name, chosen.name)
    budget = Budget(
        time_limit=limits.time_limit or (None if iterations else DEFAULT_TIME_LIMIT),
        iterations=limits.iterations,
        workers=limits.workers or available_cores(),
        seed=limits.seed,
        cancel=cancel or Event(),
        on_progress=on_progress,
    )
    if isinstance(chosen, UsersOwn):
        return _result(kind, problem, chosen, _ask_user(kind, problem, chosen, budget), budget)
    with without_collection():
        outcome = kind.pipeline.run(problem, chosen.solver, chosen.options, budget)
        return _result(kind, problem, chosen, outcome, budget)


@functools.cache
def compile_kernels(kind_name: str, solver_name: str) -> None:
    """Load or compile a solver's kernels by a trial run, so that this does not count against a time limit."""
    from layerplan.instances.compiled import announcing_compilation

    kind = KINDS[kind_name]
    chosen = resolve_solver(kind, solver_name, {})
    assert isinstance(chosen, BuiltIn)
    budget = Budget(iterations=1) if chosen.solver.counts_iterations else Budget(time_limit=0.0)
    with announcing_compilation():
        kind.pipeline.run(kind.pipeline.sample(), chosen.solver, chosen.options, budget)


def _ask_user(kind: Kind, problem: Problem, chosen: UsersOwn, budget: Budget) -> Outcome[Any]:
    answer = chosen.function(problem, time_limit=budget.time_limit, seed=budget.seed, **chosen.settings)
    if answer is None:
        answer = {"status": "unknown"}
    try:
        result = load_result(
            problem, answer if isinstance(answer, Result | dict) else {kind.result.solution_key: answer}
        )
    except InputError as error:
        raise InvalidAnswerError(f"{chosen.name} returned no usable answer: {error}") from None
    if result.solution is None:
        return Outcome(
            infeasible=result.status == "infeasible", reason=result.reason or f"{chosen.name} found no answer."
        )
    verdict = check(problem, result)
    _require_valid(chosen.name, verdict.violations)
    bound = verdict.objective if result.status == "optimal" and result.bound is None else result.bound
    if bound is not None:
        budget.record_bound(bound)
    return Outcome(result.solution, chosen.name)


def _require_valid(solver: str, violations: list[str]) -> None:
    if violations:
        raise InvalidAnswerError(f"{solver} returned an invalid answer: {'; '.join(violations[:3])}")


def _result(kind: Kind, problem: Problem, chosen: BuiltIn | UsersOwn, outcome: Outcome[Any], budget: Budget) -> Result:
    status: Status = "infeasible" if outcome.infeasible else "unknown"
    objective = None
    if outcome.solution is not None:
        verdict = kind.check(problem, outcome.solution)
        _require_valid(chosen.name, verdict.violations)
        assert verdict.objective is not None
        objective = float(f"{verdict.objective:.13g}")  # without the noise of a floating-point sum
        budget.conclude(objective)
        status = "optimal" if budget.proven else "feasible"
    limits = {"seed": budget.seed, "time_limit": budget.time_limit, "iterations": budget.iterations}
    return kind.result.model_construct(
        problem_hash=problem.content_hash(),
        status=status,
        objective=objective,
        bound=None if outcome.infeasible else budget.bound,
        reason=outcome.reason,
        notes=list(outcome.notes),
        solver=chosen.name,
        found_by=outcome.found_by if objective is not None else None,
        options={key: value for key, value in limits.items() if value is not None} | chosen.settings,
        trace=budget.trace,
        bound_trace=[] if outcome.infeasible else budget.bound_trace,
        seconds=round(budget.elapsed, 6),
        **{kind.result.solution_key: outcome.solution},
    )
