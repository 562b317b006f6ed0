"""Conditions that every schedulable workload meets. One that fails is a proof, and explains itself."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from layerplan.formulations.bounds.scheduling.period_advice import describe_clash, suggest_period
from layerplan.instances.errors import listed, quoted
from layerplan.instances.scheduling.arrays import NEVER, latest_starts, layer_of_option, shortest_responses
from layerplan.instances.scheduling.board import Board


def contention_free_bound(board: Board) -> float:
    """No schedule beats every task having the board to itself."""
    return board.objective(shortest_responses(board.relaxed))


def lone_obstacle(board: Board) -> str | None:
    """Why some task would not fit even on an empty board."""
    arrays, workload = board.relaxed, board.workload
    quickest = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1])
    for layer in np.flatnonzero(quickest > arrays.period[arrays.rhythm[arrays.task]])[:1]:
        time, period = min(board.layer(layer).time.values()), board.periods[arrays.rhythm[arrays.task[layer]]]
        return (
            f"{board.label(layer)} takes at least {time:.10g} {workload.unit}, so it would overlap its own next job, "
            f"{float(period):.10g} {workload.unit} later. Split the layer, or lengthen the period."
        )
    shortest = shortest_responses(arrays)
    for task in np.flatnonzero(shortest > arrays.due - arrays.release)[:1]:
        return (
            f"{quoted(workload.tasks[task].name)} needs at least {board.show(shortest[task])} even with the board to "
            f"itself, and its deadline is {board.show(arrays.due[task] - arrays.release[task])}. "
            "Lengthen the deadline, or use a lighter network."
        )
    return None


def obstacle(board: Board) -> str | None:
    """Why the workload has no schedule, if a simple cause shows it."""
    return lone_obstacle(board) or next(_overloads(board), None) or next(_clashes(board), None)


def _overloads(board: Board) -> Iterator[str]:
    """The layers that are confined to some devices need more time than those devices have."""
    arrays = board.relaxed
    viable, first = arrays.head <= latest_starts(arrays), arrays.first_option[:-1]
    quickest = np.minimum.reduceat(np.where(viable, arrays.duration, NEVER), first)
    rhythm = arrays.rhythm[arrays.task]
    # Each layer's viable devices, as one integer with a bit per device.
    bits = np.array([1 << device for device in range(arrays.devices)], dtype=object if arrays.devices > 62 else int)
    confined_to = np.add.reduceat(bits[arrays.device] * viable, first)
    groups, sizes = np.unique(confined_to, return_counts=True)
    commonest = groups[np.argsort(-sizes)[:100]].tolist()
    for group in sorted({*commonest, int(np.bitwise_or.reduce(groups))}, key=int.bit_count):
        inside = (confined_to & group) == confined_to
        if (quickest[inside] / arrays.period[rhythm[inside]]).sum() < group.bit_count() - 1e-6:
            continue
        work = zip(quickest[inside].tolist(), rhythm[inside].tolist(), strict=True)
        load = sum((ticks * board.tick / board.periods[own] for ticks, own in work), Fraction(0))
        if load > group.bit_count():
            devices = [name for device, name in enumerate(board.workload.devices) if group >> device & 1]
            tasks = [board.workload.tasks[task].name for task in np.unique(arrays.task[inside & (quickest > 0)])]
            share = float(100 * load / len(devices))
            yield (
                f"{listed(devices)} {'is' if len(devices) == 1 else 'are'} overloaded: {listed(tasks)} "
                f"need{'s' * (len(tasks) == 1)} at least {share:.{4 if share > 100.1 else 12}g}% of "
                f"{'its' if len(devices) == 1 else 'their'} time. "
                "Lengthen a period, use a lighter network, or let layers run on another device."
            )


def _clashes(board: Board) -> Iterator[str]:
    """Two layers that must share a device fail Korst's condition: c1 + c2 > gcd(T1, T2)."""
    arrays = board.relaxed
    viable, layer = arrays.head <= latest_starts(arrays), layer_of_option(arrays)
    forced = np.flatnonzero(viable & (np.bincount(layer, weights=viable) == 1)[layer] & (arrays.duration > 0))
    forced = forced[np.argsort(-arrays.duration[forced], kind="stable")]
    for device in np.unique(arrays.device[forced]):
        options = forced[arrays.device[forced] == device]
        rhythms, longest = np.unique(arrays.rhythm[arrays.task[layer[options]]], return_index=True)
        times = arrays.duration[options[longest]]
        failing = np.triu(times[:, None] + times[None, :] > arrays.gcd[np.ix_(rhythms, rhythms)], k=1)
        for pair in options[longest[np.argwhere(failing)[:1]]]:
            first, second = sorted(layer[pair].tolist())
            tasks, need = (arrays.task[first], arrays.task[second]), int(arrays.duration[pair].sum())
            yield (
                f"{board.label(first)} and {board.label(second)} must share {quoted(board.workload.devices[device])} "
                f"and take {board.show(need)} together, but {describe_clash(board, *tasks)}. "
                f"{suggest_period(board, *tasks, need * board.tick).text}"
            )
