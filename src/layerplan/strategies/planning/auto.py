"""`auto`: climb to the best choice that has a schedule, then add the ladder and say what was left undecided."""

from dataclasses import replace
from typing import Any, NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.errors import MOST_LISTED, quoted
from layerplan.core.result import OPTIMALITY_GAP
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import warm_up_highs
from layerplan.formulations.planning.loads import FULL
from layerplan.formulations.selection.certificates import infeasibility_certificate, joint_certificate
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal, Undecided
from layerplan.strategies.planning.benders import Climb, Scheduled
from layerplan.strategies.planning.ladder import as_ladder, lower_levels
from layerplan.strategies.planning.master import Candidates
from layerplan.strategies.planning.subproblem import EXACT, OBSTACLES, SEARCH, Scheduler, Trial, Trials
from layerplan.strategies.scheduling.stages import NOT_TOGETHER, none_found

LADDER_SHARE, UNDECIDED_SHARE, EXPLAINING_SHARE = 0.4, 0.02, 0.25
"""Of the time limit."""
MOST_UNDECIDED = 10
POLISH_EFFORT = 5
"""Against what a first attempt at a schedule gets."""


class Question(NamedTuple):
    plan: Plan
    goal: PlanGoal


def solve(question: Question, options: NoOptions, budget: Budget, scheduler: Scheduler | None = None) -> Trial:
    plan, goal = question
    candidates = Candidates(plan, budget)
    trials = Trials(candidates, goal.for_schedules(), scheduler)
    climb = Climb(candidates, trials)
    if cause := infeasibility_certificate(candidates.compiled):
        return Outcome(infeasible=True, reason=cause)
    lower: list[Scheduled] = []
    if nothing_to_choose := len(candidates.variants) == len(plan.tasks):
        if (only := _schedule_the_only_choice(climb)).solution is None:
            return only
    else:
        with budget.reserving(UNDECIDED_SHARE * (budget.time_limit or 0.0)):
            lower = _climb(climb, goal, explains=scheduler is None)
    if climb.best is None and (refusal := _without_an_answer(climb, explains=scheduler is None)):
        return refusal
    assert climb.best
    undecided = [] if climb.settled else _undecided(climb)
    if not climb.settled:
        # Elsewhere a tiny gap counts as optimal. A plan is that only once every better choice is ruled out.
        least = climb.best.score + 1.01 * OPTIMALITY_GAP * abs(climb.best.score)
        budget.traces.loosen_bounds(least)
    best = climb.best if nothing_to_choose else _polished(climb, climb.best)
    details: dict[str, Any] = {"choice": candidates.named(best.choice), "undecided": undecided}
    if goal.ladder:
        details["levels"] = as_ladder(climb, [best, *lower])
    return Outcome(best.tasks, best.found_by, details=details)


def _climb(climb: Climb, goal: PlanGoal, explains: bool) -> list[Scheduled]:
    """Returns the ladder's lower levels. They are found before the end, and the climb gets the time that they leave."""
    with climb.budget.reserving(LADDER_SHARE * (climb.budget.time_limit or 0.0) * goal.ladder):
        climb.run(kept_for_fixes=EXPLAINING_SHARE * (climb.budget.time_limit or 0.0) * (explains and not goal.ladder))
    lower = lower_levels(climb, goal.levels) if goal.ladder and climb.best else []
    if goal.ladder and not climb.finished and not climb.budget.iterations:
        climb.run(kept_for_fixes=EXPLAINING_SHARE * (climb.budget.time_limit or 0.0) * explains)
    return lower


def _schedule_the_only_choice(climb: Climb) -> Trial:
    """With nothing to choose, all the time goes to the schedule."""
    choice = climb.candidates.compiled.knapsack.origin
    climb.bound = score = climb.candidates.score(choice)
    climb.budget.record_bound(score)
    trial = climb.trials.polish(choice.tolist(), EXACT, climb.budget.remaining)
    if trial.solution is not None:
        climb.best = Scheduled(choice, score, trial.solution, trial.found_by)
    return trial


def _polished(climb: Climb, best: Scheduled) -> Scheduled:
    """The first schedule that was found is valid, but time left over may as well shorten its responses."""
    if climb.budget.interrupted:
        return best
    tasks = climb.trials.polish(best.choice.tolist(), SEARCH, POLISH_EFFORT * climb.first_effort).solution
    weights = [float(task.weight) for task in climb.candidates.plan.tasks]
    return best._replace(
        tasks=min(
            filter(None, (best.tasks, tasks)),
            key=lambda entries: sum(weight * (x.response or 0) for weight, x in zip(weights, entries, strict=True)),
        )
    )


def _undecided(climb: Climb) -> list[Undecided]:
    assert climb.best
    candidates, choices = climb.candidates, list[Ints]()
    while len(choices) < MOST_UNDECIDED and not (choices and climb.budget.interrupted):
        choice = candidates.best(besides=choices).choice
        if choice is None or candidates.score(choice) <= climb.best.score + 1e-12 * abs(climb.best.score):
            break
        choices.append(choice)
    found = [Undecided(choice=candidates.named(x), score=float(f"{candidates.score(x):.13g}")) for x in choices]
    return sorted(found, key=lambda undecided: -undecided.score)


def _without_an_answer(climb: Climb, explains: bool) -> Trial | None:
    """Why no choice was scheduled, with fixes for the lightest. None if looking for those finds it a schedule."""
    candidates = climb.candidates
    if (lightest := candidates.lightest_of_all().choice) is None:
        if climb.settled:
            return Outcome(infeasible=True, reason=joint_certificate(candidates.compiled))
        return Outcome(
            reason="No choice within the capacities was found, but one may exist. Try a longer --time-limit."
        )
    trial = climb.trials.run(lightest.tolist(), OBSTACLES)
    if not trial.infeasible and (load := candidates.load(lightest)) > FULL:
        trial = Outcome(infeasible=True, reason=f"Some device would need at least {load:.1%} of its time.")
    elif not trial.infeasible:
        trial = Outcome(infeasible=climb.settled, reason=NOT_TOGETHER if climb.settled else none_found(climb.budget))
    if explains:
        trial = climb.trials.explain(lightest.tolist(), trial)
        if climb.keep(lightest, trial):
            return None
    names = [f"{quoted(variant)} for {quoted(task)}" for task, variant in candidates.named(lightest).items()]
    which = f" ({', '.join(names)})" if len(names) <= MOST_LISTED else ""
    if climb.settled:
        opening = f"No choice has a schedule, not even the lightest{which}."
    else:
        opening = f"No schedule was found for any choice of variants, but one may exist. As for the lightest{which}:"
    return replace(trial, infeasible=climb.settled, reason=f"{opening} {trial.reason}")


SOLVER = Solver(solve, NoOptions, proves=True, warm_up=warm_up_highs)
