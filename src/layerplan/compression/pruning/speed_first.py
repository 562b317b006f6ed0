"""Speed first: remove blocks, then channels, and go back to a deeper model when the limits are not met.

Each part reads what to do next from the steps so far, which is how a search resumes.
"""

import functools

from layerplan.compression.pruning.near_misses import in_reach, near_misses, tune_again, use_the_time_left
from layerplan.compression.pruning.records import Step
from layerplan.compression.pruning.shrinking import NOTABLY_FASTER, finished, narrower, shallower
from layerplan.compression.pruning.workshop import Workshop

# The shares of the time by which these parts end.
LAYERS_END, CHANNELS_END = 0.5, 0.75


def prune_speed_first(shop: Workshop) -> None:
    shop.once("layers", _layers)
    shop.once("rescue", _rescue)
    shop.once("channels", _channels)
    shop.once("lighter", _lighter)
    shop.once("long tunings", use_the_time_left)


def _in_time(shop: Workshop, end: float) -> bool:
    """Keeps enough for the lighter rungs."""
    lighter = shop.settings.lighter * (3 * shop.overhead + shop.slice / 2) if shop.settings.minutes else 0
    return shop.clock.spent < end * shop.clock.seconds and shop.left > lighter


def _layers(shop: Workshop) -> None:
    while _in_time(shop, LAYERS_END):
        last = shop.steps[-1]
        # Where the clock cuts tunings short, a near miss is no reason to stop.
        if last.number and not shop.bar.accurate(last) and not (shop.settings.minutes and in_reach(shop, last)):
            return
        if not finished(shop, shallower(shop, last, cache=True), "layers", shop.slice):
            return


def _rescue(shop: Workshop) -> None:
    """One long tuning for the shallowest near miss, so that it may be cached after all."""
    for step in [step for step in shop.steps[1:] if in_reach(shop, step)][-1:]:
        if not shop.bar.accurate(step) and step.tunings == 1 and _in_time(shop, CHANNELS_END):
            tune_again(shop, step, min(4 * shop.slice, shop.left / 2))


def _channels(shop: Workshop) -> None:
    """The shallowest cached model first. Once a model meets the limits, going back must compete for the time."""
    cached = [step for step in shop.steps if step.stage == "layers" and shop.bar.accurate(step)]
    for back, origin in enumerate([*sorted(cached, key=lambda step: -step.blocks_removed), shop.steps[0]]):
        passed = [step for step in shop.steps if not shop.bar.misses(step)]
        settled = back > 1 or near_misses(shop) or any(step.stage == "channels" for step in passed)
        if passed and back and settled and not _narrowed_from(shop, origin):
            return
        shop.once(f"channels of {origin.name}", functools.partial(_descend, origin=origin, went_back=back > 0))


def _narrowed_from(shop: Workshop, origin: Step) -> list[Step]:
    return [step for step in shop.steps if step.stage == "channels" and step.blocks_removed == origin.blocks_removed]


def _descend(shop: Workshop, origin: Step, went_back: bool) -> None:
    """After going back, only a model that meets the limits and beats the best so far is of any use."""
    while True:
        last, best = [origin, *_narrowed_from(shop, origin)][-1], shop.bar.best(shop.steps)
        passing = not shop.bar.misses(best)
        if (last is not origin and not shop.bar.accurate(last)) or not _in_time(shop, CHANNELS_END if passing else 1):
            return
        to_beat = best.latency_ms if went_back and passing else float("inf")
        goal = min(shop.settings.step * last.latency_ms, NOTABLY_FASTER * to_beat)
        draft = narrower(shop, last, goal, within_limits=went_back)
        if draft.latency_ms > to_beat or not finished(shop, draft, "channels", shop.slice):
            return


def _lighter(shop: Workshop) -> None:
    """Go on below the floor, until the ladder has its lighter rungs."""
    while shop.left > 0:
        best, fastest = shop.bar.best(shop.steps), min(shop.steps, key=lambda step: step.latency_ms)
        below = {str(step.edits) for step in shop.steps if step.latency_ms < NOTABLY_FASTER * best.latency_ms}
        if len(below) >= shop.settings.lighter:
            return
        seconds = min(shop.slice / 2, shop.left / 3)
        if not (
            finished(shop, narrower(shop, fastest, shop.settings.step * fastest.latency_ms), "lighter", seconds)
            or finished(shop, shallower(shop, fastest, cache=False), "lighter", seconds)
        ):
            return
