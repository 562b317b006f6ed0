"""What a sequence of levels costs, and the cheapest that hindsight could have chosen.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.governor.ladder import GovernorLadder

Series = NDArray[np.float64]
Levels = NDArray[np.int64]


@dataclass(frozen=True)
class PolicyOutcome:
    """What a sequence of levels cost over a whole trace."""

    cost: float
    """The cost per second: the score lost against the best level, and the costs of overload and of switches."""
    switches: int
    overload_seconds: float
    """The time for which some resource was overdrawn."""
    mean_score: float
    """The score of the level in force, averaged over time."""


def outcome(ladder: GovernorLadder, durations: Series, levels: Levels, overdrawn: NDArray[np.bool_]) -> PolicyOutcome:
    """Add up the costs, given each sample's duration, its level, and whether it was overdrawn."""
    seconds = float(durations.sum())
    switches = int(np.count_nonzero(np.diff(levels)))
    overload = float(durations[overdrawn].sum())
    lost = float(durations @ (max(ladder.scores) - np.array(ladder.scores))[levels])
    cost = (lost + ladder.overload_cost * overload + ladder.switch_cost * switches) / seconds
    return PolicyOutcome(cost, switches, overload, max(ladder.scores) - lost / seconds)


def hindsight(ladder: GovernorLadder, durations: Series, overdrawn: Iterable[NDArray[np.bool_]]) -> Levels:
    """Find the cheapest levels from level 0, given for each sample which levels would be overdrawn.

    This is the Viterbi algorithm. All switches cost the same, so the best way to a level is either to stay there or to
    switch from the level that is cheapest so far.
    """
    losses = max(ladder.scores) - np.array(ladder.scores)
    totals = np.full(len(losses), np.inf)  # by level: the least cost so far of a sequence that ends there
    totals[0] = 0.0
    cheapest_levels = np.zeros(len(durations), np.int64)
    # Bit `level % 8` of switched[sample, level // 8] says whether the best way to be at `level` after that sample is
    # to switch from cheapest_levels[sample].
    switched = np.zeros((len(durations), (len(losses) + 7) // 8), np.uint8)
    for sample, (seconds, over) in enumerate(zip(durations, overdrawn, strict=True)):
        totals += seconds * (losses + ladder.overload_cost * over)
        cheapest = totals.argmin()
        cheapest_levels[sample] = cheapest
        by_switch = totals[cheapest] + ladder.switch_cost
        switched[sample] = np.packbits(totals > by_switch, bitorder="little")
        np.minimum(totals, by_switch, out=totals)
    levels = np.zeros(len(durations), np.int64)
    level = int(cheapest_levels[-1])
    for sample in reversed(range(len(durations))):
        byte, bit = divmod(level, 8)
        if (switched[sample, byte] >> bit) & 1:
            level = int(cheapest_levels[sample])
        levels[sample] = level
    return levels
