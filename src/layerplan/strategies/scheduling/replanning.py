"""Re-planning: a schedule that moves as few tasks of a former one as it can, and is otherwise as good as it can be.

It runs the usual search, in which each moved task costs more than any objective. Little is left to choose once most
tasks stay, so the search stops when it has made no progress for a while, and not at the time limit.

A task is *moved* if the new schedule places it differently. A *move* is one step of the search, as everywhere else. The
margin is the largest factor on all times at which a schedule exists.
"""

import math
import statistics
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.heuristics.scheduling.presets import REPLANNING
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.former import FormerSchedule
from layerplan.instances.scheduling.former_arrays import compile_former, placement_of
from layerplan.instances.scheduling.result import ScheduleResult, TaskSchedule
from layerplan.strategies.scheduling.stages import attempt, presolve

POLISHING_MOVES = 1_500
"""The moves that each trajectory spends on the objective, once only the tasks that must move have moved."""
PATIENT_MOVES = 20_000
"""While other tasks have moved too: the moves without progress after which the search gives up on moving fewer."""
PATIENT_MOVES_PER_JOB = 300
"""What each job adds to PATIENT_MOVES."""
FIRST_SHARE = 0.4
"""The share of the time for a search from the former schedule, before the solver is asked for any schedule at all."""
MARGIN_TRIALS = 8
"""How many factors are tried for the margin. Each one halves the range that is left."""
MARGIN_RANGE = 2.0
"""The first range of factors goes up to this many times the former margin."""


class _Replanned(NamedTuple):
    """A schedule, and how many tasks it moves."""

    schedule: list[TaskSchedule]
    moved: int


def replan(
    compiled: CompiledWorkload, former: FormerSchedule, solver: Solver, options: Data, budget: Budget
) -> Outcome[list[TaskSchedule]]:
    """Find a schedule near the former one. The bound that it records is for all schedules, however much they move."""
    goal = compiled.goal
    presolved = presolve(compiled)
    if presolved.instance is None:
        return Outcome(infeasible=True, reason=presolved.certificate)
    if presolved.bound is not None and goal.objective != "margin":
        budget.record_bound(presolved.bound)
    if unchanged := _if_it_still_holds(compiled, former):
        return _outcome(former, unchanged, "the former schedule")

    found = _search(compiled, former, budget.part(FIRST_SHARE))
    if found is None:
        fresh = attempt(compiled, solver, options, budget.part(1 - FIRST_SHARE, first_is_enough=True))
        if fresh.solution is None:
            return Outcome(infeasible=fresh.infeasible, reason=fresh.reason, notes=fresh.notes)
        found = _search(compiled, former, budget.part(1.0), fresh.solution)
        assert found is not None
    if goal.objective == "margin":
        found = _widen_margin(compiled, former, found, budget)
    return _outcome(former, found.schedule, "grasp")


def _outcome(former: FormerSchedule, schedule: list[TaskSchedule], found_by: str) -> Outcome[list[TaskSchedule]]:
    moved = former.moved(schedule)
    return Outcome(schedule, found_by, details={"moved": moved, "moved_from": [former.entries[name] for name in moved]})


def _if_it_still_holds(compiled: CompiledWorkload, former: FormerSchedule) -> list[TaskSchedule] | None:
    """Return the former schedule of the remaining tasks, with their present responses, if the checker accepts it."""
    workload = compiled.workload
    if (
        any(task.name not in former.entries for task in workload.tasks)
        or compiled.goal.per_job != former.result.per_job
    ):
        return None
    schedule = [former.entries[task.name].model_copy(update={"response": None}) for task in workload.tasks]
    if not check_schedule(workload, ScheduleResult(objective_name=compiled.goal.objective, tasks=schedule)).valid:
        return None
    responses = [statistics.fmean(job.response for job in jobs) for jobs in lay_out(workload, schedule).values()]
    return [
        entry.model_copy(update={"response": float(f"{response:.14g}")})
        for entry, response in zip(schedule, responses, strict=True)
    ]


def _search(
    compiled: CompiledWorkload,
    former: FormerSchedule,
    budget: Budget,
    warm_start: Placement | None = None,
    most_moved: float = math.inf,
) -> _Replanned | None:
    """Search until there is no progress. Return None if that finds no schedule, or more than `most_moved` must move."""
    # The workload in ticks fine enough for the former starts, the former schedule as arrays, and a count of tasks.
    fine, slots, must_move = compile_former(compiled, former)
    if must_move > most_moved:
        return None
    if warm_start:
        fine = replace(fine, warm_start=placement_of(compiled, fine, warm_start))
    patience = PATIENT_MOVES + PATIENT_MOVES_PER_JOB * fine.arrays.num_jobs
    with GraspSearch(fine, budget, REPLANNING, former=slots) as search:
        fewest = math.inf  # of the tasks that moved though they need not
        stop_at = patience
        while not search.finished and search.moves < stop_at:
            search.advance(budget.workers)
            if search.moved < fewest:
                fewest = search.moved
                stop_at = search.moves + (patience if fewest else POLISHING_MOVES)
    if search.incumbent is None:
        return None
    schedule = [former.without_rounding(entry) for entry in fine.schedule(search.incumbent)]
    return _Replanned(schedule, len(former.moved(schedule)))


def _widen_margin(compiled: CompiledWorkload, former: FormerSchedule, best: _Replanned, budget: Budget) -> _Replanned:
    """Bisect for the largest factor on all times that moves no more tasks.

    The former margin is tried first, because the layers of a segment run without gaps, and so can keep their starts
    only at that factor.
    """
    was_margin = former.result.objective_name == "margin"
    factor = max(1.0, (former.result.objective if was_margin else None) or 1.0)
    fits = 1.0
    top = MARGIN_RANGE * factor
    for trials_left in range(MARGIN_TRIALS, 0, -1):
        if budget.interrupted:
            break
        if factor > 1:
            stretched = compile_workload(compiled.workload, compiled.goal, stretch=Fraction(f"{factor:.12g}"))
            possible = presolve(stretched).instance is not None
            found = _search(stretched, former, budget.part(1 / trials_left), None, best.moved) if possible else None
            if found and found.moved <= best.moved:
                best = found
                fits = factor
            else:
                top = factor
        factor = round((fits + top) / 2, 4)
    return best
