"""Periods such as 33.3 and 100 allow almost no sharing, where 100/3 and 100 do. Name the nearest that work."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from layerplan.instances.errors import quoted
from layerplan.instances.fields import spelled
from layerplan.instances.scheduling.board import Board
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.workload import PER_SECOND

NEAR_MISS = 0.02
SIMPLEST_RATIOS = 12
"""A suggestion has a gcd of at least this fraction of a period, or it would only just work."""


class Suggestion(NamedTuple):
    task: str
    period: Fraction
    change: float
    text: str


def _periods(board: Board, *tasks: int) -> list[Fraction]:
    return [board.periods[board.arrays.rhythm[task]] for task in tasks]


def describe_clash(board: Board, first: int, second: int) -> str:
    periods, unit = _periods(board, first, second), board.workload.unit
    return (
        f"the periods {float(periods[0]):.15g} and {float(periods[1]):.15g} {unit} bring their jobs to every multiple "
        f"of {float(gcd_of(periods)):.6g} {unit} apart"
    )


def suggest_period(board: Board, first: int, second: int, need: Fraction) -> Suggestion | None:
    """The smallest change to one period that makes the gcd at least `need`. Of equals, the one shortest to type."""
    candidates = []
    for task, other in (first, second), (second, first):
        period, kept = _periods(board, task, other)
        for parts in range(1, min(SIMPLEST_RATIOS * max(1, kept // period), int(kept / need), 10_000) + 1):
            changed = math.ceil(period * parts / kept * (1 - NEAR_MISS)) * kept / parts  # much shorter would add load
            candidates.append((task, changed, float(abs(changed - period) / period)))
    if not candidates:
        return None
    least = min(change for _, _, change in candidates)
    second_in_unit = PER_SECOND[board.workload.unit]
    spellings = [
        (isinstance(spelled(value), str), len(str(spelled(value))), change, key, spelled(value), task, period)
        for task, period, change in candidates
        if change <= least + NEAR_MISS / 4
        for key, value in (("period", period), ("rate", second_in_unit / period))
    ]
    *_, change, key, value, task, period = min(spellings, key=lambda spelling: spelling[:4])
    name = board.task(task).name
    return Suggestion(name, period, change, f"The nearest that lets them share is `{key}: {value}` for {quoted(name)}.")


def in_step_with(anchor: Fraction, period: Fraction) -> Fraction:
    """The period in the simplest ratio to `anchor` that is a near miss of this one, or else this one."""
    ratio = max(anchor, period) / min(anchor, period)
    for parts in range(1, SIMPLEST_RATIOS + 1):
        if abs((simple := Fraction(round(ratio * parts), parts)) / ratio - 1) <= NEAR_MISS:
            return anchor * simple if period > anchor else anchor / simple
    return period


def near_miss(board: Board) -> Suggestion | None:
    """Two tasks that can hardly share a device, though they could with almost the same periods."""
    if len(board.periods) == 1:
        return None
    arrays = board.relaxed
    quickest = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1])
    longest = np.maximum.reduceat(quickest, arrays.first_layer[:-1])
    uses = np.zeros((len(arrays.due), arrays.devices), dtype=np.float32)
    uses[np.repeat(arrays.task, np.diff(arrays.first_option)), arrays.device] = 1
    need, circle = longest[:, None] + longest[None, :], arrays.gcd[np.ix_(arrays.rhythm, arrays.rhythm)]
    period = circle.diagonal()
    awkward = (need > circle) & (circle < np.minimum.outer(period, period) // SIMPLEST_RATIOS) & (uses @ uses.T > 0)
    for first, second in np.argwhere(np.triu(awkward))[:10]:
        suggestion = suggest_period(board, first, second, int(need[first, second]) * board.tick)
        if suggestion and suggestion.change <= NEAR_MISS:
            names = " and ".join(quoted(board.task(task).name) for task in (first, second))
            clash = f"{names} can hardly share a device: {describe_clash(board, first, second)}."
            return suggestion._replace(text=f"{clash} {suggestion.text}")
    return None
