"""What happens around every mapping solver: the array form, the quick proofs, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome
from layerplan.core.validation import validated_options
from layerplan.formulations.mapping.certificates import shortage_certificate
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.result import MappingGoal
from layerplan.instances.mapping.routes import link_load, losses
from layerplan.strategies.mapping import auto
from layerplan.strategies.mapping.explain import explain_failure
from layerplan.strategies.mapping.hop_limit import HopLimit, settle_hop_limit
from layerplan.strategies.mapping.stages import attempt, prepare
from layerplan.strategies.pipeline import Pipeline, Request


def _compile(problem: Mapping, request: Request) -> HopLimit:
    problem.content_hash()  # cached now, within the time limit, since the result will need it
    return prepare(problem, request.goal.first, request.budget)


def _optimise(limit: HopLimit, request: Request) -> Outcome[Any]:
    outcome = attempt(limit, request.solver, request.options, request.budget)
    if outcome.solution is None:
        return outcome
    compiled = limit.compiled
    problem = limit.compiled.problem
    placement = compiled.placement(outcome.solution)
    lost = losses(problem, placement) if problem.running else {}
    details = {"max_hops": compiled.hops, "lost": lost, "link_load": link_load(problem, placement)}
    return Outcome(placement, outcome.found_by, notes=outcome.notes, details=details)


def _explain(limit: HopLimit, outcome: Outcome[Any], request: Request) -> Outcome[Any]:
    is_auto = request.solver is auto.SOLVER
    reason = outcome.reason or explain_failure(limit.compiled, outcome.infeasible, is_auto, request.budget)
    return replace(outcome, reason=reason)


def export(problem: Mapping, goal: MappingGoal, path: Path, options: dict[str, object]) -> None:
    """Write the mapping's MIP to a file, after settling its hop limit."""
    from layerplan.formulations.mapping import exact

    validated_options(Data, options)
    # Iterations and not seconds, so that `max_hops: auto` settles on the same limit on every machine.
    compiled = settle_hop_limit(problem, True, Budget(iterations=5_000)).compiled
    if not compiled.arrays.static.fits.any(axis=1).all():  # some node fits no element
        raise InputError(f"there is no MIP to write: {shortage_certificate(compiled)}")
    exact.export(compiled, path)


def sample() -> Mapping:
    """Return a tiny problem for trial runs, which presolve cannot settle.

    It has three paths between two nodes: no mesh holds them at one hop, and no quick bound shows that.
    """
    edges = [("a", "b"), ("a", "c"), ("a", "d"), ("b", "e"), ("c", "e"), ("d", "e")]
    task = {"nodes": list("abcde"), "edges": edges}
    return Mapping.model_validate({"accelerator": {"mesh": {"rows": 3, "columns": 3}}, "max_hops": 2, "task": task})


PIPELINE = Pipeline(_compile, _optimise, export, sample, _explain)
