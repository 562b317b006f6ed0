"""Conditions that every schedulable workload meets. One that fails is a proof, and explains itself."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.core.vectors import Ints
from layerplan.formulations.scheduling.forced_segments import late_through_segments
from layerplan.formulations.scheduling.period_advice import describe_clash, suggest_period
from layerplan.instances.scheduling.arrays import (
    NEVER,
    UNLIMITED,
    ScheduleArrays,
    latest_starts,
    layer_of_option,
)
from layerplan.instances.scheduling.compiled import CompiledWorkload

SPLITTING_STEPS = 30
MOST_RHYTHMS_COMPARED = 50


def infeasibility_certificate(compiled: CompiledWorkload) -> str | None:
    """Why the workload has no schedule, if a simple cause shows it."""
    if cause := single_task_certificate(compiled):
        return cause
    arrays = compiled.relaxed
    viable, first = arrays.head <= latest_starts(arrays), arrays.first_option[:-1]
    quickest = np.minimum.reduceat(np.where(viable, arrays.duration, NEVER), first)
    # Each layer's viable devices, as one integer with a bit per device.
    bits = np.array(
        [1 << device for device in range(arrays.num_devices)], dtype=object if arrays.num_devices > 62 else int
    )
    confined_to = np.bitwise_or.reduceat(bits[arrays.device] * viable, first)
    causes = (
        *(find(compiled, confined_to, quickest) for find in (_overloads, _clashes, _shadows)),
        _full(compiled, confined_to),
    )
    return next((cause for found in causes for cause in found), None) or _no_split(compiled, viable)


def single_task_certificate(compiled: CompiledWorkload) -> str | None:
    """Why some task would not fit even if it had the board to itself."""
    arrays, first = compiled.relaxed, compiled.relaxed.first_option[:-1]
    for layer in np.flatnonzero(np.logical_and.reduceat(arrays.max_segments[arrays.device] == 0, first))[:1]:
        return f"{compiled.label(layer)} runs only where `max_segments` is 0. Raise that, or give it another device."
    period = arrays.period[arrays.period_class[arrays.job]]
    quickest = np.minimum.reduceat(np.where(arrays.max_segments[arrays.device] == 0, NEVER, arrays.duration), first)
    for layer in np.flatnonzero(quickest > period)[:1]:
        time = max(compiled.time(quickest[layer]), min(compiled.layer(layer).time.values()) * float(compiled.stretch))
        return (
            f"{compiled.label(layer)} takes at least {time:.10g} {compiled.workload.unit}, so it would overlap its own next "
            f"job, {compiled.show(period[layer])} later. Split the layer, or lengthen the period."
        )
    viable = np.logical_or.reduceat(arrays.head <= latest_starts(arrays), first)
    hopeless = (arrays.shortest > arrays.deadline) | ~np.logical_and.reduceat(viable, arrays.first_layer[:-1])
    for task in np.flatnonzero(hopeless)[:1].tolist():
        return _too_slow(compiled, task)
    return late_through_segments(compiled)


def _too_slow(compiled: CompiledWorkload, task: int) -> str:
    (source, timing), shortest = compiled.tasks[compiled.arrays.task[task]], compiled.relaxed.shortest[task]
    name, deadline = quoted(source.name), f"{float(timing.deadline):.10g} {compiled.workload.unit}"
    if shortest >= NEVER:
        return f"{name} has a layer that, with its segment's overhead, outlasts the period. Lengthen the period."
    if shortest <= compiled.relaxed.deadline[task]:
        return f"{name} cannot end within {deadline} of any release, as it waits for {listed(source.after)}."
    need = f"{compiled.time(shortest) + float(timing.wait):.10g} {compiled.workload.unit}"
    waits = [f"its wait for {listed(source.after)}"] * bool(source.after)
    waits += [f"up to {float(timing.wait):.10g} until its slot"] * bool(timing.wait)
    counting = f", counting {' and '.join(waits)}" if waits else ""
    return (
        f"{name} needs at least {need} even with the board to itself{counting}, "
        f"and its deadline is {deadline}. Lengthen the deadline, or use a lighter network."
    )


def _names(compiled: CompiledWorkload, layers: Ints) -> list[str]:
    return [compiled.tasks[source][0].name for source in np.unique(compiled.arrays.task[compiled.arrays.job[layers]])]


def _overloads(compiled: CompiledWorkload, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """The layers that are confined to some devices need more time than those devices have."""
    arrays = compiled.relaxed
    period_class = arrays.period_class[arrays.job]
    groups, sizes = np.unique(confined_to, return_counts=True)
    commonest = groups[np.argsort(-sizes)[:100]].tolist()
    for group in sorted({*commonest, int(np.bitwise_or.reduce(groups))}, key=int.bit_count):
        inside = np.flatnonzero(((confined_to & group) == confined_to) & (quickest > 0))
        if (quickest[inside] / arrays.period[period_class[inside]]).sum() < group.bit_count() - 1e-6:
            continue
        work = (
            sum(quickest[inside[period_class[inside] == own]].tolist()) / period
            for own, period in enumerate(compiled.periods)
        )
        if (load := sum(work, Fraction(0)) * compiled.tick) > group.bit_count():
            devices = [name for device, name in enumerate(compiled.workload.device_names()) if group >> device & 1]
            tasks, share = _names(compiled, inside), float(100 * load / len(devices))
            yield (
                f"{listed(devices)} {'is' if len(devices) == 1 else 'are'} overloaded: {listed(tasks)} "
                f"need{'s' * (len(tasks) == 1)} at least {share:.{4 if share > 100.1 else 12}g}% of "
                f"{'its' if len(devices) == 1 else 'their'} time. "
                "Lengthen a period, use a lighter network, or let layers run on another device."
            )


def _no_split(compiled: CompiledWorkload, viable: np.ndarray) -> str | None:
    """At any prices per device that sum to 1, the layers' cheapest loads sum to no more than the busiest device's.

    Prices rise on the devices that are in demand, until that sum passes 1 or the demand so far would fit on average.
    """
    arrays, layer = compiled.relaxed, layer_of_option(compiled.relaxed)
    load, first = arrays.duration / arrays.period[arrays.period_class[arrays.job[layer]]], arrays.first_option[:-1]
    barred = np.where(viable, 0.0, np.inf)
    prices, demand, least = np.full(arrays.num_devices, 1 / arrays.num_devices), np.zeros(arrays.num_devices), 0.0
    for step in range(1, SPLITTING_STEPS + 1):
        costs = load * prices[arrays.device] + barred
        cheapest = np.minimum.reduceat(costs, first)
        least = max(least, float(cheapest.sum()))
        chosen = np.minimum.reduceat(np.where(costs == cheapest[layer], np.arange(len(costs)), len(costs)), first)
        loads = np.bincount(arrays.device[chosen], load[chosen], arrays.num_devices)
        demand += loads
        if demand.max() <= step or demand.max() / step < 1.01 * least:
            break
        prices *= np.exp((loads / loads.max() - 1) / step**0.75)
        prices /= prices.sum()
    if least <= 1 + 1e-9:
        return None
    return (
        f"The board is overloaded: however the layers of {listed(_names(compiled, np.flatnonzero(cheapest)))} are shared "
        f"out, some device needs at least {100 * least:.{4 if least > 1.001 else 12}g}% of its time. "
        "Lengthen a period, or use a lighter network."
    )


def _clashes(compiled: CompiledWorkload, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """Two layers that must share a device fail Korst's condition: c1 + c2 > gcd(T1, T2)."""
    arrays = compiled.relaxed
    for device, name in enumerate(compiled.workload.device_names() if len(compiled.periods) > 1 else []):
        forced = np.flatnonzero((confined_to == 1 << device) & (quickest > 0))
        longest = _longest_by_rhythm(arrays, forced, quickest)
        period_classes, times = arrays.period_class[arrays.job[longest]], quickest[longest]
        failing = np.triu(times[:, None] + times[None, :] > arrays.gcd[np.ix_(period_classes, period_classes)], k=1)
        for pair in longest[np.argwhere(failing)[:1]]:
            (first, second), need = sorted(pair.tolist()), int(quickest[pair].sum())
            tasks = arrays.job[first], arrays.job[second]
            suggestion = suggest_period(compiled, *tasks, need * compiled.tick)
            yield (
                f"{compiled.label(first)} and {compiled.label(second)} must share {quoted(name)} and take "
                f"{compiled.show(need)} together, but {describe_clash(compiled, *tasks)}. "
                f"{suggestion.text if suggestion else 'Lengthen the periods, or split the layers.'}"
            )


