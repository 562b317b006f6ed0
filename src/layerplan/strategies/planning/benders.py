"""Logic-based Benders decomposition: the search for the highest-scoring choice of variants that has a schedule.

The master problem proposes a choice, and the subproblem tries to schedule it. When that fails, a deletion filter finds
the few variants that cause the failure, and a no-good cut rules out every choice that holds them. A cut with a proof
stays for good. One without is a heuristic cut, and lasts for one round. Each round gives the scheduler more time.

The incumbent rises from below: the search tries the lightest choice that scores a step more, and halves the step when
that fails. The upper bound falls from above: it is the score of the best choice that no proven cut rules out.

A choice is one variant for each task. The *lightest* is the one that is likeliest to have a schedule. A *quick proof*
that it has none comes from the devices' loads or the presolve, without a search.
"""

import math
from typing import NamedTuple

from layerplan.core.solver import Outcome
from layerplan.core.vectors import Ints
from layerplan.formulations.planning.loads import FULL_LOAD
from layerplan.formulations.selection.granularity import granularity_of, min_improvement
from layerplan.instances.scheduling.result import TaskSchedule
from layerplan.strategies.planning.master import MasterProblem
from layerplan.strategies.planning.subproblem import EXACT, HEURISTIC, PRESOLVE_ONLY, Subproblem, SubproblemOutcome

BASE_SECONDS = 0.02
"""The fixed part of a subproblem's time in the first round. More time settles tighter choices, but tries fewer."""
SECONDS_PER_LAYER = 2e-4
"""The time that a subproblem gains in the first round for each layer of an average choice."""
TIME_GROWTH = 3
"""The factor on a subproblem's time from one round to the next."""
PATIENCE = 4
"""How many undecided choices in a row, at the smallest step, end a round. More try other choices before more time."""
FINEST_STEP = 1 / 32
"""The smallest step in score, as a share of the round's first gap. Below it, any better choice is tried."""
BOUND_CUTS_PER_TURN = 20
"""The most cuts made for the bound between two tries at a better incumbent. More favour the bound."""
SUBPROBLEMS_PER_FIX = 4
"""Finding one fix for a plan with no schedule takes about as long as this many first-round subproblems."""
MAX_PROOF_LAYERS = 60
"""The largest subproblem that goes to the exact scheduler. On larger ones it mostly uses up its time for nothing."""
PROOF_SECONDS = 1.5
"""The time that the exact scheduler gets on top of the next round's time for a subproblem."""


class ScheduledChoice(NamedTuple):
    """A choice of variants with its score, a valid schedule, and the name of the scheduler that found it."""

    choice: Ints
    score: float
    tasks: list[TaskSchedule]
    found_by: str | None


