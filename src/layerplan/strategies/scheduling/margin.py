"""Find the margin: the largest factor on all times and transfers at which a schedule still exists.

A *bracket* holds what is known: `fits` is the largest factor with a schedule (or 0), and `impossible` the least that is
proven to have none. The *stated times* are those at the factor 1.
"""

import contextlib
from dataclasses import replace
from fractions import Fraction

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.formulations.scheduling.schedule_order import order_of
from layerplan.heuristics.scheduling import portfolio
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.result import TaskSchedule
from layerplan.instances.scheduling.unrolling import strictly_periodic, unrolled
from layerplan.strategies.scheduling import auto
from layerplan.strategies.scheduling.margin_bisection import Bisection
from layerplan.strategies.scheduling.margin_bracket import PROOF_WIDTH, MarginBracket, just_above
from layerplan.strategies.scheduling.margin_search import MarginSearch
from layerplan.strategies.scheduling.stages import is_own_search
from layerplan.strategies.scheduling.stretching import can_be_stretched, retimed

EXPLAINING_SHARE = 0.3
"""The share of the time limit that is kept back to find fixes, while no schedule is known at the stated times."""
FAILURES_TO_STALL = 3
"""After this many failed runs in a row, the search has stalled, and something else is worth a try."""
FIRST_SEARCH_SHARE = 0.4
"""The most of the time left that the search takes before the solver gets its first trial."""
SOLVER_SHARE = 0.3
"""The share of the time left for a trial by the solver itself. A larger value gives more proofs, and less search."""
PERIODIC_SHARE = 0.15
"""The most of a per-job solve's time that goes to the strictly periodic margin, from which it starts."""


def widest_margin(
    compiled: CompiledWorkload, solver: Solver, options: Data, budget: Budget, explains: bool
) -> Outcome[list[TaskSchedule]]:
    """Find the schedule with the widest margin, if that is at least 1. With `explains`, leave time to find fixes."""
    bracket = MarginBracket(compiled, budget, EXPLAINING_SHARE * (budget.time_limit or 0.0) if explains else 0.0)
    if is_own_search(solver, options):
        _start_from_periodic(bracket)
        _search_and_prove(bracket, solver, options)
    else:
        Bisection(bracket, solver, options).run()
    bracket.release_time()
    details = {"limit": bracket.limit.name, "limit_kind": bracket.limit.kind} if bracket.limit else {}
    if bracket.best and bracket.fits >= 1:
        stretched, outcome = bracket.best
        assert outcome.solution is not None
        return Outcome(stretched.schedule(outcome.solution), outcome.found_by, notes=outcome.notes, details=details)
    return Outcome(infeasible=bracket.impossible <= 1, reason=_shortfall(bracket), details=details)


def _search_and_prove(bracket: MarginBracket, solver: Solver, options: Data) -> None:
    """Search. When that stalls, the solver tries the stated times, or a proof that no more is possible."""
    budget = bracket.budget
    search = MarginSearch(bracket)
    search.run(FAILURES_TO_STALL, FIRST_SEARCH_SHARE * budget.remaining)
    while not bracket.is_closed and not budget.interrupted:
        is_open = bracket.fits < 1 < bracket.impossible  # whether the stated times fit is still unknown
        factor = Fraction(1) if is_open else bracket.fits and just_above(bracket.fits, PROOF_WIDTH)
        part = budget.part(SOLVER_SHARE, first_is_enough=True)
        may_prove = solver.proves and not budget.iterations and auto.may_refute(bracket.compiled, part)
        if not factor or not (is_open or may_prove):
            break
        if not bracket.try_solver(factor, solver, options, part) and factor < bracket.impossible:
            break
    search.run()


def _start_from_periodic(bracket: MarginBracket) -> None:
    """Give a per-job bracket the widest strictly periodic schedule that a short search finds."""
    compiled = bracket.compiled
    if not compiled.goal.per_job or compiled.arrays.num_jobs == len(compiled.tasks):
        return
    budget = bracket.budget
    part = budget.sub_budget(PERIODIC_SHARE * budget.remaining, budget.iterations, sense="max")
    goal = compiled.goal.model_copy(update={"per_job": False})
    periodic = MarginBracket(compile_workload(compiled.workload, goal), part)
    if budget.iterations:  # as in a strictly periodic solve, so that the answer is no worse than that one's
        _search_and_prove(periodic, portfolio.SOLVER, PresetOptions())
    else:
        MarginSearch(periodic).run(FAILURES_TO_STALL)
    adopt_periodic(bracket, periodic)


def adopt_periodic(bracket: MarginBracket, periodic: MarginBracket) -> None:
    """Repeat a strictly periodic bracket's schedule for each job, and give it to the per-job `bracket`."""
    if periodic.best is None or periodic.fits <= bracket.fits or not can_be_stretched(periodic.compiled):
        return
    found, outcome = periodic.best
    assert outcome.solution is not None
    per_job = bracket.at(periodic.fits)
    in_same_ticks = strictly_periodic(per_job)
    with contextlib.suppress(OutOfTimeError):
        placement = in_same_ticks and retimed(in_same_ticks, order_of(found.arrays, outcome.solution), bracket.budget)
        if in_same_ticks and placement:
            bracket.record(per_job, replace(outcome, solution=unrolled(placement, in_same_ticks, per_job), notes=()))


def _shortfall(bracket: MarginBracket) -> str:
    """Say why there is no answer, and what is known about the margin."""
    reason = bracket.refusal.reason or ""
    if bracket.fits:
        limit = f" {bracket.limit.sentence()}" if bracket.limit else ""
        return f"{reason} The widest margin found is {float(bracket.fits):.4g}, and a schedule needs 1.{limit}"
    if bracket.impossible < 1:
        return f"{reason} The margin is under {float(bracket.impossible):.4g}, and a schedule needs 1."
    return reason
