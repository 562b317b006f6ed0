"""The two moves of the speed-first search: remove blocks, or cut channels, until the latency reaches a goal.

A block is a part of the network that depth pruning can remove whole. A step is one model that the search made and
measured, and the accuracy floor is the least accuracy that the user accepts. `settings.step` is something else: the
fraction of its parent's latency that a move aims at. A trial removes one block and fine-tunes briefly, to see how much
accuracy the removal costs.
"""

from layerplan.compression.pruning.blocks import removable_blocks
from layerplan.compression.pruning.context import MEASURABLY_FASTER, PruningCandidate, SearchContext, parameters_of
from layerplan.compression.pruning.records import Removal, SearchStep, Stage
from layerplan.compression.pruning.recovery import remove_best_block
from layerplan.compression.pruning.tracing import flops_of

LAYERS_RATE = 0.3
"""The learning rate for fine-tuning after blocks are removed, as a fraction of the first training's.

A higher rate recovers more accuracy, but needs longer.
"""
CHANNELS_RATE = 0.25
"""The learning rate for fine-tuning after channels are cut, as a fraction of the first training's."""
LONG_RATE = 0.5
"""The learning rate for fine-tuning a model again, as a fraction of the first training's."""
NOTABLY_FASTER = 0.85
"""A model is worth a variant of its own under this fraction of another's latency. Nearer to 1 gives more variants."""
LEAST_CUT = 0.1
"""The smallest fraction of the channels that one cut removes.

Small cuts land nearer the goal, but each needs an export.
"""
LARGEST_CUT = 0.3
"""The largest fraction of the channels that one cut removes."""
WIDTH_EXPONENT = 0.7
"""A network's number of channels is taken to be proportional to its latency to this power.

It would be 0.5 if latency followed FLOPs. A larger value cuts deeper.
"""
FIRST_TRIALS_TIME = 1.2
"""The time in which the first move tries out blocks to remove, as a multiple of one fine-tuning's time.

A larger value chooses blocks better, but leaves time for fewer moves.
"""
LATER_TRIALS_TIME = 0.5
"""The time in which a later move tries out blocks to remove, as a multiple of one fine-tuning's time."""
UNCACHED_TRIALS_SHARE = 0.2
"""The fraction of the time for trials that a move gets without `cache`, which is below the accuracy floor."""


def with_fewer_blocks(context: SearchContext, parent: SearchStep, cache: bool) -> PruningCandidate | None:
    """Remove blocks from `parent` until its latency has fallen to the fraction `settings.step` of what it was.

    Returns None if it has no block to remove. With `cache`, models on the way that meet the accuracy floor are
    recorded, so that the search can go back to them.
    """
    target = context.target
    candidate = context.candidate_from(parent)
    blocks = len(removable_blocks(candidate.model, target.example, target.protect))
    if not blocks:
        return None
    # One trial of every block takes a little less than one ordinary fine-tuning.
    trial_seconds = context.tuning_seconds / (blocks + 2)
    # `losses` holds the results of earlier trials, so it is empty in the first move.
    trials_time = LATER_TRIALS_TIME if context.journal.losses else FIRST_TRIALS_TIME
    until = context.clock.spent + context.tuning_seconds * trials_time * (1 if cache else UNCACHED_TRIALS_SHARE)
    # Where recording a model takes over half as long as fine-tuning it, aim as far as two moves would go.
    hurried = cache and context.overhead > context.tuning_seconds / 2
    goal = context.settings.step ** (2 if hurried else 1) * parent.latency_ms
    timed_flops = parent.flops  # the candidate's FLOPs when its latency was last measured
    while (
        candidate.latency_ms > goal
        and context.seconds_left > 0
        and remove_best_block(context, candidate, until, trial_seconds)
    ):
        # Timing needs a slow export, so the latency is first estimated from the FLOPs.
        flops = flops_of(candidate.model, target.example)
        estimate_ms = candidate.latency_ms * flops / max(1, timed_flops)
        worth_caching = (
            cache
            and candidate.accuracy >= context.constraints.floor
            and estimate_ms < NOTABLY_FASTER * candidate.parent.latency_ms
        )
        if estimate_ms <= goal or worth_caching:
            context.measure_latency(candidate)
            timed_flops = flops
        if worth_caching and goal < candidate.latency_ms < NOTABLY_FASTER * candidate.parent.latency_ms:
            candidate.parent = context.keep(candidate, "layers")
    if candidate.latency_ms > goal and candidate.edits != candidate.parent.edits:
        context.measure_latency(candidate)
    return candidate


def with_fewer_channels(
    context: SearchContext, parent: SearchStep, goal_ms: float, within_limits: bool = False
) -> PruningCandidate:
    """Cut channels from `parent` until its latency is `goal_ms`, or nothing is left to cut.

    With `within_limits`, go on until the user's limits on latency, parameters and FLOPs are met too.
    """
    candidate = context.candidate_from(parent)
    while context.seconds_left > 0:
        excess = candidate.latency_ms / goal_ms  # the factor by which the model still costs too much
        if within_limits:
            costs = (
                candidate.latency_ms,
                parameters_of(candidate.model),
                flops_of(candidate.model, context.target.example),
            )
            excess = max([excess, *(1 + over for over in context.constraints.excesses(*costs).values())])
        if excess <= 1:
            break
        ratio = min(max(LEAST_CUT, 1 - excess**-WIDTH_EXPONENT), LARGEST_CUT)
        if not context.narrow(candidate, ratio=ratio):
            break
    return candidate


def tune_and_keep(
    context: SearchContext, candidate: PruningCandidate | None, stage: Stage, seconds: float, tunings: int = 1
) -> SearchStep | None:
    """Fine-tune a candidate and record it as a step. Returns None if it is no faster than its parent.

    A `tunings` above 1 marks this as a long fine-tuning, which has its own learning rate.
    """
    if candidate is None or candidate.latency_ms > MEASURABLY_FASTER * candidate.parent.latency_ms:
        return None
    if tunings > 1:
        rate = LONG_RATE
    elif isinstance(candidate.edits[-1], Removal):
        rate = LAYERS_RATE
    else:
        rate = CHANNELS_RATE
    doing = f"tuning a model {context.steps[0].latency_ms / candidate.latency_ms:.1f} times as fast"
    context.tune(candidate.model, doing, context.settings.epochs, seconds, rate)
    return context.keep(candidate, stage, tunings)
