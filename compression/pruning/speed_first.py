"""Speed first: remove blocks, then channels, and go back to a deeper model when the limits are not met.

Each part reads what to do next from the steps so far, which is how a search resumes.
"""

import functools

from layerplan.compression.pruning.blocks import removable_blocks
from layerplan.compression.pruning.records import Removal, Stage, Step
from layerplan.compression.pruning.recovery import remove_best_block
from layerplan.compression.pruning.tracing import flops_of
from layerplan.compression.pruning.workshop import FASTER, Draft, Workshop, parameters_of

# Shares of the time: for one fine-tuning, and by which each part ends.
SLICE, LAYERS_END, CHANNELS_END = 0.06, 0.55, 0.75
LAYERS_RATE, CHANNELS_RATE = 0.5, 0.4
WORTH_CACHING = 0.85
REACH = 2.5
"""A long tuning may bring back a model that is under the floor by this many times the allowed drop."""
LONGER = 3
"""A second tuning may take this many times the epochs."""


class SpeedFirst:
    def __init__(self, shop: Workshop) -> None:
        self.shop, self.settings = shop, shop.settings
        self.slice = SLICE * shop.clock.seconds

    def run(self) -> None:
        self.shop.once("layers", self._layers)
        self.shop.once("channels", self._channels)
        self.shop.once("lighter", self._lighter)
        self.shop.once("long tunings", self._long_tunings)

    def _accurate(self, step: Step) -> bool:
        return step.accuracy >= self.shop.bar.floor

    def _in_time(self, end: float) -> bool:
        """Keeps enough for the lighter rungs."""
        shop = self.shop
        lighter = self.settings.lighter * (3 * shop.overhead + self.slice / 2) if self.settings.minutes else 0
        return shop.clock.spent < end * shop.clock.seconds and shop.left > lighter

    def _finished(self, draft: Draft | None, stage: Stage, seconds: float, tunings: int = 1) -> Step | None:
        """Only a model that is faster than its parent is worth tuning."""
        if draft is None or draft.latency_ms > FASTER * draft.parent.latency_ms:
            return None
        rate = LAYERS_RATE if isinstance(draft.edits[-1], Removal) else CHANNELS_RATE
        doing = f"tuning a model {self.shop.steps[0].latency_ms / draft.latency_ms:.1f} times as fast"
        self.shop.tune(draft.model, doing, self.settings.epochs, seconds, rate)
        return self.shop.keep(draft, stage, tunings)

    def _layers(self) -> None:
        while self._in_time(LAYERS_END):
            last = self.shop.steps[-1]
            if last.number and not self._accurate(last):
                return
            if not self._finished(self._shallower(last, cache=True), "layers", self.slice):
                return

    def _shallower(self, parent: Step, cache: bool) -> Draft | None:
        """Remove blocks until it is a rung faster. Exporting is slow, so FLOPs say when it is worth timing."""
        shop, subject, draft = self.shop, self.shop.subject, self.shop.draft(parent)
        if not (blocks := len(removable_blocks(draft.model, subject.example, subject.protect))):
            return None
        trial = self.slice / (blocks + 2)
        until = shop.clock.spent + self.slice * (0.5 if shop.journal.losses else 1.2) * (1 if cache else 0.2)
        goal, timed_flops = self.settings.step * parent.latency_ms, parent.flops
        while draft.latency_ms > goal and shop.left > 0 and remove_best_block(shop, draft, until, trial):
            flops = flops_of(draft.model, subject.example)
            hoped = draft.latency_ms * flops / max(1, timed_flops)
            passes = cache and draft.accuracy >= shop.bar.floor and hoped < WORTH_CACHING * draft.parent.latency_ms
            if hoped <= goal or passes:
                shop.time(draft)
                timed_flops = flops
            if passes and goal < draft.latency_ms < WORTH_CACHING * draft.parent.latency_ms:
                draft.parent = shop.keep(draft, "layers")
        if draft.latency_ms > goal and draft.edits != draft.parent.edits:
            shop.time(draft)
        return draft

    def _narrower(self, parent: Step, goal: float, within_limits: bool = False) -> Draft:
        """Cut channels until the latency is at the goal. Costs go by the square of the width, more or less."""
        shop, draft = self.shop, self.shop.draft(parent)
        while shop.left > 0:
            excess = draft.latency_ms / goal
            if within_limits:
                costs = draft.latency_ms, parameters_of(draft.model), flops_of(draft.model, shop.subject.example)
                excess = max([excess, *(1 + over for over in shop.bar.excesses(*costs).values())])
            if excess <= 1 or not shop.narrow(draft, ratio=max(0.1, 1 - excess**-0.7)):
                break
        return draft

    def _channels(self) -> None:
        """The shallowest cached model first. Once a model meets the limits, going back must compete for the time."""
        shop = self.shop
        cached = [step for step in shop.steps if step.stage == "layers" and self._accurate(step)]
        for back, origin in enumerate([*reversed(cached), shop.steps[0]]):
            passed = [step for step in shop.steps if not shop.bar.misses(step)]
            settled = back > 1 or self._within_reach() or any(step.stage == "channels" for step in passed)
            if passed and back and settled and not self._line(origin):
                return
            shop.once(f"channels of {origin.name}", functools.partial(self._descend, origin, back > 0))

    def _line(self, origin: Step) -> list[Step]:
        """The steps that narrowed `origin`."""
        steps = self.shop.steps
        return [step for step in steps if step.stage == "channels" and step.blocks_removed == origin.blocks_removed]

    def _descend(self, origin: Step, went_back: bool) -> None:
        shop = self.shop
        while True:
            last, best = [origin, *self._line(origin)][-1], shop.bar.best(shop.steps)
            passing = not shop.bar.misses(best)
            if (last is not origin and not self._accurate(last)) or not self._in_time(CHANNELS_END if passing else 1):
                return
            # After going back, only a model that meets the limits and beats the best so far is of any use.
            goal = self.settings.step * last.latency_ms
            if went_back and passing:
                goal = min(goal, WORTH_CACHING * best.latency_ms)
            draft = self._narrower(last, goal, within_limits=went_back)
            if (went_back and passing and draft.latency_ms > best.latency_ms) or not self._finished(
                draft, "channels", self.slice
            ):
                return

    def _lighter(self) -> None:
        """Go on below the floor, until the ladder has its lighter rungs."""
        shop = self.shop
        while shop.left > 0:
            best, fastest = shop.bar.best(shop.steps), min(shop.steps, key=lambda step: step.latency_ms)
            below = {step.number for step in shop.steps if step.latency_ms < WORTH_CACHING * best.latency_ms}
            if len(below) >= self.settings.lighter:
                return
            goal = self.settings.step * fastest.latency_ms
            seconds = min(self.slice / 2, shop.left / 3)
            narrower = self._finished(self._narrower(fastest, goal), "lighter", seconds)
            if not narrower and not self._finished(self._shallower(fastest, cache=False), "lighter", seconds):
                return

    def _near_misses(self) -> list[Step]:
        """Models that only the floor keeps from being the best, fastest first."""
        shop, best = self.shop, self.shop.bar.best(self.shop.steps)
        near = [
            step
            for step in {str(step.edits): step for step in shop.steps[1:]}.values()
            if step.tunings == 1 and not self._accurate(step) and len(shop.bar.misses(step)) == 1
            if shop.bar.misses(best) or step.latency_ms < FASTER * best.latency_ms
        ]
        return sorted(near, key=lambda step: step.latency_ms)

    def _within_reach(self) -> list[Step]:
        return [step for step in self._near_misses() if sum(self.shop.bar.misses(step).values()) <= REACH]

    def _long_tunings(self) -> None:
        """A short tuning understates a model, so the time left goes to a few long ones, where they may gain most."""
        shop = self.shop
        while shop.left > min(self.slice / 2, 2 * shop.overhead):
            seconds = shop.left / 2 if shop.left > 5 * self.slice else shop.left
            best, last = shop.bar.best(shop.steps), shop.steps[-1]
            near, winning = self._within_reach()[:1], last.tunings > 1 and last is best and not shop.bar.misses(best)
            if not near and winning and self.settings.minutes and self._one_rung_more(best, seconds):
                continue
            untried = [step for step in [best] if step.number and step.tunings == 1 and not self._tuned_again(step)]
            if not (choices := near or sorted(self._near_misses(), key=lambda step: -step.accuracy)[:1] or untried):
                return
            draft = shop.draft(step := choices[0])
            draft.parent = shop.steps[step.parent or 0]
            shop.tune(draft.model, f"tuning {step.name} again", LONGER * self.settings.epochs, seconds, LAYERS_RATE)
            shop.keep(draft, step.stage, tunings=2)
            if not self.settings.minutes:
                return

    def _tuned_again(self, step: Step) -> bool:
        return any(other.tunings > 1 and other.edits == step.edits for other in self.shop.steps)

    def _one_rung_more(self, best: Step, seconds: float) -> Step | None:
        goal = self.settings.step**0.5 * best.latency_ms
        return self._finished(self._narrower(best, goal), "channels", seconds, tunings=2)
