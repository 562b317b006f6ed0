"""Removing the block that the network recovers from best."""

import copy
import math
import statistics

from layerplan.compression.pruning.blocks import removable_blocks, remove
from layerplan.compression.pruning.tracing import still_works
from layerplan.compression.pruning.workshop import Draft, Workshop

RATE = 0.2
TUNING_SHARE = 0.6
"""Of a trial's time. Copying and scoring take the rest."""
RESCORED = 3


def remove_best_block(shop: Workshop, draft: Draft, until: float, trial_seconds: float) -> bool:
    """False if no block can go. Past `until` on the clock, blocks go by their last scores, with no trial.

    Scoring every block after every removal would take the square of their number. So after the first round, only the
    most promising are scored again, until one of them beats the old scores of all the rest.
    """
    subject, losses = shop.subject, shop.journal.losses
    waiting = removable_blocks(draft.model, subject.example, subject.protect)
    in_time = shop.clock.spent < until and shop.left > 0
    unknown = -math.inf if in_time or not losses else statistics.median(losses.values())
    waiting.sort(key=lambda removal: losses.get(removal.block, unknown))
    best: tuple[float, Draft] | None = None
    rescored = 0
    for removal in waiting:
        known = losses.get(removal.block)
        late = shop.clock.spent >= until or shop.left <= 0
        if best and (late or (known is not None and (best[0] <= known or rescored >= RESCORED))):
            break
        model = copy.deepcopy(draft.model)
        remove(model, removal)
        if not still_works(model, subject.example, shop.shapes):
            continue
        trial = Draft(model, draft.parent, [*draft.edits, removal], math.nan, draft.latency_ms)
        if late:
            best = math.nan, trial
            break
        doing = f"trying without {removal.block}"
        shop.tune(model, doing, shop.settings.recovery_epochs, TUNING_SHARE * trial_seconds, RATE)
        trial.accuracy = shop.accuracy_of(model)
        before = draft.parent.accuracy if math.isnan(draft.accuracy) else draft.accuracy
        losses[removal.block] = loss = before - trial.accuracy
        rescored += known is not None
        if not best or loss < best[0]:
            best = loss, trial
    if best:
        draft.model, draft.edits, draft.accuracy = best[1].model, best[1].edits, best[1].accuracy
    return best is not None
