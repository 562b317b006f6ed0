"""Iterative global pruning: cut by one ratio or threshold over the whole network, fine-tune, and score again.

Each round records its model as a step. `context.steps[0]` is the unpruned model, and does not count as a round.
"""

from layerplan.compression.pruning.context import MEASURABLY_FASTER, SearchContext
from layerplan.compression.pruning.moves import CHANNELS_RATE

RATIO = 0.25
"""The fraction of the remaining channels that a step removes by default.

A larger value gives wider gaps between variants.
"""


def prune_iteratively(context: SearchContext) -> None:
    """Cut channels and fine-tune, once for each of the steps asked for, sharing the time left evenly among them."""
    settings = context.settings
    ratio = None if settings.threshold is not None else settings.ratio or RATIO
    while len(context.steps) <= settings.steps and context.seconds_left > 0:
        to_come = settings.steps + 1 - len(context.steps)  # including this one
        candidate = context.candidate_from(context.steps[-1])
        # A cut that buys no time is followed by another.
        while candidate.latency_ms > MEASURABLY_FASTER * candidate.parent.latency_ms:
            if context.seconds_left <= 0 or not context.narrow(candidate, ratio, settings.threshold):
                return
        # `overhead` is how long scoring and saving a step takes. `seconds_left` already allows for that once.
        recording = 2 * context.overhead if to_come > 1 else 0.0
        # Fine-tuning gets this step's share of the time less the recording, but at least half of the share.
        seconds = max(context.seconds_left / to_come - recording, context.seconds_left / to_come / 2)
        context.tune(candidate.model, f"tuning step {len(context.steps)}", settings.epochs, seconds, CHANNELS_RATE)
        context.keep(candidate, "channels")
