"""The closed loop of a replay: each policy sees the trace with its own level's load added."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.governor.decision import Decision
from layerplan.runtime.governor.governor import Governor
from layerplan.runtime.governor.ladder import Ladder
from layerplan.runtime.governor.replay.costs import Levels, Outcome, Series, hindsight, outcome
from layerplan.runtime.governor.replay.rules import Policy, usual_rules
from layerplan.runtime.governor.replay.trace import Trace

ROUNDING = 1e-9
"""Shares that add up to exactly 1 on paper are no overload."""
CHUNK = 1024


@dataclass(frozen=True)
class Course:
    """What one policy did."""

    levels: Levels
    """In force during each sample."""
    headroom: Series
    """By sample and resource, with the level's load."""
    outcome: Outcome
    regret: float
    """Cost per second above that of hindsight."""


@dataclass(frozen=True)
class Replay:
    ladder: Ladder
    trace: Trace
    seconds: float
    courses: dict[str, Course]
    """Of governor, thresholds, back-off, window and hindsight."""
    swing_index: Series
    switches: list[Decision]
    """The governor's."""

    def to_json(self) -> str:
        policies = {name: {"regret": x.regret, **dataclasses.asdict(x.outcome)} for name, x in self.courses.items()}
        switches = [dataclasses.asdict(switch) | {"cause": switch.cause.name.lower()} for switch in self.switches]
        document = {"version": 1, "kind": "replay", "samples": len(self.trace.seconds), "seconds": self.seconds}
        parts = {"policies": policies, "switches": switches, "recorded": self.trace.recorded, "notes": self.trace.notes}
        return json.dumps(document | dataclasses.asdict(self.ladder) | parts)


def replay(ladder: Ladder, trace: Trace) -> Replay:
    durations = np.diff(trace.seconds, append=2 * trace.seconds[-1] - trace.seconds[-2])
    board = Board(ladder, trace)
    governor = Governor(ladder.footprints, ladder.scores, ladder.overload_cost, ladder.switch_cost)
    swing_index, switches = np.zeros(len(durations)), []

    def note(sample: int, switched: bool) -> None:
        swing_index[sample] = governor.swing_index
        if switched:
            switches.append(governor.explain())

    chosen = {"governor": _play(governor, ladder, trace, note)}
    chosen |= {name: _play(rule, ladder, trace) for name, rule in usual_rules(ladder.footprints).items()}
    chosen["hindsight"] = hindsight(ladder, durations, board.overdrawn_levels())
    headrooms = {name: board.headroom(levels) for name, levels in chosen.items()}
    outcomes = {name: outcome(ladder, durations, chosen[name], headrooms[name].min(axis=1) < 0) for name in chosen}
    least = outcomes["hindsight"].cost
    courses = {name: Course(chosen[name], headrooms[name], x, max(0.0, x.cost - least)) for name, x in outcomes.items()}
    return Replay(ladder, trace, float(durations.sum()), courses, swing_index, switches)


def _play(policy: Policy, ladder: Ladder, trace: Trace, note: Callable[[int, bool], None] | None = None) -> Levels:
    """A choice takes effect from the next sample, so none is asked for at the last."""
    levels, level = np.zeros(len(trace.seconds), np.int64), 0
    rows = np.column_stack([trace.seconds, 1 + ROUNDING - trace.others, trace.slowdown])[:-1]
    for start in range(0, len(rows), CHUNK):
        for sample, (seconds, compute, memory, power, slowdown) in enumerate(
            rows[start : start + CHUNK].tolist(), start
        ):
            ours, before = ladder.footprints[level], level
            level = policy.observe(seconds, compute - slowdown * ours[0], memory - ours[1], power - ours[2])
            levels[sample + 1] = level
            if note:
                note(sample, level != before)
    return levels


class Board:
    """The truth that courses are priced on. Where a reading is missing, the load is taken to have stayed."""

    def __init__(self, ladder: Ladder, trace: Trace) -> None:
        self._footprints = np.array(ladder.footprints)
        self._room = 1 + ROUNDING - np.column_stack([_held(column) for column in trace.others.T])
        self._factors = np.ones_like(self._room)
        self._factors[:, 0] = _held(trace.slowdown)

    def headroom(self, levels: Levels) -> Series:
        headroom: Series = self._room - self._factors * self._footprints[levels]
        return headroom

    def overdrawn_levels(self) -> Iterator[NDArray[np.bool_]]:
        for start in range(0, len(self._room), CHUNK):
            room, factors = self._room[start : start + CHUNK, None], self._factors[start : start + CHUNK, None]
            yield from np.any(factors * self._footprints > room, axis=2)


def _held(values: Series) -> Series:
    known = np.flatnonzero(~np.isnan(values))
    return values[known[np.maximum(0, np.searchsorted(known, np.arange(len(values)), side="right") - 1)]]
