"""The search for the best choice that has a schedule.

From below, it tries the lightest choice that scores a step more than the best so far, and halves the step when that
fails. From above, the best choice that is not proven impossible gives the bound. Each failure is traced to the few
variants that cause it, and rules out every choice that holds them: for good with a proof, or else for this round.
Each round gives the scheduler more time than the last.
"""

import math
from typing import NamedTuple

from layerplan.core.solver import Outcome
from layerplan.core.vectors import Ints
from layerplan.formulations.planning.loads import FULL
from layerplan.formulations.selection.granularity import granularity_of, least_gain
from layerplan.instances.scheduling.result import TaskSchedule
from layerplan.strategies.planning.master import Candidates
from layerplan.strategies.planning.subproblem import EXACT, OBSTACLES, SEARCH, Trial, Trials

LEAST_SECONDS, SECONDS_PER_LAYER = 0.02, 2e-4
"""What the scheduler gets for a choice in the first round."""
EFFORT_GROWTH = 3
PATIENCE = 4
"""Undecided choices in a row, at the smallest step, that end a round."""
FINEST_STEP = 1 / 32
"""As a share of the first gap. Below this, the step is to whatever is better at all."""
REFUTATIONS = 20
"""At most, from above, before the search from below has its turn."""
TRIALS_FOR_A_FIX = 4
"""About as many first attempts take as long as finding one fix."""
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
        knapsack = candidates.compiled.knapsack
        layers = sum(len(variant.layers) for variant in candidates.variants) * len(knapsack.first) / len(knapsack.task)
        self.first_effort = self._effort = LEAST_SECONDS + SECONDS_PER_LAYER * layers
        self._grain = granularity_of(knapsack.value)
        self._kept_back = 0.0
        self._bounded_with, self._failures = -1, 0
        self._unprovable_layers = PROVABLE_LAYERS + 1

    @property
    def _gain(self) -> float:
        """By how much a choice must beat the best so far to count as better."""
        return max(least_gain(self._grain, self.best.score if self.best else 0.0), self.candidates.score_resolution)

    @property
    def settled(self) -> bool:
        """Whether every better choice is proven impossible."""
        return self.bound <= (self.best.score + self._gain if self.best else -math.inf)

    @property
    def finished(self) -> bool:
        return self.settled or self.budget.interrupted

    def run(self, kept_for_fixes: float = 0.0) -> None:
        """Climb until the budget ends, or for one round of counted work. It may be resumed.

        While no choice has a schedule, it leaves the last `kept_for_fixes` seconds, if they are enough to find any.
        """
        if not self.best and kept_for_fixes >= TRIALS_FOR_A_FIX * self.first_effort:
            self._keep_back(kept_for_fixes)
        while True:
            self.candidates.doubts.clear()
            self._round()
            if self.finished or self.budget.iterations:
                break
            self._effort *= EFFORT_GROWTH
            self._unprovable_layers = min(2 * self._unprovable_layers, PROVABLE_LAYERS + 1)
        self._keep_back(0.0)

    def _keep_back(self, seconds: float) -> None:
        self.budget.reserve(seconds - self._kept_back)
        self._kept_back = seconds

    def attempt(self, choice: Ints, seconds: float) -> Scheduled | None:
        if self.candidates.load(choice) > FULL:
            return None
        if (trial := self.trials.run(choice.tolist(), SEARCH, seconds)).infeasible:
            self._trace_obstacle(choice)
        return self.keep(choice, trial)

    def _round(self) -> None:
        step, finest = math.inf, 0.0
        self._lower_the_bound(0)
        while not self.settled and self._failures < PATIENCE:
            score = self.best.score if self.best else -math.inf
            if self.best:
                finest = finest or FINEST_STEP * (self.bound - score)
                step = min(step, self.bound - score - self._gain / 2)
            smallest = not self.best or step <= max(finest, self._gain)
            choice, bound = self.candidates.lightest(score + (self._gain if smallest else step))
            if smallest and bound == -math.inf and not self.candidates.doubts:
                self._record_bound(score if self._gain < self._grain else score + self._gain)
            found = None if choice is None else self.attempt(choice, self._effort)
            if smallest and choice is not None and not found:
                found = self._look_into(choice)
            if self.best or choice is None:
                self._lower_the_bound(REFUTATIONS)
            if self.budget.interrupted or (smallest and choice is None):
                break
            if not smallest:
                step /= 2
            elif found:
                step = 2 * (found.score - score)
        self._failures = 0

    def _look_into(self, choice: Ints) -> Scheduled | None:
        """Trace a failure to the fewest variants, and try to prove it. Now and then that finds a schedule after all."""
        variants = choice.tolist()
        if self.budget.interrupted or not self.candidates.allows(choice):  # as after a quick proof
            return None
        core = self.trials.culprits(variants, lambda x: not self.trials.run(x, SEARCH, self._effort / 2).solution)
        trial = self._prove(core)
        if trial.solution and core != variants:
            core, trial = variants, self._prove(variants)
        if not trial.solution:
            self.candidates.rule_out(core, proven=trial.infeasible)
            self._failures += not trial.infeasible
        return self.keep(choice, trial)

    def keep(self, choice: Ints, trial: Trial) -> Scheduled | None:
        """The choice with the trial's schedule, if it has one. It becomes the best if it scores highest."""
        if trial.solution is None:
            return None
        found = Scheduled(choice, self.candidates.score(choice), trial.solution, trial.found_by)
        if self.best is None or found.score > self.best.score:
            self.best, self._failures = found, 0
            self.budget.record_objective(found.score)
            self._keep_back(0.0)
        return found

    def _lower_the_bound(self, refutations: int) -> None:
        for left in range(refutations, -1, -1):
            if self._bounded_with == len(self.candidates.proven):
                return
            choice, bound = self.candidates.best()
            self._record_bound(bound)
            if choice is None or self.finished or not left:
                return
            if not self._refuted(choice):
                self._bounded_with = len(self.candidates.proven)

    def _record_bound(self, bound: float) -> None:
        self.bound = min(self.bound, bound)
        if math.isfinite(self.bound):
            self.budget.record_bound(self.bound)

    def _refuted(self, choice: Ints) -> bool:
        """Whether a quick proof rules the choice out. If so, the lesson is learnt."""
        if self.candidates.load(choice) > FULL:
            return True
        if refuted := self.trials.run(choice.tolist(), OBSTACLES).infeasible:
            self._trace_obstacle(choice)
        return refuted

    def _trace_obstacle(self, choice: Ints) -> None:
        core = self.trials.culprits(choice.tolist(), lambda rest: self.trials.run(rest, OBSTACLES).infeasible)
        self.candidates.rule_out(core, proven=True)

    def _prove(self, variants: list[int]) -> Trial:
        layers = sum(len(self.candidates.variants[variant].layers) for variant in variants)
        if self.budget.iterations or layers >= self._unprovable_layers:
            return Outcome()
        trial = self.trials.run(variants, EXACT, PROOF_SECONDS + EFFORT_GROWTH * self._effort)
        if trial.solution is None and not trial.infeasible:
            self._unprovable_layers = layers // 2 + 1
        return trial
