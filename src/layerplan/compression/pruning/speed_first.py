"""The speed-first search: greedy block removal, then channel pruning, backtracking to a deeper model if need be.

A model that meets the accuracy floor after losing blocks is said to be cached: channel pruning may start from it. Each
part reads what to do next from the steps recorded so far, which is how a search resumes.

A step is one model that the pruning search made and measured. The accuracy floor is the least accuracy that the user
accepts, and a near miss is a model a little under it. The reference is the unpruned model, which is step 0. A model is
shallower if it has lost more blocks, and narrower if it has lost more channels. `settings.step` is no step in that
sense: it is the fraction of its parent's latency that each new model aims at.
"""

import functools

from layerplan.compression.pruning.context import SearchContext
from layerplan.compression.pruning.moves import NOTABLY_FASTER, tune_and_keep, with_fewer_blocks, with_fewer_channels
from layerplan.compression.pruning.near_misses import in_reach, near_misses, tune_again, use_the_time_left
from layerplan.compression.pruning.records import SearchStep

LAYERS_END = 0.5
"""The fraction of the time limit after which no more blocks are removed."""
CHANNELS_END = 0.75
"""The fraction of the time limit after which cutting channels ends, if some model meets the limits.

The rest of the time is for long fine-tunings.
"""
RESCUE_TIME = 4
"""The time for rescuing a near miss, in ordinary fine-tunings.

A larger value rescues more, and leaves less for channels.
"""


def prune_speed_first(context: SearchContext) -> None:
    """Run the parts of the search in order, skipping those that an earlier run finished."""
    context.once("layers", _layers)
    context.once("rescue", _rescue)
    context.once("channels", _channels)
    context.once("lighter", _lighter)
    context.once("long tunings", use_the_time_left)


def _in_time(context: SearchContext, end: float) -> bool:
    """Whether less than the fraction `end` of the time is spent, with enough left for the variants below the floor."""
    reserved = 0.0
    if context.settings.minutes:
        # Each such variant needs half an ordinary fine-tuning, and a multiple of the time that recording a step takes.
        reserved = context.settings.lighter * (3 * context.overhead + context.tuning_seconds / 2)
    return context.clock.spent < end * context.clock.seconds and context.seconds_left > reserved


def _layers(context: SearchContext) -> None:
    """Remove blocks, and record ever faster models, until one misses the accuracy floor."""
    while _in_time(context, LAYERS_END):
        last = context.steps[-1]
        missed = last.number > 0 and not context.constraints.accurate(last)
        # Where the clock cuts tunings short, a near miss is no reason to stop.
        if missed and not (context.settings.minutes and in_reach(context, last)):
            return
        if not tune_and_keep(context, with_fewer_blocks(context, last, cache=True), "layers", context.tuning_seconds):
            return


def _rescue(context: SearchContext) -> None:
    """Give the shallowest near miss one long fine-tuning, so that it may be cached after all."""
    reachable = [step for step in context.steps[1:] if in_reach(context, step)]
    if not reachable:
        return
    step = reachable[-1]
    if not context.constraints.accurate(step) and step.tunings == 1 and _in_time(context, CHANNELS_END):
        tune_again(context, step, min(RESCUE_TIME * context.tuning_seconds, context.seconds_left / 2))


def _channels(context: SearchContext) -> None:
    """Cut channels from each cached model, shallowest first, and at last from the reference.

    Once some model meets the limits, the search backtracks at most once, and only if no narrowed model has passed and
    no near miss needs the time.
    """
    cached = [step for step in context.steps if step.stage == "layers" and context.constraints.accurate(step)]
    for backtracks, origin in enumerate([*sorted(cached, key=lambda step: -step.blocks_removed), context.steps[0]]):
        passed = [step for step in context.steps if not context.constraints.misses(step)]  # within all the limits
        settled = backtracks > 1 or near_misses(context) or any(step.stage == "channels" for step in passed)
        # An origin that already has narrowed models was begun by an earlier run, and is carried on.
        if passed and backtracks and settled and not _narrowed_from(context, origin):
            return
        context.once(
            f"channels of {origin.name}", functools.partial(_descend, origin=origin, backtracked=backtracks > 0)
        )


def _narrowed_from(context: SearchContext, origin: SearchStep) -> list[SearchStep]:
    """The steps that were made by cutting channels from `origin`."""
    return [step for step in context.steps if step.stage == "channels" and step.blocks_removed == origin.blocks_removed]


def _descend(context: SearchContext, origin: SearchStep, backtracked: bool) -> None:
    """Cut channels from `origin`, and record ever faster models, while the accuracy floor holds.

    After backtracking, only a model that meets the limits and beats the best so far is of use, so cut straight to one.
    """
    while True:
        last = [origin, *_narrowed_from(context, origin)][-1]
        best = context.constraints.best(context.steps)
        passing = not context.constraints.misses(best)
        if last is not origin and not context.constraints.accurate(last):
            return
        if not _in_time(context, CHANNELS_END if passing else 1):
            return
        to_beat = best.latency_ms if backtracked and passing else float("inf")
        goal = min(context.settings.step * last.latency_ms, NOTABLY_FASTER * to_beat)
        candidate = with_fewer_channels(context, last, goal, within_limits=backtracked)
        if candidate.latency_ms > to_beat or not tune_and_keep(context, candidate, "channels", context.tuning_seconds):
            return


def _lighter(context: SearchContext) -> None:
    """Go on below the accuracy floor, until there are `settings.lighter` networks notably faster than the best.

    They are fallbacks, which a board can switch to when it is overloaded.
    """
    while context.seconds_left > 0:
        best = context.constraints.best(context.steps)
        fastest = min(context.steps, key=lambda step: step.latency_ms)
        # By their edits, so that several fine-tunings of one network count once.
        faster = {str(step.edits) for step in context.steps if step.latency_ms < NOTABLY_FASTER * best.latency_ms}
        if len(faster) >= context.settings.lighter:
            return
        seconds = min(context.tuning_seconds / 2, context.seconds_left / 3)
        narrower = with_fewer_channels(context, fastest, context.settings.step * fastest.latency_ms)
        if tune_and_keep(context, narrower, "lighter", seconds):
            continue
        shallower = with_fewer_blocks(context, fastest, cache=False)
        if not tune_and_keep(context, shallower, "lighter", seconds):
            return
