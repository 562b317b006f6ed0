"""Trying to schedule some variants together. A task that has none among them takes no time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.heuristics.scheduling import grasp
from layerplan.instances.planning.problem import PlanVariant
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.strategies.deletion_filter import culprits
from layerplan.strategies.planning.master import Candidates
from layerplan.strategies.scheduling import auto, pipeline
from layerplan.strategies.scheduling.explain import explain

Trial = Outcome[list[TaskSchedule]]

# The pipeline's own quick proofs count with each of these.
OBSTACLES = Solver(lambda *_: Outcome(), Data, proves=True)
SEARCH = replace(grasp.SOLVER, proves=True)
EXACT = auto.SOLVER


class Scheduler(NamedTuple):
    """One that the user names, which then stands in for both the search and the exact solver."""

    solver: Solver
    options: Data
    least_seconds: float = 0.0
    """That a trial needs to get anywhere."""


class Trials:
    def __init__(self, candidates: Candidates, goal: ScheduleGoal, scheduler: Scheduler | None = None) -> None:
        self._candidates, self._goal, self._scheduler = candidates, goal, scheduler
        self._decided: dict[tuple[int, ...], Trial] = {}
        self._given_up: dict[tuple[tuple[int, ...], int], float] = {}

    def run(self, variants: Sequence[int], solver: Solver, seconds: float = math.inf) -> Trial:
        """Stops at the first schedule or proof. Nothing is tried twice, unless with more time."""
        key = tuple(variants)
        if key in self._decided:
            return self._decided[key]
        if self._given_up.get((key, id(solver)), -1.0) >= seconds:
            return Outcome()
        trial = self._solve(variants, solver, seconds, any_answer=True)
        if trial.infeasible or trial.solution is not None:
            self._decided[key] = trial
        self._given_up[key, id(solver)] = seconds
        return trial

    def polish(self, variants: Sequence[int], solver: Solver, seconds: float) -> Trial:
        """Goes on after the first schedule, for shorter responses."""
        return self._solve(variants, solver, seconds, any_answer=False)

    def culprits(self, variants: list[int], still_fail: Callable[[list[int]], bool]) -> list[int]:
        """As few of the variants as fail by themselves."""
        return culprits(variants, still_fail, self._candidates.budget)

    def explain(self, variants: Sequence[int], failure: Trial) -> Trial:
        """The failure of these variants, with their conflict and the fixes that give them a schedule."""
        compiled = compile_workload(self._workload_of(variants), self._goal)
        return explain(compiled, failure, self._candidates.budget.part(1.0))

    def _workload_of(self, variants: Sequence[int]) -> Workload:
        plan = self._candidates.plan
        by_task: list[PlanVariant | None] = [None] * len(plan.tasks)
        for variant in variants:
            by_task[self._candidates.compiled.knapsack.task[variant]] = self._candidates.variants[variant]
        return plan.workload_of(by_task)

    def _solve(self, variants: Sequence[int], solver: Solver, seconds: float, *, any_answer: bool) -> Trial:
        budget, options = self._candidates.budget, solver.options()
        if self._scheduler and solver is not OBSTACLES:
            solver, options = replace(self._scheduler.solver, proves=True), self._scheduler.options
            seconds = max(seconds, self._scheduler.least_seconds)
        seconds = math.inf if budget.iterations else seconds
        own = budget.sub_budget(seconds, budget.iterations, sense=self._goal.sense, first_is_enough=any_answer)
        return pipeline.PIPELINE.run(self._workload_of(variants), self._goal, solver, options, own)
