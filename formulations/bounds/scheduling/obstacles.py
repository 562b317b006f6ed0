"""Conditions that every schedulable workload meets. One that fails is a proof, and explains itself."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from layerplan.formulations.bounds.scheduling.forced_segments import late_through_segments
from layerplan.formulations.bounds.scheduling.period_advice import describe_clash, suggest_period
from layerplan.instances.errors import listed, quoted
from layerplan.instances.scheduling.arrays import (
    NEVER,
    UNLIMITED,
    Arrays,
    latest_starts,
    layer_of_option,
)
from layerplan.instances.scheduling.board import Board
from layerplan.instances.vectors import Ints

SPLITTING_STEPS = 30
MOST_RHYTHMS_COMPARED = 50


def obstacle(board: Board) -> str | None:
    """Why the workload has no schedule, if a simple cause shows it."""
    if cause := lone_obstacle(board):
        return cause
    arrays = board.relaxed
    viable, first = arrays.head <= latest_starts(arrays), arrays.first_option[:-1]
    quickest = np.minimum.reduceat(np.where(viable, arrays.duration, NEVER), first)
    # Each layer's viable devices, as one integer with a bit per device.
    bits = np.array([1 << device for device in range(arrays.devices)], dtype=object if arrays.devices > 62 else int)
    confined_to = np.bitwise_or.reduceat(bits[arrays.device] * viable, first)
    causes = (
        *(find(board, confined_to, quickest) for find in (_overloads, _clashes, _shadows)),
        _full(board, confined_to),
    )
    return next((cause for found in causes for cause in found), None) or _no_split(board, viable)


def lone_obstacle(board: Board) -> str | None:
    """Why some task would not fit even if it had the board to itself."""
    arrays, first = board.relaxed, board.relaxed.first_option[:-1]
    for layer in np.flatnonzero(np.logical_and.reduceat(arrays.max_segments[arrays.device] == 0, first))[:1]:
        return f"{board.label(layer)} runs only where `max_segments` is 0. Raise that, or give it another device."
    period = arrays.period[arrays.rhythm[arrays.task]]
    quickest = np.minimum.reduceat(np.where(arrays.max_segments[arrays.device] == 0, NEVER, arrays.duration), first)
    for layer in np.flatnonzero(quickest > period)[:1]:
        time = max(board.time(quickest[layer]), min(board.layer(layer).time.values()) * float(board.stretch))
        return (
            f"{board.label(layer)} takes at least {time:.10g} {board.workload.unit}, so it would overlap its own next "
            f"job, {board.show(period[layer])} later. Split the layer, or lengthen the period."
        )
    viable = np.logical_or.reduceat(arrays.head <= latest_starts(arrays), first)
    hopeless = (arrays.shortest > arrays.deadline) | ~np.logical_and.reduceat(viable, arrays.first_layer[:-1])
    for task in np.flatnonzero(hopeless)[:1].tolist():
        return _too_slow(board, task)
    return late_through_segments(board)


def _too_slow(board: Board, task: int) -> str:
    (source, timing), shortest = board.sources[board.arrays.source[task]], board.relaxed.shortest[task]
    name, deadline = quoted(source.name), f"{float(timing.deadline):.10g} {board.workload.unit}"
    if shortest >= NEVER:
        return f"{name} has a layer that, with its segment's overhead, outlasts the period. Lengthen the period."
    if shortest <= board.relaxed.deadline[task]:
        return f"{name} cannot end within {deadline} of any release, as it waits for {listed(source.after)}."
    need = f"{board.time(shortest) + float(timing.wait):.10g} {board.workload.unit}"
    waits = [f"its wait for {listed(source.after)}"] * bool(source.after)
    waits += [f"up to {float(timing.wait):.10g} until its slot"] * bool(timing.wait)
    counting = f", counting {' and '.join(waits)}" if waits else ""
    return (
        f"{name} needs at least {need} even with the board to itself{counting}, "
        f"and its deadline is {deadline}. Lengthen the deadline, or use a lighter network."
    )


def _names(board: Board, layers: Ints) -> list[str]:
    return [board.sources[source][0].name for source in np.unique(board.arrays.source[board.arrays.task[layers]])]


def _overloads(board: Board, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """The layers that are confined to some devices need more time than those devices have."""
    arrays = board.relaxed
    rhythm = arrays.rhythm[arrays.task]
    groups, sizes = np.unique(confined_to, return_counts=True)
    commonest = groups[np.argsort(-sizes)[:100]].tolist()
    for group in sorted({*commonest, int(np.bitwise_or.reduce(groups))}, key=int.bit_count):
        inside = np.flatnonzero(((confined_to & group) == confined_to) & (quickest > 0))
        if (quickest[inside] / arrays.period[rhythm[inside]]).sum() < group.bit_count() - 1e-6:
            continue
        work = (
            sum(quickest[inside[rhythm[inside] == own]].tolist()) / period for own, period in enumerate(board.periods)
        )
        if (load := sum(work, Fraction(0)) * board.tick) > group.bit_count():
            devices = [name for device, name in enumerate(board.workload.device_names()) if group >> device & 1]
            tasks, share = _names(board, inside), float(100 * load / len(devices))
            yield (
                f"{listed(devices)} {'is' if len(devices) == 1 else 'are'} overloaded: {listed(tasks)} "
                f"need{'s' * (len(tasks) == 1)} at least {share:.{4 if share > 100.1 else 12}g}% of "
                f"{'its' if len(devices) == 1 else 'their'} time. "
                "Lengthen a period, use a lighter network, or let layers run on another device."
            )


def _no_split(board: Board, viable: np.ndarray) -> str | None:
    """At any prices per device that sum to 1, the layers' cheapest loads sum to no more than the busiest device's.

    Prices rise on the devices that are in demand, until that sum passes 1 or the demand so far would fit on average.
    """
    arrays, layer = board.relaxed, layer_of_option(board.relaxed)
    load, first = arrays.duration / arrays.period[arrays.rhythm[arrays.task[layer]]], arrays.first_option[:-1]
    barred = np.where(viable, 0.0, np.inf)
    prices, demand, least = np.full(arrays.devices, 1 / arrays.devices), np.zeros(arrays.devices), 0.0
    for step in range(1, SPLITTING_STEPS + 1):
        costs = load * prices[arrays.device] + barred
        cheapest = np.minimum.reduceat(costs, first)
        least = max(least, float(cheapest.sum()))
        chosen = np.minimum.reduceat(np.where(costs == cheapest[layer], np.arange(len(costs)), len(costs)), first)
        loads = np.bincount(arrays.device[chosen], load[chosen], arrays.devices)
        demand += loads
        if demand.max() <= step or demand.max() / step < 1.01 * least:
            break
        prices *= np.exp((loads / loads.max() - 1) / step**0.75)
        prices /= prices.sum()
    if least <= 1 + 1e-9:
        return None
    return (
        f"The board is overloaded: however the layers of {listed(_names(board, np.flatnonzero(cheapest)))} are shared "
        f"out, some device needs at least {100 * least:.{4 if least > 1.001 else 12}g}% of its time. "
        "Lengthen a period, or use a lighter network."
    )


def _clashes(board: Board, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """Two layers that must share a device fail Korst's condition: c1 + c2 > gcd(T1, T2)."""
    arrays = board.relaxed
    for device, name in enumerate(board.workload.device_names() if len(board.periods) > 1 else []):
        forced = np.flatnonzero((confined_to == 1 << device) & (quickest > 0))
        longest = _longest_by_rhythm(arrays, forced, quickest)
        rhythms, times = arrays.rhythm[arrays.task[longest]], quickest[longest]
        failing = np.triu(times[:, None] + times[None, :] > arrays.gcd[np.ix_(rhythms, rhythms)], k=1)
        for pair in longest[np.argwhere(failing)[:1]]:
            (first, second), need = sorted(pair.tolist()), int(quickest[pair].sum())
            tasks = arrays.task[first], arrays.task[second]
            suggestion = suggest_period(board, *tasks, need * board.tick)
            yield (
                f"{board.label(first)} and {board.label(second)} must share {quoted(name)} and take "
                f"{board.show(need)} together, but {describe_clash(board, *tasks)}. "
                f"{suggestion.text if suggestion else 'Lengthen the periods, or split the layers.'}"
            )


