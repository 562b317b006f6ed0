"""The steps around every selection solver: compile, try the quick proofs, solve, and name the chosen variants."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome
from layerplan.core.validation import validated_options
from layerplan.formulations.selection.certificates import infeasibility_certificate, joint_certificate
from layerplan.instances.selection.arrays import restricted_to
from layerplan.instances.selection.compiled import CompiledSelection, compile_selection
from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionGoal
from layerplan.strategies.pipeline import Pipeline, Request
from layerplan.strategies.selection.fairness import solve_fair
from layerplan.strategies.selection.stages import solve_knapsack

CHECKING_COST = 6.0
"""Hashing the problem and checking a choice take about this many times as long as building the array form."""


def _compile(selection: Selection, request: Request) -> CompiledSelection:
    compiled = compile_selection(selection)
    request.budget.reserve(CHECKING_COST * request.budget.elapsed)
    return compiled


def _optimise(compiled: CompiledSelection, request: Request) -> Outcome[Any]:
    goal, solver, options, budget, _ = request
    if certificate := infeasibility_certificate(compiled):
        return Outcome(infeasible=True, reason=certificate)
    if goal.objective == "fair":
        chosen = solve_fair(compiled, solver, options, budget)
    else:
        chosen = solve_knapsack(restricted_to(compiled.knapsack, compiled.allowed), solver, options, budget)
    if chosen.solution is None:
        return chosen
    return Outcome(compiled.named(chosen.solution), chosen.found_by, notes=chosen.notes, details=chosen.details)


def _explain(compiled: CompiledSelection, outcome: Outcome[Any], request: Request) -> Outcome[Any]:
    if outcome.infeasible:
        return replace(outcome, reason=outcome.reason or joint_certificate(compiled))
    advice = "a longer --time-limit" if request.solver.proves else "`--solver auto`"
    return replace(outcome, reason=outcome.reason or f"No choice that fits was found. Try {advice}, or more capacity.")


def export(selection: Selection, goal: SelectionGoal, path: Path, options: dict[str, object]) -> None:
    """Write the selection's MIP to `path`. The model has no options, so any that are given are refused."""
    from layerplan.formulations.selection import exact

    validated_options(Data, options)
    compiled = compile_selection(selection)
    if restricted_to(compiled.knapsack, compiled.allowed) is None:
        raise InputError(f"there is no MIP to write: {infeasibility_certificate(compiled)}")
    exact.export(compiled.knapsack, compiled.allowed, compiled.shares() if goal.objective == "fair" else None, path)


def sample() -> Selection:
    """Return a selection that is just large enough to reach every solver's kernels, so that they get compiled."""
    variants = [{"name": f"size{size}", "score": size, "uses": {"memory": size}} for size in (1, 3)]
    tasks = [{"name": name, "variants": variants} for name in ("first", "second")]
    return Selection.model_validate({"capacity": {"memory": 5}, "tasks": tasks})


PIPELINE = Pipeline(_compile, _optimise, export, sample, _explain)
