"""A user's own function as a solver. Its answer and its claims are checked, as another tool's result is."""

import inspect
import pickle
from typing import Any

from layerplan.api.checking import InvalidAnswerError, check, require_valid
from layerplan.api.kind import Kind
from layerplan.api.loading import load_result
from layerplan.api.solver_specs import UserSolver
from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.result import Result
from layerplan.core.solver import Goal, Outcome

UNCOUNTED_SECONDS = 5.0
"""The time limit for a function without an `iterations` parameter, when the solve has only an iteration count."""


def run_user_solver(kind: Kind, problem: Problem, goal: Goal, chosen: UserSolver, budget: Budget) -> Outcome[Any]:
    """Call a user's function, and turn what it returns into an outcome.

    The function may return a result, a result's dict, the bare solution, or None for no answer. A bound that it claims
    is recorded in the budget once the answer has passed the checker.
    """
    copy = pickle.loads(pickle.dumps(problem))  # what the function changes must not reach the checker
    signature = _signature_of(chosen)
    keywords: dict[str, Any] = {"time_limit": budget.time_limit or UNCOUNTED_SECONDS, "seed": budget.seed}
    if budget.iterations and signature and "iterations" in signature.parameters:
        keywords |= {"time_limit": budget.time_limit, "iterations": budget.iterations}
    keywords |= goal.model_dump(exclude_defaults=True) | chosen.settings
    if signature:
        _require_parameters(chosen, signature, keywords)
    answer = chosen.function(copy, **keywords)
    if answer is None:
        answer = {"status": "unknown"}
    elif not isinstance(answer, Result) and not (isinstance(answer, dict) and answer.keys() & kind.result.model_fields):
        answer = {kind.result.solution_key: answer}  # it has none of a result's keys, so it is the bare solution
    try:
        result = load_result(problem, answer)
    except InputError as error:
        raise InvalidAnswerError(f"{chosen.name} returned no usable answer: {error}") from None
    if result.solution is None:
        reason = result.reason or f"{chosen.name} found no answer."
        return Outcome(infeasible=result.status == "infeasible", reason=reason)
    details = {key: getattr(result, key) for key in kind.result.also_checked if key not in Result.model_fields}
    if result.problem_hash not in (None, problem.content_hash()):
        return Outcome(result.solution, chosen.name, details=details)  # its bound is about another problem
    verdict = check(problem, result.model_copy(update={"objective_name": goal.objective, "sense": goal.sense}))
    require_valid(chosen.name, verdict.violations)
    # To claim that an answer is optimal is to claim its objective as the bound.
    bound = verdict.objective if result.status == "optimal" and result.bound is None else result.bound
    if bound is not None:
        budget.record_bound(bound)
    return Outcome(result.solution, chosen.name, details=details)


def _signature_of(chosen: UserSolver) -> inspect.Signature | None:
    """The function's signature, or None for a compiled one that does not state its parameters."""
    try:
        return inspect.signature(chosen.function)
    except ValueError:
        return None


def _require_parameters(chosen: UserSolver, signature: inspect.Signature, keywords: dict[str, Any]) -> None:
    """Raise `InputError`, with the signature that is needed, unless the function takes a problem and these keywords."""
    try:
        signature.bind(None, **keywords)
    except TypeError as error:
        wanted = f"solve(problem, *, {', '.join(keywords)})"
        raise InputError(f"solver {chosen.name}: {error}; define it as `{wanted}`") from None
