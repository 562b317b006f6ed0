"""`auto` for a selection: a portfolio of branch and bound, GRASP and HiGHS.

It repairs the solution of the Lagrangian relaxation, for an answer at once. Branch and bound and GRASP then run side by
side and share the incumbent. If they have no proof after a moment, HiGHS joins them.

A choice is one variant for each task.
"""

import math

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import seconds_to_build, warm_up_highs
from layerplan.formulations.selection.branch_and_bound import BranchAndBound
from layerplan.formulations.selection.exact import estimate_rows, start_highs
from layerplan.heuristics.selection import grasp
from layerplan.heuristics.selection.driver import SelectionDriver, relaxed_choice
from layerplan.instances.selection.arrays import Relaxation, objective_of, restricted_to, task_minima

PROVABLE_TASKS = 40
"""Up to this many tasks, branch and bound is likely to finish, and gets its full share of each round."""
BRANCHING_WORK = 60_000_000
"""The pruning tests in a round of branch and bound, which take about as long as GRASP's round. More favour proofs."""
BRANCHING_WORK_WHEN_LARGE = 4_000_000
"""The smaller number of tests in a round beyond `PROVABLE_TASKS`, where the time is better spent on GRASP."""
SECONDS_BEFORE_HIGHS = 0.3
"""How long the portfolio runs without HiGHS. Most selections are proven by then, and never start its process."""
MIN_SECONDS_FOR_HIGHS = 1.0
"""HiGHS is started only if this much time would be left once its model is built."""
HIGHS_SHARE_OF_ONE_WORKER = 0.6
"""The fraction of the remaining time that HiGHS gets when nothing can run beside it. GRASP gets the rest."""


class _SelectionPortfolio:
    """Branch and bound and GRASP, run in rounds around the driver's one incumbent."""

    def __init__(self, driver: SelectionDriver) -> None:
        self.driver = driver
        self.relaxation = driver.relaxation
        self.found_by = "grasp"
        self.proven = False
        """Whether the incumbent is proven optimal or, without one, that nothing fits."""
        knapsack = self.relaxation.knapsack
        worst = task_minima(knapsack, knapsack.value)
        # A finite stand-in for the incumbent's objective while there is none, with ample room for rounding.
        self._below_every_choice = float(worst.sum() - np.abs(worst).sum()) - 2
        self._work = BRANCHING_WORK if len(worst) <= PROVABLE_TASKS else BRANCHING_WORK_WHEN_LARGE
        self._tree: BranchAndBound | None = None
        self._gap_at_tree_start = math.inf

    @property
    def finished(self) -> bool:
        """Whether there is a proof, or the budget is spent."""
        return self.proven or self.driver.finished

    @property
    def gap(self) -> float:
        """The Lagrangian bound minus the incumbent's objective. It is finite even without an incumbent."""
        return max(self.relaxation.bound - self._to_beat, 0.0)

    @property
    def _to_beat(self) -> float:
        return max(self.driver.objective, self._below_every_choice)

    def offer(self, choice: Ints | None, found_by: str) -> None:
        """Make the choice the incumbent if it is better, and note which method found it."""
        if choice is not None and self.driver.offer(choice, objective_of(self.relaxation.knapsack, choice)):
            self.found_by = found_by

    def branch(self) -> None:
        """Run a round of branch and bound alone."""
        self._advance_tree()
        self._collect_from_tree()

    def advance(self, workers: int) -> None:
        """Run a round of GRASP and a round of branch and bound, on this many threads."""
        objective_before = self.driver.objective
        self.driver.workers = workers
        self.driver.side_jobs = [self._advance_tree]
        grasp.advance(self.driver, grasp.Options())
        if self.driver.objective > objective_before:
            self.found_by = "grasp"
        self._collect_from_tree()

    def _advance_tree(self) -> None:
        to_beat = self._to_beat
        # A much smaller gap rules out so many variants that a new tree is worth the lost work.
        if self._tree is None or self.gap < self._gap_at_tree_start / 2:
            self._tree = BranchAndBound(self.relaxation, to_beat)
            self._gap_at_tree_start = self.gap
        self._tree.advance(self._work, to_beat)

    def _collect_from_tree(self) -> None:
        """Take over the best choice of branch and bound, and its proof if it has finished."""
        assert self._tree
        self.offer(self._tree.incumbent, "branching")
        self.proven = self._tree.exhausted
        if self.proven and self.driver.incumbent is not None:
            self.driver.budget.record_bound(self.driver.objective)


def solve(relaxation: Relaxation, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    """Run the portfolio until it has a proof or the budget is spent, and return the best choice."""
    notes: tuple[str, ...] = ()
    with SelectionDriver(relaxation, budget) as driver:
        # Only repair it, as a batch of one choice, without any further search.
        driver.improve(relaxed_choice(relaxation)[None], swaps=False, steps=0)
        portfolio = _SelectionPortfolio(driver)
        # A small selection gets its very best choice, even if the first is within the gap that counts as optimal.
        if not budget.interrupted and not (budget.first_is_enough and driver.incumbent is not None):
            portfolio.branch()
        while not portfolio.finished and (budget.iterations or budget.elapsed < SECONDS_BEFORE_HIGHS):
            portfolio.advance(budget.workers)
        if not portfolio.finished:
            notes = _run_with_highs(portfolio, budget)
        while not portfolio.finished:
            portfolio.advance(budget.workers)
    infeasible = portfolio.proven and driver.incumbent is None
    return Outcome(driver.incumbent, portfolio.found_by, infeasible=infeasible, notes=notes)


def _run_with_highs(portfolio: _SelectionPortfolio, budget: Budget) -> tuple[str, ...]:
    """Run HiGHS beside the portfolio, if there is time, and return its notes for the user.

    By reduced-cost fixing, it gets only the variants that could be part of a choice as good as the incumbent.
    """
    relaxation = portfolio.relaxation
    incumbent = portfolio.driver.incumbent
    is_kept = relaxation.reduced_cost <= portfolio.gap
    if incumbent is not None:
        is_kept[incumbent] = True
    kept = np.flatnonzero(is_kept)
    core = restricted_to(relaxation.knapsack, is_kept)
    if core is None or seconds_to_build(estimate_rows(core)) + MIN_SECONDS_FOR_HIGHS > budget.remaining:
        return ()
    spare_workers = budget.workers - 1
    # HiGHS numbers only the kept variants, so its variant i is `kept[i]` here.
    start = None if incumbent is None else np.searchsorted(kept, incumbent)
    seconds = budget.remaining * (1.0 if spare_workers else HIGHS_SHARE_OF_ONE_WORKER)
    exact = start_highs(core, budget, seconds, start)
    exact.wait(
        until=lambda: portfolio.finished,
        meanwhile=(lambda: portfolio.advance(spare_workers)) if spare_workers else None,
        on_improvement=lambda choice: portfolio.offer(kept[choice], "highs"),
    )
    if exact.infeasible and portfolio.driver.incumbent is None:
        portfolio.proven = True
    return exact.notes


SOLVER = Solver(solve, NoOptions, proves=True, warm_up=warm_up_highs)
