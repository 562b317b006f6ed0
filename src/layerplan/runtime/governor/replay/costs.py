"""What a sequence of levels costs, and the cheapest that hindsight could have chosen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.governor.ladder import Ladder

Series = NDArray[np.float64]
Levels = NDArray[np.int64]


@dataclass(frozen=True)
class Outcome:
    cost: float
    """Per second: the score lost against the best level, and the costs of overload and of switches."""
    switches: int
    overload_seconds: float
    mean_score: float


def outcome(ladder: Ladder, durations: Series, levels: Levels, overdrawn: NDArray[np.bool_]) -> Outcome:
    seconds, switches = float(durations.sum()), int(np.count_nonzero(np.diff(levels)))
    overload = float(durations[overdrawn].sum())
    lost = float(durations @ (max(ladder.scores) - np.array(ladder.scores))[levels])
    cost = (lost + ladder.overload_cost * overload + ladder.switch_cost * switches) / seconds
    return Outcome(cost, switches, overload, max(ladder.scores) - lost / seconds)


def hindsight(ladder: Ladder, durations: Series, overdrawn: Iterable[NDArray[np.bool_]]) -> Levels:
    """The cheapest levels, from level 0, given for each sample which levels would be overdrawn."""
    losses = max(ladder.scores) - np.array(ladder.scores)
    totals = np.full(len(losses), np.inf)
    totals[0] = 0.0
    leaders = np.zeros(len(durations), np.int64)
    # One bit for each sample and level: whether the best way to be there next is to switch from the leader.
    switched = np.zeros((len(durations), (len(losses) + 7) // 8), np.uint8)
    for sample, (seconds, over) in enumerate(zip(durations, overdrawn, strict=True)):
        totals += seconds * (losses + ladder.overload_cost * over)
        leaders[sample] = leader = totals.argmin()
        by_switch = totals[leader] + ladder.switch_cost
        switched[sample] = np.packbits(totals > by_switch, bitorder="little")
        np.minimum(totals, by_switch, out=totals)
    levels, level = np.zeros(len(durations), np.int64), int(leaders[-1])
    for sample in reversed(range(len(durations))):
        if switched[sample, level >> 3] >> (level & 7) & 1:
            level = int(leaders[sample])
        levels[sample] = level
    return levels