def _shadows(compiled: CompiledWorkload, confined_to: Ints, quickest: Ints) -> Iterator[str]:
    """A layer of time c keeps c of every g clear of all tasks whose period's gcd with its own divides g."""
    arrays, period_classes = compiled.arrays, len(compiled.periods)
    if (
        not 1 < period_classes <= MOST_RHYTHMS_COMPARED or compiled.relaxed is not arrays
    ):  # rounded gcds do not divide each other
        return
    period_class = arrays.period_class[arrays.job]
    for device, name in enumerate(compiled.workload.device_names()):
        forced = np.flatnonzero((confined_to == 1 << device) & (quickest > 0))
        loads = np.bincount(period_class[forced], quickest[forced], period_classes) / arrays.period
        for layer in _longest_by_rhythm(arrays, forced, quickest).tolist():
            circles = arrays.gcd[period_class[layer]]
            shaded = (circles[:, None] % circles == 0) & (np.arange(period_classes) != period_class[layer])
            left, need = 1 - quickest[layer] / circles, shaded @ loads
            if need[worst := np.argmax(need - left)] > max(0.0, left[worst]) + 1e-9:
                tasks = _names(compiled, forced[shaded[worst, period_class[forced]]])
                yield (
                    f"{compiled.label(layer)} takes {compiled.show(quickest[layer])} on {quoted(name)}, and their periods "
                    f"make {listed(tasks)} leave it that much of every {compiled.show(circles[worst])}. "
                    f"That leaves {100 * left[worst]:.6g}% of the device for a load of {100 * need[worst]:.6g}%. "
                    "Split the layer, or use periods that share a larger divisor."
                )


