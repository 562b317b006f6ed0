"""What happens around every mapping solver: the array form, the quick proofs, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path

from layerplan.formulations.bounds.mapping.floor import lower_bound
from layerplan.formulations.bounds.mapping.obstacles import shortage
from layerplan.heuristics.mapping import ullmann
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.placement import MappingGoal
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.routes import link_load, losses
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.validation import validated_options
from layerplan.instances.vectors import Ints
from layerplan.strategies.mapping import auto
from layerplan.strategies.mapping.advice import why_none
from layerplan.strategies.mapping.hops import survey
from layerplan.strategies.mapping.warming import load_kernels

CHECKING_SECONDS_PER_EDGE = 10e-6
"""To check a placement and route its traffic, which the time limit includes."""
UNPREPARED = "The time ran out while preparing the accelerator. Try a longer --time-limit, or a lower max_hops."
SEARCH_FIRST = auto.SOLVER, ullmann.SOLVER
"""The solvers whose own first step is the glance that the survey took."""


def run(problem: Mapping, goal: MappingGoal, solver: Solver, options: Data, budget: Budget) -> Outcome[dict[str, str]]:
    problem.content_hash()  # the result needs it, and for a problem built in Python it is not yet known
    try:
        site, outcome = place(problem, goal.first, solver, options, budget)
    except OutOfTimeError:
        return Outcome(reason=UNPREPARED)
    if outcome.solution is None:
        reason = outcome.reason or why_none(site, outcome.infeasible, solver is auto.SOLVER, budget)
        return Outcome(infeasible=outcome.infeasible, reason=reason, notes=outcome.notes)
    placement = site.placement(outcome.solution)
    load = link_load(problem, placement)
    details = {"max_hops": site.hops, "lost": losses(problem, placement) if problem.running else {}, "link_load": load}
    return Outcome(placement, outcome.found_by, notes=outcome.notes, details=details)


def place(problem: Mapping, first: bool, solver: Solver, options: Data, budget: Budget) -> tuple[Site, Outcome[Ints]]:
    load_kernels()
    budget.reserved = CHECKING_SECONDS_PER_EDGE * len(problem.task.edges)
    site, cause, undecided = survey(problem, first, budget)
    if cause:
        reason = cause if solver.proves else f"{cause} (A heuristic gives no proofs; `--solver auto` does.)"
        return site, Outcome(infeasible=solver.proves, reason=reason)
    if site.known and site.settled and solver in SEARCH_FIRST and not undecided:
        # Most tasks end here, and setting up the solver would take longer than all the rest.
        budget.record_bound(site.shape.floor)
        budget.record_objective(site.known[1])
        return site, Outcome(site.known[0], ullmann.Search.name)
    budget.record_bound(site.shape.floor if first or undecided else lower_bound(site))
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
        return site.within(site.hops + 1).arrays.reach.limit <= site.hops
    except (InputError, OutOfTimeError):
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
