"""The search for the best choice that has a schedule.

From below, it tries the lightest choice that scores a step more than the best so far, and halves the step when that
fails. From above, the best choice that is not proven impossible gives the bound. Each failure is traced to the few
variants that cause it, and rules out every choice that holds them: for good with a proof, or else for this round.
Each round gives the scheduler more time than the last.
"""

import itertools
import math
from typing import NamedTuple

from layerplan.formulations.bounds.planning.loads import FULL
from layerplan.formulations.bounds.selection.grain import least_gain
from layerplan.instances.scheduling.schedule import TaskSchedule
from layerplan.instances.solver import Outcome
from layerplan.instances.vectors import Ints
from layerplan.strategies.planning.candidates import Candidates
from layerplan.strategies.planning.trials import EXACT, OBSTACLES, SEARCH, Trial, Trials
from layerplan.strategies.selection.errands import interrupted

LEAST_SECONDS, SECONDS_PER_LAYER = 0.02, 2e-4
"""What the scheduler gets for a choice in the first round."""
EFFORT_GROWTH = 3
PATIENCE = 4
"""Undecided choices in a row, at the smallest step, that end a round."""
FINEST_STEP = 1 / 32
"""As a share of the first gap. Below this, the step is to whatever is better at all."""
REFUTATIONS = 20
"""At most, from above, before the search from below has its turn."""
PROVABLE_LAYERS = 60
PROOF_SECONDS = 1.5


class Scheduled(NamedTuple):
    choice: Ints
    score: float
    tasks: list[TaskSchedule]
    found_by: str | None


class Climb:
    def __init__(self, candidates: Candidates, trials: Trials) -> None:
        self.candidates, self.trials, self.budget = candidates, trials, candidates.budget
        self.best: Scheduled | None = None
        self.bound = math.inf
        knapsack = candidates.menu.knapsack
        layers = sum(len(variant.layers) for variant in candidates.variants) * len(knapsack.first) / len(knapsack.task)
        self.first_effort = self._effort = LEAST_SECONDS + SECONDS_PER_LAYER * layers
        self._gain = least_gain(knapsack.value)
        self._bounded_with = -1
        self._unprovable_layers = PROVABLE_LAYERS + 1

    @property
    def settled(self) -> bool:
        """Whether every better choice is proven impossible."""
        return self.bound <= (self.best.score + self._gain / 2 if self.best else -math.inf)

    @property
    def finished(self) -> bool:
        return self.settled or interrupted(self.budget)

    def run(self) -> None:
        for _ in range(1) if self.budget.iterations else itertools.count():
            self._round()
            if self.finished:
                return
            self.candidates.doubts.clear()
            self._effort *= EFFORT_GROWTH
            self._unprovable_layers = min(2 * self._unprovable_layers, PROVABLE_LAYERS + 1)

    def attempt(self, choice: Ints, seconds: float, *, thorough: bool) -> Scheduled | None:
        """Schedule a choice, or rule it out. Only a `thorough` attempt looks into why the search gave up."""
        if self._refuted(choice):
            return None
        variants = choice.tolist()
        trial = self.trials.run(variants, SEARCH, seconds)
        if trial.solution is None and thorough:
            core = self.trials.culprits(variants, lambda rest: not self.trials.run(rest, SEARCH, seconds / 2).solution)
            if self._provable(core) and (trial := self._prove(core)).solution and core != variants:
                core, trial = variants, self._prove(variants) if self._provable(variants) else Outcome()
            variants = core
        if trial.solution is None:
            self.candidates.rule_out(variants, proven=trial.infeasible)
            return None
        found = Scheduled(choice, self.candidates.score(choice), trial.solution, trial.found_by)
        if self.best is None or found.score > self.best.score:
            self.best = found
            self.budget.record_objective(found.score)
        return found

    def _round(self) -> None:
        step, finest, failures = math.inf, 0.0, 0
        while failures < PATIENCE:
            if self.best or not self.budget.bound_trace:
                self._lower_the_bound(REFUTATIONS if self.best else 0)
            if self.settled or (interrupted(self.budget) and (self.best or self.candidates.doubts)):
                return
            score = self.best.score if self.best else -math.inf
            if self.best:
                finest = finest or FINEST_STEP * (self.bound - score)
                step = min(step, self.bound - score - self._gain / 2)
            smallest = not self.best or step <= max(finest, self._gain)
            choice = self.candidates.lightest(score + (self._gain if smallest else step))
            if choice is None and smallest:
                self._lower_the_bound(REFUTATIONS)
                return
            doubts = len(self.candidates.doubts)
            if choice is not None and (found := self.attempt(choice, self._effort, thorough=smallest)):
                step, failures = 2 * (found.score - score) if smallest else step / 2, 0
            elif smallest:
                failures += len(self.candidates.doubts) > doubts
            else:
                step /= 2

    def _lower_the_bound(self, refutations: int) -> None:
        while self._bounded_with < len(self.candidates.proven):
            self._bounded_with = len(self.candidates.proven)
            choice, bound = self.candidates.best()
            self.bound = min(self.bound, math.inf if bound is None else bound)
            if math.isfinite(self.bound):
                self.budget.record_bound(self.bound)
            if choice is None or self.finished or not refutations:
                return
            refutations -= self._refuted(choice)

    def _refuted(self, choice: Ints) -> bool:
        """Whether a quick proof rules the choice out. If so, the lesson is learnt."""
        if self.candidates.load(choice) > FULL:
            return True
        if not self.trials.run(choice.tolist(), OBSTACLES).infeasible:
            return False
        core = self.trials.culprits(choice.tolist(), lambda rest: self.trials.run(rest, OBSTACLES).infeasible)
        self.candidates.rule_out(core, proven=True)
        return True

    def _layers_of(self, variants: list[int]) -> int:
        return sum(len(self.candidates.variants[variant].layers) for variant in variants)

    def _provable(self, variants: list[int]) -> bool:
        return not self.budget.iterations and self._layers_of(variants) < self._unprovable_layers

    def _prove(self, variants: list[int]) -> Trial:
        trial = self.trials.run(variants, EXACT, PROOF_SECONDS + EFFORT_GROWTH * self._effort)
        if trial.solution is None and not trial.infeasible:
            self._unprovable_layers = self._layers_of(variants) // 2
        return trial
