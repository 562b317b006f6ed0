"""The steps that take one mapping through one solver: settle the hop limit, bound the cost, and search.

The hop limit is the most links that an edge's path may have. A dive is a short backtracking search.
"""

from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, OutOfTimeError
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.mapping.bounds import lower_bound
from layerplan.heuristics.mapping import ullmann
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.problem import Mapping
from layerplan.strategies.mapping import auto
from layerplan.strategies.mapping.hop_limit import HopLimit, settle_hop_limit
from layerplan.strategies.mapping.warm_up import load_kernels
from layerplan.strategies.pipeline import Presolved, search

CHECKING_SECONDS_PER_EDGE = 10e-6
"""The time reserved to check a placement and route its traffic, which the time limit includes."""
SEARCH_FIRST = auto.SOLVER, ullmann.SOLVER
"""The solvers whose own first step is the dive that settling the hop limit has already made."""


def prepare(problem: Mapping, first: bool, budget: Budget) -> HopLimit:
    """Compile the mapping at its hop limit. With `first`, any placement will do, whatever it costs."""
    load_kernels()
    budget.reserve(CHECKING_SECONDS_PER_EDGE * len(problem.task.edges))
    return settle_hop_limit(problem, first, budget)


def presolve(limit: HopLimit) -> Presolved:
    """Bound the cost, unless settling the hop limit has proven that there is no placement."""
    compiled = limit.compiled
    if limit.certificate:
        return Presolved(certificate=limit.certificate)
    # `base_cost`, at one hop for each edge, holds at every hop limit and costs nothing to find.
    skips_bound = compiled.first or limit.undecided  # any placement will do, or a smaller limit is not ruled out
    return Presolved(compiled, compiled.pattern.base_cost if skips_bound else lower_bound(compiled))


def attempt(limit: HopLimit, solver: Solver, options: Data, budget: Budget) -> Outcome[Ints]:
    """Presolve the mapping and run the solver on it."""
    compiled, certificate, undecided = limit
    if compiled.incumbent and compiled.settled and solver in SEARCH_FIRST and not undecided:
        # Most tasks end here, and setting up the solver would take longer than all the rest.
        placement, cost = compiled.incumbent
        budget.record_bound(compiled.pattern.base_cost)
        budget.record_objective(cost)
        return Outcome(placement, ullmann.UllmannSearch.name)
    outcome: Outcome[Ints] = search(presolve(limit), solver.run, options, budget)
    if undecided and outcome.solution is not None:
        budget.traces.keep_first_bound()  # a proof at this limit says nothing of the smaller ones
        note = f"max_hops {undecided[0]} was not ruled out. A longer --time-limit may find a placement within it."
        outcome = replace(outcome, notes=(*outcome.notes, note))
    # Under `max_hops: auto`, a proof at this limit is final only if more hops would reach no further elements.
    may_widen = compiled.problem.max_hops == "auto" and compiled.arrays.reach.limit == compiled.hops
    if outcome.infeasible and not certificate and may_widen:
        outcome = replace(outcome, infeasible=_reaches_no_further(compiled))
    return outcome


def _reaches_no_further(compiled: CompiledMapping) -> bool:
    try:
        return compiled.within(compiled.hops + 1).arrays.reach.limit <= compiled.hops
    except (InputError, OutOfTimeError):
        return False