def _shadows(board: Board, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """A layer of time c keeps c of every g clear of all tasks whose period's gcd with its own divides g."""
    arrays, rhythms = board.arrays, len(board.periods)
    if not 1 < rhythms <= MOST_RHYTHMS_COMPARED or board.relaxed is not arrays:  # rounded gcds do not divide each other
        return
    rhythm = arrays.rhythm[arrays.task]
    for device, name in enumerate(board.workload.device_names()):
        forced = np.flatnonzero((confined_to == 1 << device) & (quickest > 0))
        loads = np.bincount(rhythm[forced], quickest[forced], rhythms) / arrays.period
        for layer in _longest_by_rhythm(arrays, forced, quickest).tolist():
            circles = arrays.gcd[rhythm[layer]]
            shaded = (circles[:, None] % circles == 0) & (np.arange(rhythms) != rhythm[layer])
            left, need = 1 - quickest[layer] / circles, shaded @ loads
            if need[worst := np.argmax(need - left)] > max(0.0, left[worst]) + 1e-9:
                tasks = _names(board, forced[shaded[worst, rhythm[forced]]])
                yield (
                    f"{board.label(layer)} takes {board.show(quickest[layer])} on {quoted(name)}, and their periods "
                    f"make {listed(tasks)} leave it that much of every {board.show(circles[worst])}. "
                    f"That leaves {100 * left[worst]:.6g}% of the device for a load of {100 * need[worst]:.6g}%. "
                    "Split the layer, or use periods that share a larger divisor."
                )


def _longest_by_rhythm(arrays: Arrays, layers: Ints, times: Ints) -> Ints:
    layers = layers[np.argsort(-times[layers], kind="stable")]
    longest: Ints = layers[np.unique(arrays.rhythm[arrays.task[layers]], return_index=True)[1]]
    return longest


def _full(board: Board, confined_to: Ints) -> Iterator[str]:
    """Each stretch of layers that could run on a device, and has one that must, takes a segment there."""
    arrays = board.relaxed
    for device in np.flatnonzero(arrays.max_segments != UNLIMITED).tolist():
        forced = np.flatnonzero((confined_to == 1 << device) & _in_first_job(arrays))
        stretch = np.cumsum((confined_to >> device & 1) == 0) + arrays.task
        if (count := len(np.unique(stretch[forced]))) > arrays.max_segments[device]:
            yield (
                f"{listed(_names(board, forced))} need at least {count} segments on "
                f"{quoted(board.workload.device_names()[device])}, which holds {arrays.max_segments[device]}. "
                "Raise its `max_segments`, or let those layers run on another device."
            )


def _in_first_job(arrays: Arrays) -> np.ndarray:
    first: np.ndarray = arrays.first_job[arrays.source[arrays.task]] == arrays.task
    return first