def _longest_by_rhythm(arrays: ScheduleArrays, layers: Ints, times: Ints) -> Ints:
    layers = layers[np.argsort(-times[layers], kind="stable")]
    longest: Ints = layers[np.unique(arrays.period_class[arrays.job[layers]], return_index=True)[1]]
    return longest


def _full(compiled: CompiledWorkload, confined_to: Ints) -> Iterator[str]:
    """Each stretch of layers that could run on a device, and has one that must, takes a segment there."""
    arrays = compiled.relaxed
    for device in np.flatnonzero(arrays.max_segments != UNLIMITED).tolist():
        forced = np.flatnonzero((confined_to == 1 << device) & _in_first_job(arrays))
        stretch = np.cumsum((confined_to >> device & 1) == 0) + arrays.job
        if (count := len(np.unique(stretch[forced]))) > arrays.max_segments[device]:
            yield (
                f"{listed(_names(compiled, forced))} need at least {count} segments on "
                f"{quoted(compiled.workload.device_names()[device])}, which holds {arrays.max_segments[device]}. "
                "Raise its `max_segments`, or let those layers run on another device."
            )


def _in_first_job(arrays: ScheduleArrays) -> np.ndarray:
    first: np.ndarray = arrays.first_job[arrays.task[arrays.job]] == arrays.job
    return first
