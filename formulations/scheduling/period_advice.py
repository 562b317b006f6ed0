"""Advice on periods that let tasks hardly share a device, such as 33.3 and 100 where 100/3 and 100 were meant."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.round_periods import NEAR_MISS, described, period_edit, round_periods
from layerplan.instances.scheduling.time_text import time_text

AWKWARD_RATIO = 12
"""Two periods are out of step if the shorter is over this many times their gcd.

A smaller value gives advice more often.
"""
MOST_PAIRS_TRIED = 10
"""How many pairs of tasks that are out of step are searched for a near miss.

A larger value finds more, and takes longer.
"""
MOST_SLOWDOWN = 16
"""Past this factor on a period, a suggestion is no help."""


class Suggestion(NamedTuple):
    """A new period for one of two tasks, so that they can share a device."""

    change: float
    """The size of the change, as a share of the period."""
    text: str


def _periods(compiled: CompiledWorkload, *jobs: int) -> list[Fraction]:
    return [compiled.periods[compiled.arrays.period_class[job]] for job in jobs]


def describe_clash(compiled: CompiledWorkload, first: int, second: int) -> str:
    """Say, as part of a sentence, that the jobs `first` and `second` drift apart in steps of their periods' gcd."""
    periods = _periods(compiled, first, second)
    unit = compiled.workload.unit
    one, other = map(float, periods)
    return (
        f"the periods {time_text(one, other)} and {time_text(other, one)} {unit} bring their jobs to every multiple "
        f"of {float(gcd_of(periods)):.6g} {unit} apart"
    )


def suggest_period(compiled: CompiledWorkload, first: int, second: int, need: Fraction) -> Suggestion | None:
    """Find the smallest change of either job's period to a round number that makes their gcd at least `need`."""
    candidates = []
    unit = compiled.workload.unit
    for job, other in (first, second), (second, first):
        task = compiled.task(job)
        (period, kept) = _periods(compiled, job, other)
        if task.min_gap:  # a sporadic task's arrivals are not ours to change
            continue
        for changed in round_periods(task, unit, period, MOST_SLOWDOWN * period, [kept]):
            if gcd_of([changed, kept]) >= need:
                candidates.append((float(abs(changed - period) / period), period_edit(task, unit, changed)))
    if not candidates:
        return None
    change, edit = min(candidates, key=lambda candidate: candidate[0])
    return Suggestion(change, f"The nearest round number that lets them share is {described([edit], unit)}.")


def near_miss(compiled: CompiledWorkload) -> str | None:
    """Advice about two tasks that can hardly share a device, though they could with almost the same periods."""
    if len(compiled.periods) == 1:
        return None
    arrays = compiled.relaxed
    quickest = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1])
    longest = np.maximum.reduceat(quickest, arrays.first_layer[:-1])
    uses = np.zeros((arrays.num_jobs, arrays.num_devices), dtype=np.float32)
    uses[np.repeat(arrays.job, np.diff(arrays.first_option)), arrays.device] = 1
    # [job, job]: the time that their longest layers take together, and the gcd of their periods that it must fit in.
    need = longest[:, None] + longest[None, :]
    gcd = arrays.gcd[np.ix_(arrays.period_class, arrays.period_class)]
    period = gcd.diagonal()
    out_of_step = gcd < np.minimum.outer(period, period) // AWKWARD_RATIO
    may_share_a_device = uses @ uses.T > 0
    awkward = (need > gcd) & out_of_step & may_share_a_device
    for first, second in np.argwhere(np.triu(awkward))[:MOST_PAIRS_TRIED]:
        suggestion = suggest_period(compiled, first, second, int(need[first, second]) * compiled.tick)
        if suggestion and suggestion.change <= NEAR_MISS:
            names = " and ".join(quoted(compiled.task(job).name) for job in (first, second))
            return f"{names} can hardly share a device: {describe_clash(compiled, first, second)}. {suggestion.text}"
    return None
