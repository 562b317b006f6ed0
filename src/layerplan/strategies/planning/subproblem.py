"""The subproblem of a plan's logic-based Benders decomposition: find a schedule for given variants, or disprove one.

Variants are given by their numbers in the master problem. A task with no variant in the list takes no time, which lets
a deletion filter test a part of a choice (one variant for each task).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.heuristics.scheduling import portfolio
from layerplan.instances.planning.problem import PlanVariant
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, TaskSchedule
from layerplan.strategies.deletion_filter import minimal_failing_subset
from layerplan.strategies.planning.master import MasterProblem
from layerplan.strategies.scheduling import auto, pipeline
from layerplan.strategies.scheduling.explain import explain

SubproblemOutcome = Outcome[list[TaskSchedule]]

PRESOLVE_ONLY = Solver(lambda *_: Outcome(), Data, proves=True)
"""A solver that does nothing, so that only the presolve's quick infeasibility certificates count."""
HEURISTIC = replace(portfolio.SOLVER, proves=True)
"""GRASP, marked as proving so that the presolve's certificates count with it too."""
EXACT = auto.SOLVER
"""The scheduler that can prove infeasibility by a complete search."""


class NamedScheduler(NamedTuple):
    """A scheduler that the user names with `--solver`, which then replaces both `HEURISTIC` and `EXACT`."""

    solver: Solver
    options: Data
    min_seconds: float = 0.0
    """The time that it needs to get anywhere on one subproblem."""


class Subproblem:
    """Schedules sets of variants, and remembers the outcomes."""

    def __init__(self, master: MasterProblem, goal: ScheduleGoal, scheduler: NamedScheduler | None = None) -> None:
        self._master = master
        self._goal = goal
        self._scheduler = scheduler
        self._decided: dict[tuple[int, ...], SubproblemOutcome] = {}
        self._seconds_tried: dict[tuple[tuple[int, ...], int], float] = {}  # by variants and the solver's id

    def decide(self, variants: Sequence[int], solver: Solver, seconds: float = math.inf) -> SubproblemOutcome:
        """Search until the first schedule or proof. No solver tries the same variants twice, unless with more time."""
        key = tuple(variants)
        if key in self._decided:
            return self._decided[key]
        if self._seconds_tried.get((key, id(solver)), -1.0) >= seconds:
            return Outcome()
        outcome = self._solve(variants, solver, seconds, first_is_enough=True)
        if outcome.infeasible or outcome.solution is not None:
            self._decided[key] = outcome
        self._seconds_tried[key, id(solver)] = seconds
        return outcome

    def optimise(self, variants: Sequence[int], solver: Solver, seconds: float) -> SubproblemOutcome:
        """Search for the schedule with the shortest responses, going on after the first one."""
        return self._solve(variants, solver, seconds, first_is_enough=False)

    def minimal_conflict(self, variants: list[int], still_fail: Callable[[list[int]], bool]) -> list[int]:
        """Use a deletion filter to find a small subset of the variants for which `still_fail` holds."""
        return minimal_failing_subset(variants, still_fail, self._master.budget)

    def explain(self, variants: Sequence[int], failure: SubproblemOutcome) -> SubproblemOutcome:
        """Add to the failure of these variants their conflict, and the fixes that would give them a schedule."""
        compiled = compile_workload(self._workload_of(variants), self._goal)
        return explain(compiled, failure, self._master.budget.part(1.0))

    def _workload_of(self, variants: Sequence[int]) -> Workload:
        plan = self._master.plan
        by_task: list[PlanVariant | None] = [None] * len(plan.tasks)
        for variant in variants:
            by_task[self._master.compiled.knapsack.task[variant]] = self._master.variants[variant]
        return plan.workload_of(by_task)

    def _solve(
        self, variants: Sequence[int], solver: Solver, seconds: float, *, first_is_enough: bool
    ) -> SubproblemOutcome:
        budget = self._master.budget
        options = solver.options()
        if self._scheduler and solver is not PRESOLVE_ONLY:
            solver = replace(self._scheduler.solver, proves=True)
            options = self._scheduler.options
            seconds = max(seconds, self._scheduler.min_seconds)
        if budget.iterations:  # the answer must then not depend on the clock
            seconds = math.inf
        sub_budget = budget.sub_budget(
            seconds, budget.iterations, sense=self._goal.sense, first_is_enough=first_is_enough
        )
        return pipeline.PIPELINE.run(self._workload_of(variants), self._goal, solver, options, sub_budget)
