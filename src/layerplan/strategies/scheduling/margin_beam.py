"""Widen a margin by passes of the beam search, each at a factor between the widest schedule and the bound."""

import math
from fractions import Fraction

import numpy as np

from layerplan.core.solver import Outcome
from layerplan.formulations.scheduling.certificates.loads import priced_load
from layerplan.heuristics.scheduling.beam.search import beam_pass, widest_beam
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import Placement
from layerplan.strategies.scheduling.margin_bracket import PROOF_WIDTH, MarginBracket, just_above

PASSES = 2
"""The least number of passes in a round. They run side by side."""
FIRST_WIDTH = 4
WIDTH_GROWTH = 1.25
"""Each round's beam is this many times as wide as the last one's, while there is the time."""
MOST_SHARE = 0.1
"""The beam stops growing once a round takes this share of the time left."""
FIRST_AIM = 0.85
"""A round aims at no less than this share of the bound, until one has found a schedule."""
PRICE_STEPS = 300
"""The most updates of the devices' prices."""
NODES_PER_MOVE = 20
"""With an iteration count, this many nodes count as one move of GRASP. They take about as long."""


class BeamRounds:
    """The rounds of the beam search that widen one bracket, whose workload `suits_beam`."""

    def __init__(self, bracket: MarginBracket) -> None:
        self.bracket = bracket
        self._rounds = 0
        self._width = float(FIRST_WIDTH)
        arrays = bracket.compiled.arrays
        everything = np.ones(len(arrays.device), bool)
        load = priced_load(arrays, arrays.duration / arrays.period[0], everything, PRICE_STEPS)
        self._prices = load.prices
        busiest = max(load.bound, float((arrays.shortest / arrays.deadline.clip(1)).max()))
        self._ceiling = 1 / busiest if busiest else math.inf
        """About the factor at which the board is full, or a job on its own is late."""

    def run_round(self) -> int:
        """Make some passes at one factor, give their orders to the bracket, and return the moves that this counts as."""
        bracket = self.bracket
        budget = bracket.budget
        began = budget.elapsed
        self._rounds += 1
        compiled = bracket.at(self._next_factor())
        width = min(int(self._width), widest_beam(compiled.arrays))
        found: list[Placement | None] = [None] * budget.parallel_runs(PASSES)

        def make_pass(number: int) -> None:
            rng = np.random.default_rng([budget.seed, self._rounds, number])
            found[number] = beam_pass(compiled.arrays, self._prices, width, rng, budget)

        with ThreadPool(budget.workers) as pool:
            pool.share(make_pass, range(len(found)), budget.workers)
        for placement in filter(None, found):
            bracket.record_order(compiled, Outcome(placement, "beam"))
        if budget.iterations or budget.elapsed - began < MOST_SHARE * budget.remaining:
            self._width = min(self._width * WIDTH_GROWTH, widest_beam(compiled.arrays))
        return 1 + width * compiled.arrays.num_layers // NODES_PER_MOVE

    def _next_factor(self) -> Fraction:
        """Draw a factor above the widest schedule. While there is none, each round aims lower."""
        bracket = self.bracket
        ceiling = min(self._ceiling, float(bracket.impossible))
        low = max(bracket.fits, Fraction(ceiling * FIRST_AIM**self._rounds))
        share = np.random.default_rng([bracket.budget.seed, self._rounds]).random()
        return just_above(low, max(PROOF_WIDTH, share * (ceiling / low - 1)))
