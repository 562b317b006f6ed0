"""The layers of a workload's tasks as rows of numbers, with times still in the workload's unit.

A *row* is one layer of one task, and rows are numbered through all the tasks. An *option* is one layer on one device
that can run it. On a device with segments, which launches consecutive layers as one engine, a layer has up to two
options: one opens a segment, and the other continues that of the layer above.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.vectors import Floats, Ints, csr_offsets, ints
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, PLAIN
from layerplan.instances.scheduling.problem import Layer, Task, Workload, watts_of


@dataclass(frozen=True)
class LayerRows:
    """One row for each layer of the tasks, with its precedence edges and its options.

    The arrays are flat: `num_options` and `num_predecessors` say how many entries of the others each row owns.
    """

    # By task.
    first_row: Ints
    """Where each task's rows begin. A last entry gives the number of rows."""
    # By row.
    num_options: Ints
    num_predecessors: Ints
    # By edge.
    predecessor: Ints
    """The row that is waited for."""
    # By option.
    device: Ints
    role: Ints
    """PLAIN, OPENS or CONTINUES."""
    duration: Floats
    watts: Floats
    """The watts that the option draws while it runs. All are 0 unless they were asked for."""
    transfer: Floats
    """The delay after a predecessor on any other device. It is 0 if the delay depends on that device."""
    transfer_row: Ints
    """The option's row of `transfer_table`, which is not a layer's row."""
    transfer_table: Floats
    """[an option's `transfer_row`, source device]: the delays that depend on their source. Row 0 is all zeros."""


def require_few_waits(count: int) -> None:
    """Refuse a workload whose `count` of precedence edges is over the limit."""
    if count > limits.WAITS:
        limit = f"more than {limits.WAITS:,} pairs of layers wait for each other, which is the limit"
        raise InputError(f"{limit}; join wide branches in one layer that takes no time")


def layer_rows(workload: Workload, tasks: list[Task], with_power: bool) -> LayerRows:
    """Number the layers of `tasks`, in which each task must come after those that it waits for."""
    number = {name: index for index, name in enumerate(workload.device_names())}
    layers = [layer for task in tasks for layer in task.layers]
    first_row = csr_offsets([len(task.layers) for task in tasks])
    num_predecessors, predecessor = _edges(tasks)

    # An entry is one device in one layer's `time`. It becomes one option, or two.
    times = [layer.time for layer in layers]
    row = np.repeat(np.arange(len(layers)), list(map(len, times)))
    device = np.fromiter(map(number.__getitem__, itertools.chain.from_iterable(times)), np.int64)
    duration = np.fromiter(itertools.chain.from_iterable(map(dict.values, times)), float)
    transfer, transfer_row, transfer_table = _transfers(tasks, list(number))
    watts = _watts(layers, workload.device_power()) if with_power else np.zeros(len(device))
    runs_segments = np.zeros(len(number), dtype=bool)
    runs_segments[[number[each.name] for each in workload.segmented_devices()]] = True
    entry, role = _options(row, device, first_row, runs_segments)
    return LayerRows(
        first_row=first_row,
        num_options=np.bincount(row[entry]),
        num_predecessors=num_predecessors,
        predecessor=predecessor,
        device=device[entry],
        role=role,
        duration=duration[entry],
        watts=watts[entry],
        transfer=transfer[entry],
        transfer_row=transfer_row[entry],
        transfer_table=transfer_table,
    )


def _edges(tasks: list[Task]) -> tuple[Ints, Ints]:
    """Return how many rows each row waits for, and those rows in turn.

    A layer that waits for none of its own task waits for the last layers of the tasks that its task is after.
    """
    counts: list[int] = []
    predecessors: list[int] = []
    last_rows: dict[str, set[int]] = {}
    for task in tasks:
        first = len(counts)
        first_edge = len(predecessors)
        row_of = {layer.name: row for row, layer in enumerate(task.layers, first)}
        inputs = sorted({row for leader in task.after for row in last_rows.get(leader, ())})
        for row, layer in enumerate(task.layers, first):
            if layer.after is None and row > first:
                awaited = [row - 1]
            elif layer.after:
                awaited = sorted({row_of[name] for name in layer.after})
            else:
                awaited = inputs
                require_few_waits(len(predecessors) + len(inputs))
            counts.append(len(awaited))
            predecessors += awaited
        last_rows[task.name] = set(row_of.values()).difference(predecessors[first_edge:])
    return ints(counts), ints(predecessors)


def _transfers(tasks: list[Task], devices: list[str]) -> tuple[Floats, Ints, Floats]:
    """Return `transfer` and `transfer_row` for each device in each layer's `time`, and the `transfer_table`."""
    delays: list[Any] = []
    for task in tasks:
        for index, layer in enumerate(task.layers):
            has_predecessor = index > 0 if layer.after is None else bool(layer.after)
            stated = layer.transfer if has_predecessor else {}
            for device in layer.time:
                delays.append(stated.get(device, 0.0))
    by_source = [position for position, delay in enumerate(delays) if type(delay) is dict]
    table = [[0.0] * len(devices)]
    for position in by_source:
        table.append([delays[position].get(source, 0.0) for source in devices])
        delays[position] = 0.0
    transfer_row = np.zeros(len(delays), np.int64)
    transfer_row[by_source] = np.arange(1, len(table))
    return np.array(delays, dtype=float), transfer_row, np.array(table, dtype=float)


def _watts(layers: list[Layer], device_power: dict[str, float]) -> Floats:
    """Return the watts for each device in each layer's `time`."""
    return np.array([watts_of(layer, device, device_power) for layer in layers for device in layer.time], dtype=float)


def _options(row: Ints, device: Ints, first_row: Ints, runs_segments: np.ndarray) -> tuple[Ints, Ints]:
    """Turn the entries `(row[i], device[i])` into options, and return each option's entry i and its role.

    A layer can continue a segment on a device if the layer above can run there too. It must if the layer above can run
    nowhere else.
    """
    if not runs_segments.any():
        return np.arange(len(row)), np.full(len(row), PLAIN)
    num_devices = len(runs_segments)
    key = row * num_devices + device  # so `key - num_devices` is the same device in the row above
    fits_above = np.isin(key - num_devices, key) & ~np.isin(row, first_row)
    may_continue = runs_segments[device] & fits_above
    must_continue = may_continue & (np.bincount(row)[row - 1] == 1)
    # Each true cell is an option. Column 0 is the one that does not continue a segment, and column 1 the one that does.
    entry, continues = np.nonzero(np.column_stack([~must_continue, may_continue]))
    otherwise = np.where(runs_segments[device[entry]], OPENS, PLAIN)
    return entry, np.where(continues, CONTINUES, otherwise)