class BendersSearch:
    """Alternates between the master problem and the subproblem, and holds the incumbent and the upper bound."""

    def __init__(self, master: MasterProblem, subproblem: Subproblem) -> None:
        self.master = master
        self.subproblem = subproblem
        self.budget = master.budget
        self.incumbent: ScheduledChoice | None = None
        self.bound = math.inf
        knapsack = master.compiled.knapsack
        all_layers = sum(len(variant.layers) for variant in master.variants)
        layers_per_choice = all_layers * len(master.plan.tasks) / len(master.variants)
        self.first_round_seconds = BASE_SECONDS + SECONDS_PER_LAYER * layers_per_choice
        """The time for one subproblem in the first round."""
        self._subproblem_seconds = self.first_round_seconds
        self._granularity = granularity_of(knapsack.value)
        self._reserved_seconds = 0.0
        self._cuts_at_last_bound = -1  # the bound cannot fall until there are more proven cuts than this
        self._undecided_in_a_row = 0
        self._unprovable_layers = MAX_PROOF_LAYERS + 1  # no proof is tried on this many layers or more

    @property
    def _min_improvement(self) -> float:
        """By how much a choice must beat the incumbent to count as better."""
        score = self.incumbent.score if self.incumbent else 0.0
        return max(min_improvement(self._granularity, score), self.master.score_resolution)

    @property
    def proven(self) -> bool:
        """Whether every choice that beats the incumbent (or any choice, without one) is proven impossible."""
        return self.bound <= (self.incumbent.score + self._min_improvement if self.incumbent else -math.inf)

    @property
    def finished(self) -> bool:
        """Whether the search has its proof, is out of time or is cancelled."""
        return self.proven or self.budget.interrupted

    def run(self, seconds_for_fixes: float = 0.0) -> None:
        """Search until finished, or for one round if the budget counts iterations. A later call resumes.

        While no choice has a schedule, it leaves the last `seconds_for_fixes`, if they are enough to find a fix.
        """
        if not self.incumbent and seconds_for_fixes >= SUBPROBLEMS_PER_FIX * self.first_round_seconds:
            self._set_reserve(seconds_for_fixes)
        while True:
            self.master.heuristic_cuts.clear()
            self._round()
            if self.finished or self.budget.iterations:
                break
            self._subproblem_seconds *= TIME_GROWTH
            self._unprovable_layers = min(2 * self._unprovable_layers, MAX_PROOF_LAYERS + 1)
        self._set_reserve(0.0)

    def try_choice(self, choice: Ints, seconds: float) -> ScheduledChoice | None:
        """Look for the choice's schedule with the heuristic. If a quick proof shows that it has none, add a cut."""
        if self.master.check_load(choice) > FULL_LOAD:
            return None
        outcome = self.subproblem.decide(choice.tolist(), HEURISTIC, seconds)
        if outcome.infeasible:
            self._cut_from_certificate(choice)
        return self.offer(choice, outcome)

    def offer(self, choice: Ints, outcome: SubproblemOutcome) -> ScheduledChoice | None:
        """Return the choice with the outcome's schedule, if any. It becomes the incumbent if it scores highest."""
        if outcome.solution is None:
            return None
        found = ScheduledChoice(choice, self.master.score(choice), outcome.solution, outcome.found_by)
        if self.incumbent is None or found.score > self.incumbent.score:
            self.incumbent = found
            self._undecided_in_a_row = 0
            self.budget.record_objective(found.score)
            self._set_reserve(0.0)
        return found

    def _set_reserve(self, seconds: float) -> None:
        """Keep this much of the budget back, in place of what this search kept back before."""
        self.budget.reserve(seconds - self._reserved_seconds)
        self._reserved_seconds = seconds

    def _round(self) -> None:
        """Raise the incumbent and lower the bound by turns, as far as the present time per subproblem allows."""
        step = math.inf  # how much more than the incumbent the next choice must score
        finest_step = 0.0
        self._tighten_bound(max_cuts=0)
        while not self.proven and self._undecided_in_a_row < PATIENCE:
            score = self.incumbent.score if self.incumbent else -math.inf
            if self.incumbent:
                finest_step = finest_step or FINEST_STEP * (self.bound - score)
                step = min(step, self.bound - score - self._min_improvement / 2)
            at_smallest_step = not self.incumbent or step <= max(finest_step, self._min_improvement)
            choice, bound = self.master.lightest(score + (self._min_improvement if at_smallest_step else step))
            if at_smallest_step and bound == -math.inf and not self.master.heuristic_cuts:
                # The master found no such choice, and proved it from the proven cuts alone. If scores are multiples of
                # a granularity, none lies between the incumbent's and the one that was asked for.
                is_exact = self._min_improvement < self._granularity
                self._record_bound(score if is_exact else score + self._min_improvement)
            found = None if choice is None else self.try_choice(choice, self._subproblem_seconds)
            if at_smallest_step and choice is not None and not found:
                found = self._cut_from_failure(choice)
            if self.incumbent or choice is None:
                self._tighten_bound(BOUND_CUTS_PER_TURN)
            if self.budget.interrupted or (at_smallest_step and choice is None):
                break
            if not at_smallest_step:
                step /= 2
            elif found:
                step = 2 * (found.score - score)
        self._undecided_in_a_row = 0

    def _cut_from_failure(self, choice: Ints) -> ScheduledChoice | None:
        """Cut off a choice on which the heuristic gave up, with a proof if the exact scheduler finds one.

        Now and then the exact scheduler finds a schedule instead, which is returned.
        """
        variants = choice.tolist()
        if self.budget.interrupted or not self.master.allows(choice):  # a quick proof may have cut it off already
            return None
        conflict = self.subproblem.minimal_conflict(
            variants, lambda rest: not self.subproblem.decide(rest, HEURISTIC, self._subproblem_seconds / 2).solution
        )
        outcome = self._decide_exactly(conflict)
        if outcome.solution and conflict != variants:
            conflict = variants
            outcome = self._decide_exactly(variants)
        if not outcome.solution:
            self.master.add_no_good_cut(conflict, proven=outcome.infeasible)
            if not outcome.infeasible:
                self._undecided_in_a_row += 1
        return self.offer(choice, outcome)

    def _tighten_bound(self, max_cuts: int) -> None:
        """Take the bound from the master's best choice, and repeat while a quick proof cuts that choice off."""
        for cuts_left in range(max_cuts, -1, -1):
            if self._cuts_at_last_bound == len(self.master.proven_cuts):
                return
            choice, bound = self.master.highest_scoring()
            self._record_bound(bound)
            if choice is None or self.finished or not cuts_left:
                return
            if not self._cut_by_quick_proof(choice):
                self._cuts_at_last_bound = len(self.master.proven_cuts)

    def _record_bound(self, bound: float) -> None:
        self.bound = min(self.bound, bound)
        if math.isfinite(self.bound):
            self.budget.record_bound(self.bound)

    def _cut_by_quick_proof(self, choice: Ints) -> bool:
        """Add a cut if the device loads or the presolve rule the choice out, and return whether they do."""
        if self.master.check_load(choice) > FULL_LOAD:
            return True
        infeasible = self.subproblem.decide(choice.tolist(), PRESOLVE_ONLY).infeasible
        if infeasible:
            self._cut_from_certificate(choice)
        return infeasible

    def _cut_from_certificate(self, choice: Ints) -> None:
        """Add a proven no-good cut on the fewest of the choice's variants that the presolve still rules out."""
        conflict = self.subproblem.minimal_conflict(
            choice.tolist(), lambda rest: self.subproblem.decide(rest, PRESOLVE_ONLY).infeasible
        )
        self.master.add_no_good_cut(conflict, proven=True)

    def _decide_exactly(self, variants: list[int]) -> SubproblemOutcome:
        """Run the exact scheduler, unless there are too many layers. If it gives up, allow only half as many."""
        layers = self.master.count_layers(variants)
        if self.budget.iterations or layers >= self._unprovable_layers:
            return Outcome()
        outcome = self.subproblem.decide(variants, EXACT, PROOF_SECONDS + TIME_GROWTH * self._subproblem_seconds)
        if outcome.solution is None and not outcome.infeasible:
            self._unprovable_layers = layers // 2 + 1
        return outcome
