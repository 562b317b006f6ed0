"""Widen a margin by rounds of the beam search, each at a factor between the widest schedule and the bound.

The margin is the largest factor on all times at which a schedule exists. The *bracket* holds what is known of it:
`fits` is the factor of the widest schedule so far, and `impossible`, the bound, is the least proven to have none.
"""

import math
from fractions import Fraction

import numpy as np

from layerplan.core.solver import Outcome
from layerplan.heuristics.scheduling.beam.search import widest_beam
from layerplan.instances.scheduling.result import LARGEST_MARGIN
from layerplan.strategies.scheduling.beam_passes import beam_round, load_of
from layerplan.strategies.scheduling.margin_bracket import PROOF_WIDTH, SMALLEST, MarginBracket, just_above

FIRST_WIDTH = 4
"""The nodes that the first round keeps at each depth of the search."""
WIDTH_GROWTH = 1.25
"""Each round's beam is this many times as wide as the last one's, while there is the time."""
MOST_SHARE = 0.1
"""The beam stops growing once a round takes this share of the time left."""
LEAST_AIM = 0.9
"""Round n aims at a factor of at least bound × LEAST_AIM**n, even if the widest schedule so far is far below that."""


class BeamRounds:
    """The rounds of the beam search that widen one bracket."""

    def __init__(self, bracket: MarginBracket, notes: tuple[str, ...]) -> None:
        """`notes` go with each schedule that is found."""
        self.bracket = bracket
        self.rounds = 0
        self._notes = notes
        self._width = float(FIRST_WIDTH)
        arrays = bracket.compiled.arrays
        load = load_of(arrays)
        self._prices = load.prices
        busiest = max(load.bound, float((arrays.shortest / arrays.deadline.clip(1)).max()))
        self._ceiling = 1 / busiest if busiest else math.inf
        """About the factor at which the board is full, or a job on its own is late."""

    def run_round(self) -> int:
        """Make one round, give the bracket its orders of layers, and return its work in moves of GRASP."""
        bracket = self.bracket
        budget = bracket.budget
        began = budget.elapsed
        self.rounds += 1
        compiled = bracket.at(self._next_factor())
        found = beam_round(compiled.arrays, self._prices, int(self._width), self.rounds, budget)
        for order in found.orders:
            bracket.record_order(compiled, Outcome(order, "grasp", notes=self._notes))
        if budget.elapsed - began < MOST_SHARE * budget.remaining:
            self._width = min(self._width * WIDTH_GROWTH, widest_beam(compiled.arrays))
        return found.moves

    def _next_factor(self) -> Fraction:
        """Draw a factor above the widest schedule, and below the bound."""
        bracket = self.bracket
        ceiling = min(self._ceiling, float(bracket.impossible))
        low = max(bracket.fits, SMALLEST, Fraction(ceiling * LEAST_AIM**self.rounds))
        share = np.random.default_rng([bracket.budget.seed, self.rounds]).random()
        return min(just_above(low, max(PROOF_WIDTH, share * (ceiling / low - 1))), Fraction(LARGEST_MARGIN))
