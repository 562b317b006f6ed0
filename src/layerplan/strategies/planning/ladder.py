"""The trade-off from the lightest choice to the best, with a schedule at each level."""

import math
import operator

from layerplan.instances.planning.footprint import footprint
from layerplan.instances.planning.result import Level
from layerplan.strategies.planning.benders import Climb, Scheduled

TRIES_PER_LEVEL = 4
CHECKING_SECONDS_PER_LAYER = 15e-6
"""Of each schedule in the answer, which the time limit includes."""


def lower_levels(climb: Climb, count: int) -> list[Scheduled]:
    """The lightest choice with a schedule, then the lightest for each of evenly spaced scores up to the best's."""
    found: list[Scheduled] = []
    for number in range(count - 1):
        assert climb.best
        least_score = (
            found[0].score + (climb.best.score - found[0].score) * number / (count - 1) if found else -math.inf
        )
        if found and found[-1].score >= least_score:
            continue
        for _ in range(TRIES_PER_LEVEL):
            if climb.budget.interrupted or (choice := climb.candidates.lightest(least_score).choice) is None:
                return found
            seconds = climb.first_effort + min(climb.budget.remaining / (count - number), 10 * climb.first_effort)
            if scheduled := climb.attempt(choice, seconds):
                found.append(scheduled)
                layers = sum(len(climb.candidates.variants[variant].layers) for variant in choice)
                climb.budget.reserve(CHECKING_SECONDS_PER_LAYER * layers)
                break
            climb.candidates.rule_out(choice.tolist(), proven=False)
    return found


def as_ladder(climb: Climb, found: list[Scheduled]) -> list[Level]:
    """Lightest first. A level that would not relieve the board is left out, since nothing is gained by going there."""
    candidates, levels = climb.candidates, list[Level]()
    for scheduled in sorted(found, key=lambda scheduled: -scheduled.score):
        variants = [candidates.variants[variant] for variant in scheduled.choice]
        level = Level(
            choice=candidates.named(scheduled.choice),
            tasks=scheduled.tasks,
            score=float(f"{scheduled.score:.13g}"),
            footprint=footprint(candidates.plan, variants, scheduled.tasks),
        )
        if not levels or _is_a_step_down(level, levels[-1]):
            levels.append(level)
    return levels[::-1]


def _is_a_step_down(level: Level, above: Level) -> bool:
    relieves = level.footprint[0] <= above.footprint[0] and any(map(operator.lt, level.footprint, above.footprint))
    return level.score < above.score and relieves
