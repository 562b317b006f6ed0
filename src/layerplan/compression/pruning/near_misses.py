"""Spending the time left on long fine-tunings of near misses: fast models that are a little under the accuracy floor.

The search's short fine-tunings understate a model, so a long one may bring it within the limits.

A step is one model that the pruning search made and measured. The accuracy floor is the least accuracy that the user
accepts. A step's `tunings` is 1, plus 1 for each long fine-tuning. Steps with equal `edits` are the same network.
"""

import math

from layerplan.compression.pruning.context import MEASURABLY_FASTER, SearchContext
from layerplan.compression.pruning.moves import LONG_RATE, tune_and_keep, with_fewer_channels
from layerplan.compression.pruning.records import SearchStep

REACH = 2.5
"""A near miss is under the floor by at most this many times the allowed drop. Raise it to retry more."""
LONG_EPOCHS_FACTOR = 3
"""A long fine-tuning may take this many times the epochs of an ordinary one."""
REACH_DECAY = 2.5
"""`REACH` is divided by a model's count of fine-tunings to this power. A larger value gives up on a model sooner."""
TUNINGS_WORTH_SPLITTING = 7
"""With time left for more ordinary fine-tunings than this, a long one takes only half, to leave room for another."""


def in_reach(context: SearchContext, step: SearchStep) -> bool:
    """Whether a long fine-tuning may bring a model up to the floor.

    The more long fine-tunings the model has already had, the nearer to the floor it must be.
    """
    return context.constraints.shortfall(step) <= REACH / math.pow(step.tunings, REACH_DECAY)


def contenders(context: SearchContext) -> list[SearchStep]:
    """The models that only the accuracy floor keeps from being the best, fastest first.

    Of a network that was fine-tuned several times, the latest version counts.
    """
    constraints = context.constraints
    best = constraints.best(context.steps)
    latest_of_network = {str(step.edits): step for step in context.steps[1:]}
    found = [
        step
        for step in latest_of_network.values()
        # The floor is the only limit that it misses.
        if not constraints.accurate(step) and len(constraints.misses(step)) == 1
        # If it reached the floor, it would beat the best model.
        if constraints.misses(best) or step.latency_ms < MEASURABLY_FASTER * best.latency_ms
    ]
    return sorted(found, key=lambda step: step.latency_ms)


def near_misses(context: SearchContext) -> list[SearchStep]:
    """The contenders that a long fine-tuning may bring up to the floor, fastest first."""
    return [step for step in contenders(context) if in_reach(context, step)]


def tune_again(context: SearchContext, step: SearchStep, seconds: float) -> None:
    """Give a step's model a long fine-tuning, and record the result as a new step with the same parent."""
    candidate = context.candidate_from(step)
    candidate.parent = context.steps[step.parent or 0]
    context.tune(
        candidate.model, f"tuning {step.name} again", LONG_EPOCHS_FACTOR * context.settings.epochs, seconds, LONG_RATE
    )
    context.keep(candidate, step.stage, step.tunings + 1)


def use_the_time_left(context: SearchContext) -> None:
    """Run long fine-tunings until the time is up, or just one if there is no time limit.

    The fastest near miss comes first, then a model a little narrower than the best. After those come the most accurate
    contender and the best model itself, if they have not had a long fine-tuning yet.
    """
    # `tuning_seconds` is an ordinary fine-tuning's time, and `overhead` is how long scoring and saving a step takes.
    while context.seconds_left > min(context.tuning_seconds / 2, 2 * context.overhead):
        seconds = context.seconds_left
        if seconds > TUNINGS_WORTH_SPLITTING * context.tuning_seconds:
            seconds /= 2
        best = context.constraints.best(context.steps)
        near = near_misses(context)
        if near:
            tune_again(context, near[0], seconds)
        elif not (context.settings.minutes and _try_half_a_step_narrower(context, best, seconds)):
            nearest = sorted(contenders(context), key=lambda step: -step.accuracy)[:1]
            latest = next(step for step in reversed(context.steps) if step.edits == best.edits)
            # Step 0 is the unpruned model, which is never fine-tuned.
            untried = [step for step in (*nearest, latest) if step.number and step.tunings == 1]
            if not untried:
                return
            tune_again(context, untried[0], seconds)
        if not context.settings.minutes:
            return


def _try_half_a_step_narrower(context: SearchContext, best: SearchStep, seconds: float) -> SearchStep | None:
    """Cut some channels from the best model, give it a long fine-tuning, and return the new step.

    An ordinary cut aims at the fraction `settings.step` of the latency. This one goes half as far, to its square root.
    Returns None if the best model violates a limit, if this was already tried on it, or if the cut saves no time.
    """
    already_tried = any(step.parent == best.number and step.tunings > 1 for step in context.steps)
    if already_tried or context.constraints.misses(best):
        return None
    candidate = with_fewer_channels(context, best, context.settings.step**0.5 * best.latency_ms)
    return tune_and_keep(context, candidate, "channels", seconds, tunings=2)
