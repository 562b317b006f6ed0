"""Run one solver on one compiled workload: presolve it, search, and give the reason if there is no schedule.

A *strictly periodic* schedule gives each layer the same device and offset in every period. A *per-job* one need not.
"""

import functools
from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.errors import quoted
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.formulations.scheduling.bounds import lower_bound
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.formulations.scheduling.exact import best_of
from layerplan.formulations.scheduling.period_advice import near_miss
from layerplan.heuristics.scheduling import portfolio
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.unrolling import strictly_periodic, unrolled
from layerplan.strategies.pipeline import Presolved, search
from layerplan.strategies.scheduling import auto
from layerplan.strategies.scheduling.beam_passes import any_schedule

PERIODIC_TRIAL_SHARE = 0.1
"""The share of a per-job solve's time for a heuristic to find any strictly periodic schedule, a far smaller problem."""
PERIODIC_SHARE = 0.35
"""The share of the time left to improve that schedule, or for an exact solver to find one."""
BEAM_SHARE = 0.4
"""The most of the time left that the beam search takes to find a start, if there is no strictly periodic one."""


def is_own_search(solver: Solver, options: Data) -> bool:
    """Return whether this is `auto` or the tuned `grasp`. The others are for comparison, so they get no help."""
    return solver is auto.SOLVER or (solver is portfolio.SOLVER and options == PresetOptions())


def not_together(problem: Workload | Plan) -> str:
    """Return the reason for an infeasibility that has no more specific certificate."""
    kept = ["every chain's limits"] if any(chain.limits() for chain in problem.chains) else []
    kept += [f"the capacity of {quoted(POWER)}"] if POWER in problem.capacity else []
    return f"No choice of devices and starts meets all deadlines{' and keeps ' if kept else ''}{' and '.join(kept)}."


def none_found(budget: Budget) -> str:
    """Return the reason to give when a solve ends with neither a schedule nor a proof."""
    limit, more = ("iterations", "more --iterations") if budget.iterations else ("time", "a longer --time-limit")
    return f"The search ran out of {limit} before it found a schedule, but one may exist. Try {more} first."


def presolve(compiled: CompiledWorkload) -> Presolved:
    """Look for an infeasibility certificate, and otherwise bound the objective as if each task ran alone."""
    certificate = infeasibility_certificate(compiled)
    if certificate:
        return Presolved(certificate=certificate)
    return Presolved(compiled, lower_bound(compiled))


def attempt(compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    """Presolve the workload and run the solver on it. Without a schedule, the outcome has a reason."""
    presolved = presolve(compiled)
    advice = near_miss(compiled) if presolved.instance else None
    run = functools.partial(_from_periodic, solver) if compiled.goal.per_job else solver.run
    outcome = search(presolved, run, options, budget)
    if outcome.solution is not None:
        return replace(outcome, notes=(*outcome.notes, advice)) if advice else outcome
    reason = outcome.reason or (not_together(compiled.workload) if outcome.infeasible else none_found(budget))
    return replace(outcome, reason=f"{reason} {advice}" if advice else reason)


def _from_periodic(solver: Solver, compiled: CompiledWorkload, options: Data, budget: Budget) -> Outcome[Placement]:
    """Solve per job, starting from the solver's strictly periodic schedule, so that the answer is no worse.

    If there is none, the beam search may supply a start.
    """
    start = _periodic_start(compiled, solver, options, budget)
    if start.solution is None and is_own_search(solver, options):
        start = _beam_start(compiled, budget)
    if start.solution is not None and budget.spent:
        return start
    outcome = solver.run(replace(compiled, warm_start=start.solution), options, budget)
    return replace(best_of(compiled, start, outcome), notes=outcome.notes) if start.solution else outcome


def _beam_start(compiled: CompiledWorkload, budget: Budget) -> Outcome[Placement]:
    placement = any_schedule(compiled, budget.part(BEAM_SHARE))
    if placement is None:
        return Outcome()
    budget.record_objective(compiled.objective(placement))
    return Outcome(placement, "grasp")


def _periodic_start(compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget) -> Outcome[Placement]:
    """Solve the strictly periodic problem in part of the time, and unroll its schedule into a per-job one."""
    periodic = strictly_periodic(compiled)
    if periodic is None:
        return Outcome()
    presolved = presolve(periodic)
    stages = [(PERIODIC_SHARE, budget.first_is_enough)]
    if solver.counts_iterations and not budget.iterations:
        stages.insert(0, (PERIODIC_TRIAL_SHARE, True))
    best = Outcome[Placement]()
    for share, first_is_enough in stages:
        found = search(presolved, solver.run, options, budget.part(share, first_is_enough))
        if found.solution is None:
            break
        placement = unrolled(found.solution, periodic, compiled)
        if budget.record_objective(compiled.objective(placement)):
            best = Outcome(placement, found.found_by)
        if budget.spent:
            break
    return best
