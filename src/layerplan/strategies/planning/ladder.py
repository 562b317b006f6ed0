"""A plan's ladder: choices of variants from the lightest to the best, each with its schedule.

A choice is one variant for each task, and a level is one choice on the ladder. The governor steps down the ladder at
run time when the hardware is overloaded.
"""

import math
import operator

from layerplan.instances.planning.footprint import footprint
from layerplan.instances.planning.result import Level
from layerplan.strategies.planning.benders import BendersSearch, ScheduledChoice
from layerplan.strategies.planning.master import MasterProblem

TRIES_PER_LEVEL = 4
"""How many choices are tried for a level before it is skipped. More fill more levels, and take longer."""
MAX_EXTRA_TIME_FACTOR = 10
"""The most extra time for one try, as a multiple of the search's `first_round_seconds`.

A larger value schedules tighter levels.
"""
CHECKING_SECONDS_PER_LAYER = 15e-6
"""The time kept back for checking each layer of each schedule in the answer, which the time limit includes."""


def lower_levels(search: BendersSearch, count: int) -> list[ScheduledChoice]:
    """Find the levels below the incumbent, for a ladder of at most `count`.

    The first is the lightest choice with a schedule. The others are the lightest that reach evenly spaced scores.
    """
    found: list[ScheduledChoice] = []
    for number in range(count - 1):
        assert search.incumbent
        min_score = -math.inf
        if found:
            min_score = found[0].score + (search.incumbent.score - found[0].score) * number / (count - 1)
            if found[-1].score >= min_score:
                continue
        for _ in range(TRIES_PER_LEVEL):
            if search.budget.interrupted:
                return found
            choice = search.master.lightest(min_score).choice
            if choice is None:
                return found
            fair_share = search.budget.remaining / (count - number)
            extra_seconds = min(fair_share, MAX_EXTRA_TIME_FACTOR * search.first_round_seconds)
            scheduled = search.try_choice(choice, search.first_round_seconds + extra_seconds)
            if scheduled:
                found.append(scheduled)
                search.budget.reserve(CHECKING_SECONDS_PER_LAYER * search.master.count_layers(choice.tolist()))
                break
            search.master.add_no_good_cut(choice.tolist(), proven=False)
    return found


def as_ladder(master: MasterProblem, found: list[ScheduledChoice]) -> list[Level]:
    """Turn scheduled choices into levels, lightest first. Leave out any that is no step down from the one above."""
    levels: list[Level] = []
    for scheduled in sorted(found, key=lambda scheduled: -scheduled.score):
        variants = [master.variants[variant] for variant in scheduled.choice]
        level = Level(
            choice=master.named(scheduled.choice),
            tasks=scheduled.tasks,
            score=float(f"{scheduled.score:.13g}"),
            footprint=footprint(master.plan, variants, scheduled.tasks),
        )
        if not levels or _is_a_step_down(level, levels[-1]):
            levels.append(level)
    return levels[::-1]


def _is_a_step_down(level: Level, above: Level) -> bool:
    """Say whether the level scores less, needs no more compute, and needs less of compute, memory or power."""
    # A footprint is the level's share of the board's compute, memory and power, in that order.
    relieves = level.footprint[0] <= above.footprint[0] and any(map(operator.lt, level.footprint, above.footprint))
    return level.score < above.score and relieves
