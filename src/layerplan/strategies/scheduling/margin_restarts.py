"""Widen a margin by many short GRASP runs, each at a factor a little above the widest schedule so far.

A run only has to meet the deadlines and limits, so its tasks have no weights. It starts afresh, since a run from the
widest schedule stays near it. Each schedule that is found is stretched, which often gains more than was asked.

The margin is the largest factor on all times at which a schedule exists, and the *stated times* are those at factor 1.
The *bracket* holds what is known: `fits` is the factor of the widest schedule (or 0), and `impossible` the least that
is proven to have none. To *stretch* a schedule is to find the largest factor that its devices and order allow.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.formulations.scheduling.period_advice import near_miss
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.heuristics.scheduling.presets import AnnealingParameters, suited_to
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.result import LARGEST_MARGIN
from layerplan.strategies.scheduling.margin_bracket import PROOF_WIDTH, SMALLEST, MarginBracket, just_above

FIRST_STEP = 0.16
"""By how much the first run aims above the widest schedule, as a share of it. Each failure halves the step."""
LEAST_STEP = 0.005
"""The step below which halving stops. A larger value gains more by each success, and has fewer of them."""
LONG_STEP_MOVES = 8
"""The moves per layer of a run above the least step. Its aim may be far out of reach, so it gives up soon."""
LEAST_STEP_MOVES = 30
"""The moves per layer of the shortest run at the least step. Runs are multiples of this, by Luby's sequence."""
MOST_SHARE_OF_A_LONG_STEP = 0.1
"""The most of the time left that a run above the least step takes, once there is a schedule."""
MOST_SHARE = 0.5
"""The most of the time left that any other run takes."""
SHORTEST_RUN_SECONDS = 0.1
"""Neither share cuts a run to less than this."""
TEMPERATURE = 0.1
"""The runs' constant temperature, as a share of the mean job's shortest response."""
TRAJECTORIES = 2
"""The least number of trajectories in a run. Few and long ones meet tight deadlines sooner than many short ones."""
MOVES_PER_ITERATION = 16
"""With an iteration count, all runs together make this many moves for each iteration."""
MOVES_PER_ITERATION_IN_ONE_RUN = 2
"""With an iteration count, one run makes at most this many moves for each iteration."""
BOUND_PRECISION = 0.02
"""The relative width to which bisection narrows the least factor that has an infeasibility certificate."""
BOUND_SHARE = 0.05
"""The most of the time left that this bisection takes."""
SEEDS_PER_SEED = 1_000_003
"""Run n has the seed `budget.seed` × this + n, so that solves with neighbouring seeds share no runs."""


def luby(index: int) -> int:
    """Return a term of Luby's restart sequence 1, 1, 2, 1, 1, 2, 4, ..., counting from 1."""
    while index & (index + 1):
        index -= (1 << (index.bit_length() - 1)) - 1
    return (index + 1) // 2


