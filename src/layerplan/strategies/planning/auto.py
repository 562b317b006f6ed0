"""`auto` for a plan: find the best choice of variants that has a schedule, by logic-based Benders decomposition.

Around that search, this module shares out the time, adds the ladder of lighter choices, lists the better choices that
were left undecided, and explains a failure.

A choice is one variant for each task. A ladder is a list of choices, called levels, from the lightest to the best.
A fix is a suggested edit that gives the plan a schedule.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.errors import MOST_LISTED, quoted
from layerplan.core.result import OPTIMALITY_GAP
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import warm_up_highs
from layerplan.formulations.planning.loads import FULL_LOAD
from layerplan.formulations.selection.certificates import infeasibility_certificate, joint_certificate
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal, Undecided
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.result import ScheduleResult, TaskSchedule
from layerplan.strategies.planning.benders import BendersSearch, ScheduledChoice
from layerplan.strategies.planning.ladder import as_ladder, lower_levels
from layerplan.strategies.planning.master import MasterProblem
from layerplan.strategies.planning.subproblem import (
    EXACT,
    HEURISTIC,
    PRESOLVE_ONLY,
    NamedScheduler,
    Subproblem,
    SubproblemOutcome,
)
from layerplan.strategies.scheduling.stages import none_found, not_together

LADDER_SHARE = 0.4
"""The share of the time limit kept for the ladder's lower levels. What they leave goes back to the search."""
UNDECIDED_SHARE = 0.02
"""The share of the time limit kept for listing the undecided choices."""
EXPLAINING_SHARE = 0.25
"""The share of the time limit kept for finding fixes, for as long as no choice has a schedule."""
MAX_UNDECIDED = 10
"""The most undecided choices that a result lists. Each costs a solve of the master problem."""
POLISH_TIME_FACTOR = 5
"""The time for shortening the final schedule's responses, as a multiple of the search's `first_round_seconds`."""


class PlanInstance(NamedTuple):
    """What a plan's solver is given: the problem, and what is asked of it."""

    plan: Plan
    goal: PlanGoal


def solve(
    instance: PlanInstance, options: NoOptions, budget: Budget, scheduler: NamedScheduler | None = None
) -> SubproblemOutcome:
    """Return the best choice's schedule, with the choice in the details.

    If `scheduler` is given, it solves every subproblem in place of the default solvers. It is there to be compared,
    so none of its time goes into finding fixes.
    """
    plan, goal = instance
    master = MasterProblem(plan, budget)
    search = BendersSearch(master, Subproblem(master, goal.for_schedules(), scheduler))
    if certificate := infeasibility_certificate(master.compiled):
        return Outcome(infeasible=True, reason=certificate)
    finds_fixes = scheduler is None
    nothing_to_choose = len(master.variants) == len(plan.tasks)
    lower: list[ScheduledChoice] = []
    if nothing_to_choose:
        outcome = _schedule_the_only_choice(search)
        if outcome.solution is None:
            return outcome
    else:
        with budget.reserving(UNDECIDED_SHARE * (budget.time_limit or 0.0)):
            lower = _search_with_ladder(search, goal, finds_fixes)
    if search.incumbent is None:
        failure = _explain_failure(search, finds_fixes)
        if failure:
            return failure
    assert search.incumbent
    undecided = [] if search.proven else _undecided(search)
    if not search.proven:
        # Keep the bound just outside the optimality gap, so that an unproven plan is not reported as optimal.
        score = search.incumbent.score
        budget.traces.loosen_bounds(score + 1.01 * OPTIMALITY_GAP * abs(score))
    best = search.incumbent if nothing_to_choose else _polished(search, search.incumbent)
    details: dict[str, Any] = {"choice": master.named(best.choice), "undecided": undecided}
    if goal.ladder:
        details["levels"] = as_ladder(master, [best, *lower])
    return Outcome(best.tasks, best.found_by, details=details)


def _search_with_ladder(search: BendersSearch, goal: PlanGoal, finds_fixes: bool) -> list[ScheduledChoice]:
    """Run the search, and return the ladder's lower levels if the goal asks for them.

    The search pauses while those are found, and then gets the time that they leave.
    """
    budget = search.budget
    time_limit = budget.time_limit or 0.0
    seconds_for_fixes = EXPLAINING_SHARE * time_limit if finds_fixes else 0.0
    if not goal.ladder:
        search.run(seconds_for_fixes)
        return []
    with budget.reserving(LADDER_SHARE * time_limit):
        search.run()
    lower = lower_levels(search, goal.levels) if search.incumbent else []
    if not search.finished and not budget.iterations:  # with an iteration count, the search has only one round
        search.run(seconds_for_fixes)
    return lower


