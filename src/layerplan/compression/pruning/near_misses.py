"""A short tuning understates a model. So the time left goes to a few long ones, where they may gain most."""

import math

from layerplan.compression.pruning.records import Step
from layerplan.compression.pruning.shrinking import LONG_RATE, finished, narrower
from layerplan.compression.pruning.workshop import FASTER, Workshop

REACH = 2.5
"""A long tuning may bring back a model that is under the floor by this many times the allowed drop."""
LONGER = 3
"""A long tuning may take this many times the epochs."""


def in_reach(shop: Workshop, step: Step) -> bool:
    """Each long tuning that a model has had leaves less to hope of another."""
    return shop.bar.shortfall(step) <= REACH / math.pow(step.tunings, 2.5)


def contenders(shop: Workshop) -> list[Step]:
    """Models that only the floor keeps from being the best, fastest first. Each is its network's latest tuning."""
    bar, best = shop.bar, shop.bar.best(shop.steps)
    found = [
        step
        for step in {str(step.edits): step for step in shop.steps[1:]}.values()
        if not bar.accurate(step) and len(bar.misses(step)) == 1
        if bar.misses(best) or step.latency_ms < FASTER * best.latency_ms
    ]
    return sorted(found, key=lambda step: step.latency_ms)


def near_misses(shop: Workshop) -> list[Step]:
    return [step for step in contenders(shop) if in_reach(shop, step)]


def tune_again(shop: Workshop, step: Step, seconds: float) -> None:
    draft = shop.draft(step)
    draft.parent = shop.steps[step.parent or 0]
    shop.tune(draft.model, f"tuning {step.name} again", LONGER * shop.settings.epochs, seconds, LONG_RATE)
    shop.keep(draft, step.stage, step.tunings + 1)


def use_the_time_left(shop: Workshop) -> None:
    """With no time limit, that is one long tuning."""
    while shop.left > min(shop.slice / 2, 2 * shop.overhead):
        seconds, best = shop.left / 2 if shop.left > 7 * shop.slice else shop.left, shop.bar.best(shop.steps)
        if near := near_misses(shop):
            tune_again(shop, near[0], seconds)
        elif not (shop.settings.minutes and _half_a_rung_more(shop, best, seconds)):
            nearest = sorted(contenders(shop), key=lambda step: -step.accuracy)[:1]
            latest = next(step for step in reversed(shop.steps) if step.edits == best.edits)
            if not (untried := [step for step in (*nearest, latest) if step.number and step.tunings == 1]):
                return
            tune_again(shop, untried[0], seconds)
        if not shop.settings.minutes:
            return


def _half_a_rung_more(shop: Workshop, best: Step, seconds: float) -> Step | None:
    """Once for each best model."""
    if shop.bar.misses(best) or any(step.parent == best.number and step.tunings > 1 for step in shop.steps):
        return None
    draft = narrower(shop, best, shop.settings.step**0.5 * best.latency_ms)
    return finished(shop, draft, "channels", seconds, tunings=2)
