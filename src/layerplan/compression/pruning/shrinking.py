"""The two moves of the speed-first search: fewer blocks, or fewer channels, until the latency is at a goal."""

from layerplan.compression.pruning.blocks import removable_blocks
from layerplan.compression.pruning.records import Removal, Stage, Step
from layerplan.compression.pruning.recovery import remove_best_block
from layerplan.compression.pruning.tracing import flops_of
from layerplan.compression.pruning.workshop import FASTER, Draft, Workshop, parameters_of

LAYERS_RATE, CHANNELS_RATE, LONG_RATE = 0.3, 0.25, 0.5
NOTABLY_FASTER = 0.85
LEAST_CUT, LARGEST_CUT = 0.1, 0.3


def shallower(shop: Workshop, parent: Step, cache: bool) -> Draft | None:
    """A rung faster. With `cache`, models on the way that meet the floor are kept as steps."""
    subject, draft = shop.subject, shop.draft(parent)
    if not (blocks := len(removable_blocks(draft.model, subject.example, subject.protect))):
        return None
    trial = shop.slice / (blocks + 2)
    until = shop.clock.spent + shop.slice * (0.5 if shop.journal.losses else 1.2) * (1 if cache else 0.2)
    hurried = cache and shop.overhead > shop.slice / 2  # measuring every rung would eat the time
    goal, timed_flops = shop.settings.step ** (1 + hurried) * parent.latency_ms, parent.flops
    while draft.latency_ms > goal and shop.left > 0 and remove_best_block(shop, draft, until, trial):
        # Exporting is slow, so FLOPs say when it is worth timing.
        flops = flops_of(draft.model, subject.example)
        hoped = draft.latency_ms * flops / max(1, timed_flops)
        passes = cache and draft.accuracy >= shop.bar.floor and hoped < NOTABLY_FASTER * draft.parent.latency_ms
        if hoped <= goal or passes:
            shop.time(draft)
            timed_flops = flops
        if passes and goal < draft.latency_ms < NOTABLY_FASTER * draft.parent.latency_ms:
            draft.parent = shop.keep(draft, "layers")
    if draft.latency_ms > goal and draft.edits != draft.parent.edits:
        shop.time(draft)
    return draft


def narrower(shop: Workshop, parent: Step, goal_ms: float, within_limits: bool = False) -> Draft:
    """Latency falls a little slower than the square of the width, which gives the size of each cut."""
    draft = shop.draft(parent)
    while shop.left > 0:
        excess = draft.latency_ms / goal_ms
        if within_limits:
            costs = draft.latency_ms, parameters_of(draft.model), flops_of(draft.model, shop.subject.example)
            excess = max([excess, *(1 + over for over in shop.bar.excesses(*costs).values())])
        if excess <= 1 or not shop.narrow(draft, ratio=min(max(LEAST_CUT, 1 - excess**-0.7), LARGEST_CUT)):
            break
    return draft


def finished(shop: Workshop, draft: Draft | None, stage: Stage, seconds: float, tunings: int = 1) -> Step | None:
    """Tune it and keep it, if it is faster than its parent."""
    if draft is None or draft.latency_ms > FASTER * draft.parent.latency_ms:
        return None
    rate = LONG_RATE if tunings > 1 else LAYERS_RATE if isinstance(draft.edits[-1], Removal) else CHANNELS_RATE
    doing = f"tuning a model {shop.steps[0].latency_ms / draft.latency_ms:.1f} times as fast"
    shop.tune(draft.model, doing, shop.settings.epochs, seconds, rate)
    return shop.keep(draft, stage, tunings)
