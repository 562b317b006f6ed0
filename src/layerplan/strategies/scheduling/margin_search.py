"""The search for a margin: restarts of GRASP, and rounds of the beam search if all jobs share one period.

The two take turns, and the one that found the widest schedule gets most of the effort. The margin is the largest
factor on all times at which a schedule exists, and `bracket.fits` is the factor of the widest schedule so far.
"""

from layerplan.strategies.scheduling.beam_passes import can_use_beam
from layerplan.strategies.scheduling.margin_beam import BeamRounds
from layerplan.strategies.scheduling.margin_bracket import MarginBracket
from layerplan.strategies.scheduling.margin_restarts import RestartSearch

LEADER_SHARE = 0.8
"""The share of the effort for the search that found the widest schedule."""
ROUNDS_TO_SETTLE = 4
"""After this many rounds the beam search is usually within a few percent of the most that it will find."""


class MarginSearch(RestartSearch):
    """The restarts that widen one bracket, with rounds of the beam search between them."""

    def __init__(self, bracket: MarginBracket) -> None:
        super().__init__(bracket)
        self._beam = BeamRounds(bracket, self.notes) if can_use_beam(bracket.compiled) else None
        self._beam_leads = True
        self._beam_credit = 0.0
        """The effort that the beam search is owed. It has the turn unless this is negative."""

    @property
    def has_settled(self) -> bool:
        """Whether either search has had the time to come near its best."""
        beam_has_settled = self._beam and self._beam.rounds >= ROUNDS_TO_SETTLE and self._beam_leads
        return super().has_settled or bool(beam_has_settled and self.bracket.fits)

    def advance(self, until: float) -> None:
        """Make one step of the search whose turn it is."""
        fits_before = self.bracket.fits
        effort_before = self._effort()
        beam = self._beam if self._beam_credit >= 0 and self.bracket.has_time_to_stretch else None
        if beam:
            self.moves += beam.run_round()
        else:
            super().advance(until)
        if self.bracket.fits > fits_before:
            self._beam_leads = beam is not None
            self.failures = 0
        share = LEADER_SHARE if self._beam_leads else 1 - LEADER_SHARE
        # The beam search earns its share of all effort, and pays for the effort that was its own.
        self._beam_credit += (self._effort() - effort_before) * (share - 1 if beam else share)

    def _effort(self) -> float:
        """Return the time spent so far. With an iteration count it is the moves, so that the answer repeats."""
        return self.moves if self.budget.iterations else self.budget.elapsed