class RestartSearch:
    """The runs that widen one bracket. The search can pause between two runs."""

    def __init__(self, bracket: MarginBracket) -> None:
        self.bracket = bracket
        self.budget = bracket.budget
        self.failures = 0
        """How many runs at the least step have failed since the last success.

        While there is no schedule at all, it counts the failed descents from factor 1 to the smallest.
        """
        self.moves = 0
        """How many moves all runs have made."""
        self._step = FIRST_STEP
        self._runs = 0
        self._most_moves = MOVES_PER_ITERATION * (self.budget.iterations or math.inf)
        self._first_factor = Fraction(1)
        """The next factor to try while there is no schedule at all."""
        self._uncertified = Fraction(0)
        """The largest factor that is known to have no infeasibility certificate."""
        self._has_bound = False
        advice = near_miss(bracket.compiled)
        self.notes = (advice,) if advice else ()
        """The notes that go with each schedule."""

    @property
    def finished(self) -> bool:
        """Whether the margin is known, or the time or the moves are spent."""
        to_compile = self.bracket.compiling_seconds if self._runs else 0.0  # the first run is at the stated times
        is_out_of_time = self.budget.interrupted or self.budget.remaining < to_compile
        return self.bracket.is_closed or is_out_of_time or self.moves >= self._most_moves

    @property
    def has_settled(self) -> bool:
        """Whether the search has had the time to come down to its least step, or knows the margin."""
        return self._step <= LEAST_STEP or self.bracket.is_closed

    def run(self, most_failures: float = math.inf, seconds: float = math.inf) -> None:
        """Search until it is finished, or until `failures` reaches `most_failures`, or for about `seconds`."""
        until = self.budget.elapsed + seconds
        while not self.finished and self.failures < most_failures and self.budget.elapsed < until:
            self.advance(until)

    def advance(self, until: float) -> None:
        """Make one run that ends by this elapsed time. Once there is a schedule, first narrow the bound."""
        if not self.bracket.fits:
            self._look_for_any_schedule(until)
        elif not self._has_bound:
            self._narrow_bound()
        else:
            self._widen(until)

    def _look_for_any_schedule(self, until: float) -> None:
        """Try the stated times, and then half of the last factor. After the smallest, begin again with longer runs."""
        factor = self._first_factor
        self._try(factor, LONG_STEP_MOVES * 2**self.failures, MOST_SHARE, until)
        self._first_factor = factor / 2
        if factor <= SMALLEST and not self.bracket.fits:
            self._first_factor = Fraction(1)
            self.failures += 1
            if self.budget.iterations:
                self._most_moves = 0

    def _widen(self, until: float) -> None:
        """Make one run above the widest schedule, and adapt the step."""
        bracket = self.bracket
        halfway = math.sqrt(bracket.impossible / bracket.fits) - 1
        step = max(PROOF_WIDTH, min(self._step, halfway))
        factor = min(just_above(bracket.fits, step), Fraction(LARGEST_MARGIN))
        if bracket.fits < 1 < min(factor, bracket.impossible):  # whether it fits at all matters most
            factor = Fraction(1)
        if self._step > LEAST_STEP:
            if not self._try(factor, LONG_STEP_MOVES, MOST_SHARE_OF_A_LONG_STEP, until):
                self._step = max(LEAST_STEP, min(self._step, step) / 2)
        elif not self._try(factor, LEAST_STEP_MOVES * luby(self.failures + 1), MOST_SHARE, until):
            self.failures += 1
            # At the first failure, see whether a certificate closes the bracket. The call records one if so.
            if self.failures == 1:
                self._is_certified(just_above(bracket.fits, PROOF_WIDTH))

    def _narrow_bound(self) -> None:
        """Find about the least factor that has a certificate. Runs below it then need not look for one."""
        bracket = self.bracket
        self._has_bound = True
        part = self.budget.part(BOUND_SHARE)
        low = max(bracket.fits, self._uncertified)
        while bracket.impossible > low * (1 + BOUND_PRECISION) and not part.interrupted:
            middle = just_above(low, min(1.0, math.sqrt(bracket.impossible / low) - 1))
            if not self._is_certified(middle):
                low = middle

    def _is_certified(self, factor: Fraction, compiled: CompiledWorkload | None = None) -> bool:
        """Return whether this factor is proven to have no schedule, and look for a certificate if that is open."""
        if self._uncertified < factor < self.bracket.impossible:
            compiled = compiled or self.bracket.at(factor)
            if certificate := infeasibility_certificate(compiled):
                self.bracket.record(compiled, Outcome(infeasible=True, reason=certificate))
            else:
                self._uncertified = factor
        return factor >= self.bracket.impossible

    def _try(self, factor: Fraction, moves_per_layer: int, share: float, until: float) -> bool:
        """Make one run at this factor, and return whether it found a schedule."""
        compiled = self.bracket.at(factor)
        if self._is_certified(factor, compiled):
            return False
        budget = self.budget
        self._runs += 1
        moves = moves_per_layer * compiled.arrays.num_layers
        seconds = min(max(share * budget.remaining, SHORTEST_RUN_SECONDS), until - budget.elapsed)
        if budget.iterations:
            moves = min(moves, MOVES_PER_ITERATION_IN_ONE_RUN * budget.iterations)
        part = budget.sub_budget(seconds, moves, first_is_enough=True, seed=budget.seed * SEEDS_PER_SEED + self._runs)
        search = GraspSearch(_without_weights(compiled), part, _parameters(compiled, budget))
        placement = search.run()
        self.moves += max(1, search.moves)
        if not self.bracket.fits:  # the search for any schedule has its own end
            self._most_moves += max(1, search.moves)
        if placement is None:
            return False
        self.failures = 0
        self.bracket.record(compiled, Outcome(placement, "grasp", notes=self.notes))
        return True


def _without_weights(compiled: CompiledWorkload) -> CompiledWorkload:
    arrays = compiled.arrays
    return replace(compiled, arrays=arrays._replace(weight=np.zeros_like(arrays.weight)))


def _parameters(compiled: CompiledWorkload, budget: Budget) -> AnnealingParameters:
    """One epoch at a constant temperature. With an iteration count, the answer must not depend on the workers."""
    return suited_to(compiled.arrays)._replace(
        initial_temperature=TEMPERATURE,
        final_temperature=TEMPERATURE,
        replacements=0,
        first_epoch=math.inf,
        trajectories=budget.parallel_runs(TRAJECTORIES),
    )
