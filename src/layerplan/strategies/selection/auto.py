"""`auto`: the prices' choice at once, then branch and bound and GRASP side by side, and HiGHS too if need be."""

import math

import numpy as np

from layerplan.formulations.bounds.selection.branching import Branching
from layerplan.formulations.process import POLL_SECONDS, warm_up_highs
from layerplan.formulations.selection.exact import ExactRun, seconds_to_start
from layerplan.heuristics.selection import grasp
from layerplan.heuristics.selection.workshop import Workshop, favourites
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import Priced, keeping, least, worth
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

PROVABLE_TASKS = 40
BRANCHING_WORK, LONG_SHOT_WORK = 60_000_000, 4_000_000
"""Tests in a round of branch and bound, up to that many tasks and beyond. The former takes about as long as GRASP's."""
SECONDS_ALONE = 0.3
"""Most selections are proven by then, and never start HiGHS's process."""
LEAST_SECONDS_FOR_HIGHS = 1.0


class Options(Data):
    pass


class _Team:
    """Branch and bound and GRASP, each told of what the other finds."""

    def __init__(self, workshop: Workshop) -> None:
        self.workshop, self.priced = workshop, workshop.priced
        self.found_by, self.exhausted = "grasp", False
        knapsack = self.priced.knapsack
        worst = least(knapsack, knapsack.value)
        self._below_all = float(worst.sum() - np.abs(worst).sum()) - 2
        self._work = BRANCHING_WORK if len(worst) <= PROVABLE_TASKS else LONG_SHOT_WORK
        self._branching: Branching | None = None
        self._planted_at = math.inf

    @property
    def finished(self) -> bool:
        return self.exhausted or self.workshop.finished

    @property
    def gap(self) -> float:
        return max(self.priced.bound - max(self.workshop.value, self._below_all), 0.0)

    def offer(self, choice: Ints | None, finder: str) -> None:
        if choice is not None and self.workshop.offer(choice, worth(self.priced.knapsack, choice)):
            self.found_by = finder

    def branch(self) -> None:
        self._branch()
        self._take_stock()

    def advance(self, workers: int) -> None:
        record, workshop = self.workshop.value, self.workshop
        workshop.workers, workshop.side_jobs = workers, [self._branch]
        grasp.advance(workshop, grasp.Options())
        if workshop.value > record:
            self.found_by = "grasp"
        self._take_stock()

    def _branch(self) -> None:
        to_beat = max(self.workshop.value, self._below_all)
        # A much smaller gap rules out so many variants that a new tree is worth the lost work.
        if self._branching is None or self.gap < self._planted_at / 2:
            self._branching, self._planted_at = Branching(self.priced, to_beat), self.gap
        self._branching.advance(self._work, to_beat)

    def _take_stock(self) -> None:
        assert self._branching
        self.offer(self._branching.best, "branching")
        self.exhausted = self._branching.exhausted
        if self.exhausted and self.workshop.best is not None:
            self.workshop.budget.record_bound(self.workshop.value)


def solve(priced: Priced, options: Options, budget: Budget) -> Outcome[Ints]:
    notes: tuple[str, ...] = ()
    with Workshop(priced, budget) as workshop:
        workshop.mend(favourites(priced)[None], swaps=False, steps=0)
        team = _Team(workshop)
        # A small selection gets its very best choice, even if the first is within the gap that counts as optimal.
        if not budget.interrupted and not (budget.first_is_enough and workshop.best is not None):
            team.branch()
        while not team.finished and (budget.iterations or budget.elapsed < SECONDS_ALONE):
            team.advance(budget.workers)
        if not team.finished:
            notes = _run_beside(team, budget)
        while not team.finished:
            team.advance(budget.workers)
    return Outcome(workshop.best, team.found_by, infeasible=team.exhausted and workshop.best is None, notes=notes)


def _run_beside(team: _Team, budget: Budget) -> tuple[str, ...]:
    """HiGHS gets only the variants that could be part of a choice as good as the best."""
    priced, best = team.priced, team.workshop.best
    hopeful = priced.loss <= team.gap
    if best is not None:
        hopeful[best] = True
    kept, core = np.flatnonzero(hopeful), keeping(priced.knapsack, hopeful)
    if core is None or seconds_to_start(core) + LEAST_SECONDS_FOR_HIGHS > budget.remaining:
        return ()
    spare_workers, start = budget.workers - 1, None if best is None else np.searchsorted(kept, best)
    with ExactRun(core, budget, budget.remaining * (1.0 if spare_workers else 0.6), start) as exact:
        while exact.running and not team.finished:
            if spare_workers:
                team.advance(spare_workers)
            exact.collect(0.0 if spare_workers else POLL_SECONDS)
            team.offer(None if exact.best is None else kept[exact.best], "highs")
    team.exhausted |= exact.infeasible and team.workshop.best is None
    return exact.notes


SOLVER = Solver(solve, Options, proves=True, warm_up=warm_up_highs)
