"""Greedy block removal by recoverability: remove the block that the network misses least after a brief fine-tuning.

A block is a part of the network that depth pruning can remove whole.
"""

import copy
import math
import statistics

from layerplan.compression.pruning.blocks import removable_blocks, remove
from layerplan.compression.pruning.context import PruningCandidate, SearchContext
from layerplan.compression.pruning.tracing import still_works

TRIAL_RATE = 0.2
"""A trial's learning rate, as a fraction of the one that the model was first trained with."""
TUNING_SHARE = 0.6
"""The fraction of a trial's time that goes to fine-tuning. Copying and scoring take the rest."""
MOST_RESCORED = 3
"""The most blocks with an old score that one removal tries again. A larger value chooses better, and takes longer."""


def remove_best_block(context: SearchContext, candidate: PruningCandidate, until: float, trial_seconds: float) -> bool:
    """Remove from the candidate the block whose removal costs the least accuracy. Returns False if no block can go.

    A trial removes one block, fine-tunes within `trial_seconds` and scores the result. Trying every block after every
    removal would take quadratically many trials. So this is lazy greedy selection: after the first round, only the most
    promising blocks are tried again, until one beats the old scores of all the rest. Once the clock is past `until`,
    the block with the best old score is removed with no trial, and the candidate's accuracy becomes NaN.
    """
    target = context.target
    losses = context.journal.losses  # by block, the accuracy that its last trial lost
    removals = removable_blocks(candidate.model, target.example, target.protect)
    in_time = context.clock.spent < until and context.seconds_left > 0
    # A block without a score is tried first while there is time. After that, it is assumed to be a typical one.
    untried_loss = -math.inf if in_time or not losses else statistics.median(losses.values())
    removals.sort(key=lambda removal: losses.get(removal.block, untried_loss))
    best: PruningCandidate | None = None
    best_loss = math.inf
    rescored = 0
    for removal in removals:
        old_loss = losses.get(removal.block)
        late = context.clock.spent >= until or context.seconds_left <= 0
        if best and (late or (old_loss is not None and (best_loss <= old_loss or rescored >= MOST_RESCORED))):
            break
        model = copy.deepcopy(candidate.model)
        remove(model, removal)
        if not still_works(model, target.example, context.shapes):
            continue
        trial = PruningCandidate(model, candidate.parent, [*candidate.edits, removal], math.nan, candidate.latency_ms)
        if late:
            best = trial
            break
        doing = f"trying without {removal.block}"
        context.tune(model, doing, context.settings.recovery_epochs, TUNING_SHARE * trial_seconds, TRIAL_RATE)
        trial.accuracy = context.accuracy_of(model)
        before = candidate.parent.accuracy if math.isnan(candidate.accuracy) else candidate.accuracy
        loss = before - trial.accuracy
        losses[removal.block] = loss
        if old_loss is not None:
            rescored += 1
        if best is None or loss < best_loss:
            best = trial
            best_loss = loss
    if best is None:
        return False
    candidate.model = best.model
    candidate.edits = best.edits
    candidate.accuracy = best.accuracy
    return True
