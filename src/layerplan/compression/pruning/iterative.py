"""Iterative global pruning: cut by one ratio or threshold over the whole network, fine-tune, and score again."""

from layerplan.compression.pruning.shrinking import CHANNELS_RATE
from layerplan.compression.pruning.workshop import FASTER, Workshop

RATIO = 0.25


def prune_iteratively(shop: Workshop) -> None:
    settings = shop.settings
    ratio = None if settings.threshold is not None else settings.ratio or RATIO
    while (to_come := settings.steps + 1 - len(shop.steps)) > 0 and shop.left > 0:
        draft = shop.draft(shop.steps[-1])
        while draft.latency_ms > FASTER * draft.parent.latency_ms:  # a cut that buys no time is followed by another
            if shop.left <= 0 or not shop.narrow(draft, ratio, settings.threshold):
                return
        seconds = max(shop.left / to_come - 2 * shop.overhead * (to_come > 1), shop.left / to_come / 2)
        shop.tune(draft.model, f"tuning step {len(shop.steps)}", settings.epochs, seconds, CHANNELS_RATE)
        shop.keep(draft, "channels")