def _schedule_the_only_choice(search: BendersSearch) -> SubproblemOutcome:
    """Give all the time to the schedule, since every task has one variant."""
    choice = search.master.compiled.knapsack.origin  # the indices of all variants
    score = search.master.score(choice)
    search.bound = score
    search.budget.record_bound(score)
    outcome = search.subproblem.optimise(choice.tolist(), EXACT, search.budget.remaining)
    if outcome.solution is not None:
        search.incumbent = ScheduledChoice(choice, score, outcome.solution, outcome.found_by)
    return outcome


def _polished(search: BendersSearch, best: ScheduledChoice) -> ScheduledChoice:
    """Use time that is left over to look for a schedule of the same choice with shorter responses."""
    if search.budget.interrupted:
        return best
    seconds = POLISH_TIME_FACTOR * search.first_round_seconds
    other = search.subproblem.optimise(best.choice.tolist(), HEURISTIC, seconds).solution

    def weighted_response(schedule: list[TaskSchedule]) -> float:
        plan = search.master.plan
        if any(chain.weight for chain in plan.chains):  # only the checker works out the chains' ages
            workload = plan.workload(search.master.named(best.choice))
            return check_schedule(workload, ScheduleResult(tasks=schedule)).objective or 0.0
        return sum(float(task.weight) * (entry.response or 0) for task, entry in zip(plan.tasks, schedule, strict=True))

    if other and weighted_response(other) < weighted_response(best.tasks):
        return best._replace(tasks=other)
    return best


def _undecided(search: BendersSearch) -> list[Undecided]:
    """List the best choices that beat the incumbent and are not proven impossible, highest score first."""
    assert search.incumbent
    master = search.master
    to_beat = search.incumbent.score + 1e-12 * abs(search.incumbent.score)  # beyond rounding
    choices: list[Ints] = []
    while len(choices) < MAX_UNDECIDED and not (choices and search.budget.interrupted):
        choice = master.highest_scoring(besides=choices).choice
        if choice is None or master.score(choice) <= to_beat:
            break
        choices.append(choice)
    found = [Undecided(choice=master.named(choice), score=float(f"{master.score(choice):.13g}")) for choice in choices]
    return sorted(found, key=lambda undecided: -undecided.score)


def _explain_failure(search: BendersSearch, finds_fixes: bool) -> SubproblemOutcome | None:
    """Say why no choice was scheduled, with fixes for the lightest.

    Looking for fixes may find that choice a schedule after all. It then becomes the incumbent, and None is returned.
    """
    master = search.master
    lightest = master.lightest_without_cuts().choice
    if lightest is None:
        if search.proven:
            return Outcome(infeasible=True, reason=joint_certificate(master.compiled))
        return Outcome(
            reason="No choice within the capacities was found, but one may exist. Try a longer --time-limit."
        )
    outcome = search.subproblem.decide(lightest.tolist(), PRESOLVE_ONLY)
    if not outcome.infeasible:
        load = master.check_load(lightest)
        if load > FULL_LOAD:
            outcome = Outcome(infeasible=True, reason=f"Some device would need at least {load:.1%} of its time.")
        elif search.proven:
            outcome = Outcome(infeasible=True, reason=not_together(master.plan))
        else:
            outcome = Outcome(reason=none_found(search.budget))
    if finds_fixes:
        outcome = search.subproblem.explain(lightest.tolist(), outcome)
        if search.offer(lightest, outcome):
            return None
    names = [f"{quoted(variant)} for {quoted(task)}" for task, variant in master.named(lightest).items()]
    which = f" ({', '.join(names)})" if len(names) <= MOST_LISTED else ""
    if search.proven:
        opening = f"No choice has a schedule, not even the lightest{which}."
    else:
        opening = f"No schedule was found for any choice of variants, but one may exist. As for the lightest{which}:"
    details = outcome.details | {"lightest": master.named(lightest)}
    return replace(outcome, infeasible=search.proven, reason=f"{opening} {outcome.reason}", details=details)


SOLVER = Solver(solve, NoOptions, proves=True, load_kernels_for=HEURISTIC.load_kernels_for, warm_up=warm_up_highs)
