"""What happens around every mapping solver: the array form, the quick proofs, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path

from layerplan.formulations.bounds.mapping.floor import lower_bound
from layerplan.formulations.bounds.mapping.obstacles import shortage
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.mapping.placement import MappingGoal
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.routes import link_load, losses
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.validation import validated_options
from layerplan.instances.vectors import Ints
from layerplan.strategies.mapping.advice import why_none
from layerplan.strategies.mapping.hops import survey
from layerplan.strategies.mapping.warming import load_kernels

CHECKING_SECONDS_PER_EDGE = 6e-6


def run(problem: Mapping, goal: MappingGoal, solver: Solver, options: Data, budget: Budget) -> Outcome[dict[str, str]]:
    site, outcome = place(problem, goal.first, solver, options, budget)
    if outcome.solution is None:
        reason = outcome.reason or why_none(site, outcome.infeasible, budget)
        return Outcome(infeasible=outcome.infeasible, reason=reason, notes=outcome.notes)
    placement = site.placement(outcome.solution)
    details = {"max_hops": site.hops, "lost": losses(problem, placement), "link_load": link_load(problem, placement)}
    return Outcome(placement, outcome.found_by, notes=outcome.notes, details=details)


def place(problem: Mapping, first: bool, solver: Solver, options: Data, budget: Budget) -> tuple[Site, Outcome[Ints]]:
    load_kernels()
    budget.reserved = CHECKING_SECONDS_PER_EDGE * len(problem.task.edges)
    site, cause, undecided = survey(problem, first, budget)
    if cause:
        reason = cause if solver.proves else f"{cause} (A heuristic gives no proofs; `--solver auto` does.)"
        return site, Outcome(infeasible=solver.proves, reason=reason)
    settled = first or (site.known is not None and site.known[1] == site.shape.floor)
    budget.record_bound(site.shape.floor if settled or undecided else lower_bound(site))
    outcome = solver.run(site, options, budget)
    if undecided and outcome.solution is not None:
        del budget.bound_trace[1:]  # a proof at this limit says nothing of the smaller ones
        note = f"max_hops {undecided[0]} was not ruled out. A longer --time-limit may find a placement within it."
        outcome = replace(outcome, notes=(*outcome.notes, note))
    if problem.max_hops == "auto" and outcome.infeasible and site.arrays.reach.limit == site.hops:
        outcome = replace(outcome, infeasible=_reaches_no_further(site))
    return site, outcome


def _reaches_no_further(site: Site) -> bool:
    try:
        return site.fabric.reach(site.hops + 1).limit <= site.hops
    except InputError:
        return False


def export(problem: Mapping, goal: MappingGoal, path: Path, options: dict[str, object]) -> None:
    from layerplan.formulations.mapping import exact

    validated_options(Data, options)
    site = survey(problem, True, Budget(iterations=5_000)).site
    if not site.arrays.ground.fits.any(axis=1).all():
        raise InputError(f"there is no MIP to write: {shortage(site)}")
    exact.export(site, path)


def sample() -> Mapping:
    """Three paths between two nodes: no mesh holds them at one hop, and no quick bound shows that."""
    edges = [("a", "b"), ("a", "c"), ("a", "d"), ("b", "e"), ("c", "e"), ("d", "e")]
    task = {"nodes": list("abcde"), "edges": edges}
    return Mapping.model_validate({"accelerator": {"mesh": {"rows": 3, "columns": 3}}, "max_hops": 2, "task": task})
