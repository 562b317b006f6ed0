"""`auto`: the prices' choice at once, then branch and bound and GRASP side by side, and HiGHS too if need be."""

import math

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import seconds_to_build, warm_up_highs
from layerplan.formulations.selection.branch_and_bound import BranchAndBound
from layerplan.formulations.selection.exact import estimate_rows, start_highs
from layerplan.heuristics.selection import grasp
from layerplan.heuristics.selection.driver import SearchDriver, relaxed_choice
from layerplan.instances.selection.arrays import Relaxation, keeping, least, objective_of

PROVABLE_TASKS = 40
BRANCHING_WORK, LONG_SHOT_WORK = 60_000_000, 4_000_000
"""Tests in a round of branch and bound, up to that many tasks and beyond. The former takes about as long as GRASP's."""
SECONDS_ALONE = 0.3
"""Most selections are proven by then, and never start HiGHS's process."""
LEAST_SECONDS_FOR_HIGHS = 1.0


class _Team:
    """Branch and bound and GRASP, each told of what the other finds."""

    def __init__(self, driver: SearchDriver) -> None:
        self.driver, self.relaxation = driver, driver.relaxation
        self.found_by, self.exhausted = "grasp", False
        knapsack = self.relaxation.knapsack
        worst = least(knapsack, knapsack.value)
        self._below_all = float(worst.sum() - np.abs(worst).sum()) - 2
        self._work = BRANCHING_WORK if len(worst) <= PROVABLE_TASKS else LONG_SHOT_WORK
        self._branching: BranchAndBound | None = None
        self._planted_at = math.inf

    @property
    def finished(self) -> bool:
        return self.exhausted or self.driver.finished

    @property
    def gap(self) -> float:
        return max(self.relaxation.bound - max(self.driver.value, self._below_all), 0.0)

    def offer(self, choice: Ints | None, finder: str) -> None:
        if choice is not None and self.driver.offer(choice, objective_of(self.relaxation.knapsack, choice)):
            self.found_by = finder

    def branch(self) -> None:
        self._branch()
        self._take_stock()

    def advance(self, workers: int) -> None:
        record, driver = self.driver.value, self.driver
        driver.workers, driver.side_jobs = workers, [self._branch]
        grasp.advance(driver, grasp.Options())
        if driver.value > record:
            self.found_by = "grasp"
        self._take_stock()

    def _branch(self) -> None:
        to_beat = max(self.driver.value, self._below_all)
        # A much smaller gap rules out so many variants that a new tree is worth the lost work.
        if self._branching is None or self.gap < self._planted_at / 2:
            self._branching, self._planted_at = BranchAndBound(self.relaxation, to_beat), self.gap
        self._branching.advance(self._work, to_beat)

    def _take_stock(self) -> None:
        assert self._branching
        self.offer(self._branching.best, "branching")
        self.exhausted = self._branching.exhausted
        if self.exhausted and self.driver.best is not None:
            self.driver.budget.record_bound(self.driver.value)


def solve(relaxation: Relaxation, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    notes: tuple[str, ...] = ()
    with SearchDriver(relaxation, budget) as driver:
        driver.mend(relaxed_choice(relaxation)[None], swaps=False, steps=0)
        team = _Team(driver)
        # A small selection gets its very best choice, even if the first is within the gap that counts as optimal.
        if not budget.interrupted and not (budget.first_is_enough and driver.best is not None):
            team.branch()
        while not team.finished and (budget.iterations or budget.elapsed < SECONDS_ALONE):
            team.advance(budget.workers)
        if not team.finished:
            notes = _run_beside(team, budget)
        while not team.finished:
            team.advance(budget.workers)
    return Outcome(driver.best, team.found_by, infeasible=team.exhausted and driver.best is None, notes=notes)


def _run_beside(team: _Team, budget: Budget) -> tuple[str, ...]:
    """HiGHS gets only the variants that could be part of a choice as good as the best."""
    relaxation, best = team.relaxation, team.driver.best
    hopeful = relaxation.reduced_cost <= team.gap
    if best is not None:
        hopeful[best] = True
    kept, core = np.flatnonzero(hopeful), keeping(relaxation.knapsack, hopeful)
    if core is None or seconds_to_build(estimate_rows(core)) + LEAST_SECONDS_FOR_HIGHS > budget.remaining:
        return ()
    spare_workers, start = budget.workers - 1, None if best is None else np.searchsorted(kept, best)
    exact = start_highs(core, budget, budget.remaining * (1.0 if spare_workers else 0.6), start)
    exact.wait(
        until=lambda: team.finished,
        meanwhile=(lambda: team.advance(spare_workers)) if spare_workers else None,
        on_improvement=lambda choice: team.offer(kept[choice], "highs"),
    )
    team.exhausted |= exact.infeasible and team.driver.best is None
    return exact.notes


SOLVER = Solver(solve, NoOptions, proves=True, warm_up=warm_up_highs)
