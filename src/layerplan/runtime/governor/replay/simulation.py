"""The closed loop of a replay: each policy sees the trace with its own level's load added.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task.

The trace holds the load of other programs, and the slowdown: a factor on our own compute. Resources are always in the
order compute, memory, power.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.governor.decision import Decision
from layerplan.runtime.governor.governor import Governor
from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.replay.costs import Levels, PolicyOutcome, Series, hindsight, outcome
from layerplan.runtime.governor.replay.rules import SwitchingPolicy, usual_rules
from layerplan.runtime.governor.replay.trace import LoadTrace

ROUNDING = 1e-9
"""A tolerance, so that fractions that add up to exactly 1 on paper are no overload."""
CHUNK = 1024
"""How many samples are converted at a time, which bounds the memory that a long trace needs."""


@dataclass(frozen=True)
class PolicyRun:
    """What one policy did over a trace."""

    levels: Levels
    """The level in force during each sample."""
    headroom: Series
    """The free fraction by sample and resource, with that level running."""
    outcome: PolicyOutcome
    regret: float
    """The cost per second above that of the best levels in hindsight."""


@dataclass(frozen=True)
class Replay:
    """The result of playing a trace through the governor and three simpler rules."""

    ladder: GovernorLadder
    trace: LoadTrace
    seconds: float
    """The length of the trace."""
    courses: dict[str, PolicyRun]
    """What each policy did, under the keys governor, thresholds, back-off, window and hindsight."""
    swing_index: Series
    """The governor's swing index at each sample."""
    switches: list[Decision]
    """The governor's decision at each of its switches."""

    def to_json(self) -> str:
        """The ladder, each policy's totals and the governor's switches as JSON, as `govern --json` prints them."""
        policies = {
            name: {"regret": run.regret, **dataclasses.asdict(run.outcome)} for name, run in self.courses.items()
        }
        switches = [dataclasses.asdict(switch) | {"cause": switch.cause.name.lower()} for switch in self.switches]
        document = {"version": 1, "kind": "replay", "samples": len(self.trace.seconds), "seconds": self.seconds}
        parts = {"policies": policies, "switches": switches, "recorded": self.trace.recorded, "notes": self.trace.notes}
        return json.dumps(document | dataclasses.asdict(self.ladder) | parts)


def replay(ladder: GovernorLadder, trace: LoadTrace) -> Replay:
    """Play a trace through the governor and the three rules, and compare each with the best levels in hindsight."""
    # The last sample lasts as long as the one before it.
    durations = np.diff(trace.seconds, append=2 * trace.seconds[-1] - trace.seconds[-2])
    load = TrueLoad(ladder, trace)
    governor = Governor(ladder.footprints, ladder.scores, ladder.overload_cost, ladder.switch_cost)
    swing_index = np.zeros(len(durations))
    switches = []

    def note(sample: int, switched: bool) -> None:
        swing_index[sample] = governor.swing_index
        if switched:
            switches.append(governor.explain())

    chosen = {"governor": _play(governor, ladder, trace, note)}
    chosen |= {name: _play(rule, ladder, trace) for name, rule in usual_rules(ladder.footprints).items()}
    chosen["hindsight"] = hindsight(ladder, durations, load.overdrawn_levels())
    headrooms = {name: load.headroom(levels) for name, levels in chosen.items()}
    outcomes = {name: outcome(ladder, durations, chosen[name], headrooms[name].min(axis=1) < 0) for name in chosen}
    least = outcomes["hindsight"].cost
    runs = {
        name: PolicyRun(chosen[name], headrooms[name], result, max(0.0, result.cost - least))
        for name, result in outcomes.items()
    }
    return Replay(ladder, trace, float(durations.sum()), runs, swing_index, switches)


def _play(
    policy: SwitchingPolicy, ladder: GovernorLadder, trace: LoadTrace, note: Callable[[int, bool], None] | None = None
) -> Levels:
    """Return a policy's level at each sample, and call `note` with each sample and whether it brought a switch.

    A choice takes effect from the next sample, so none is asked for at the last.
    """
    levels = np.zeros(len(trace.seconds), np.int64)
    level = 0
    # A row has the time, the fraction of each resource that other programs leave free, and the slowdown.
    rows = np.column_stack([trace.seconds, 1 + ROUNDING - trace.others, trace.slowdown])[:-1]
    for start in range(0, len(rows), CHUNK):
        for sample, (seconds, compute, memory, power, slowdown) in enumerate(
            rows[start : start + CHUNK].tolist(), start
        ):
            ours = ladder.footprints[level]
            before = level
            level = policy.observe(seconds, compute - slowdown * ours[0], memory - ours[1], power - ours[2])
            levels[sample + 1] = level
            if note:
                note(sample, level != before)
    return levels


class TrueLoad:
    """The load that every policy's costs are worked out from. A missing reading repeats the one before."""

    def __init__(self, ladder: GovernorLadder, trace: LoadTrace) -> None:
        self._footprints = np.array(ladder.footprints)
        self._available = 1 + ROUNDING - np.column_stack([_forward_filled(column) for column in trace.others.T])
        self._factors = np.ones_like(self._available)  # on our footprint. Both arrays are [sample, resource].
        self._factors[:, 0] = _forward_filled(trace.slowdown)

    def headroom(self, levels: Levels) -> Series:
        """The free fraction by sample and resource, if these levels run."""
        headroom: Series = self._available - self._factors * self._footprints[levels]
        return headroom

    def overdrawn_levels(self) -> Iterator[NDArray[np.bool_]]:
        """Yield for each sample which levels would overdraw some resource."""
        for start in range(0, len(self._available), CHUNK):
            available = self._available[start : start + CHUNK, None]
            factors = self._factors[start : start + CHUNK, None]
            # The comparison is [sample, level, resource].
            yield from np.any(factors * self._footprints > available, axis=2)


def _forward_filled(values: Series) -> Series:
    """Replace each NaN with the value before it, or at the start with the first value."""
    known = np.flatnonzero(~np.isnan(values))
    latest = np.searchsorted(known, np.arange(len(values)), side="right") - 1  # an index into `known`, or -1
    return values[known[np.maximum(0, latest)]]
