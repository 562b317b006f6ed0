"""Validate any result, ours or another tool's."""

import math
from dataclasses import replace

from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load_result
from layerplan.core.fields import ChangeValue, Problem
from layerplan.core.files.documents import Document
from layerplan.core.memory import gc_paused
from layerplan.core.result import CLAIM_TOLERANCE, FALSE_CLAIM, Result, Verdict
from layerplan.instances.scheduling.change_syntax import as_options


class InvalidAnswerError(RuntimeError):
    """A solver returned something that the checker rejects."""


def require_valid(solver: str, violations: list[str]) -> None:
    """Raise `InvalidAnswerError`, naming the solver and its first violations, if there are any."""
    if violations:
        raise InvalidAnswerError(f"{solver} returned an invalid answer: {'; '.join(violations[:3])}")


def check(problem: Problem, result: Result | Document | FilePath) -> Verdict:
    """Validate a result's solution by the problem's rules, and the figures that it states by that solution.

    If the result was made for a different version of the problem, only its solution is checked.

    Args:
        problem: The `Workload`, `Selection`, `Plan` or `Mapping` to check against.
        result: A result object, or a file or dict as `load_result` takes them. It may be another tool's.

    Returns:
        A verdict with `valid`, the recomputed `objective`, and a sentence in `violations` for each broken rule.

    Raises:
        InputError: The result cannot be read, or is malformed.
    """
    result = load_result(problem, result)
    if result.solution is None:
        return Verdict(None, [f"the result holds no solution: its status is {result.status}"])
    with gc_paused():
        verdict = kind_of(problem).check(problem, result)
    if result.problem_hash not in (None, problem.content_hash()):
        broken = [violation for violation in verdict.violations if not violation.startswith(FALSE_CLAIM)]
        note = "The result was made for a different problem, so only its solution was checked, not its figures."
        note += advice_on_changes(problem, result.set)
        return replace(verdict, violations=broken, notes=[note, *verdict.notes])
    if verdict.objective is None:
        return verdict
    false_claims = _false_claims(result, verdict.objective, _sense(problem, result))
    return replace(verdict, violations=verdict.violations + false_claims)


def advice_on_changes(problem: Problem, solved_with: dict[str, ChangeValue]) -> str:
    """Return a sentence to append to a message if a result was solved with other changes than `problem` has, or "".

    Changes are the values given with `--set`, and `solved_with` holds the result's. They are never applied unasked,
    since the result would then pass for a schedule of the unchanged file.
    """
    if solved_with == problem.changes:
        return ""
    if not solved_with:
        return " It was solved without --set."
    return f" It was solved with `{as_options(solved_with)}`; give the same here to use it with that workload."


def _sense(problem: Problem, result: Result) -> str:
    """Return the direction of the result's objective, from its name, since another tool's result may not say."""
    return kind_of(problem).goal.model_construct(objective=result.objective_name).sense


def _false_claims(result: Result, objective: float, sense: str) -> list[str]:
    """Return a violation for a stated objective or bound that the recomputed `objective` contradicts."""

    def differs(claim: float) -> bool:
        return not math.isclose(claim, objective, rel_tol=CLAIM_TOLERANCE, abs_tol=1e-12)

    claims = []
    if result.objective is not None and differs(result.objective):
        claims.append(f"{FALSE_CLAIM}the objective is {objective:.10g}, not {result.objective:.10g}")
    # A bound is false if this very solution beats it: when minimising, a bound above the objective.
    if result.bound is not None and differs(result.bound) and (result.bound > objective) == (sense == "min"):
        claims.append(f"{FALSE_CLAIM}the objective {objective:.10g} is better than the bound {result.bound:.10g}")
    return claims
