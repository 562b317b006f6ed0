"""A workload as solvers read it: flat arrays, with times in whole ticks.

Tasks, layers and devices are numbered in file order. An *option* is one layer on one device that can run it. An array
named `first_x` delimits groups: task t owns the layers from `first_layer[t]` up to `first_layer[t + 1]`.
"""

from typing import NamedTuple

import numpy as np

from layerplan.instances.vectors import Floats, Ints

LONGEST_HORIZON = 2**58
NEVER = 2**61
"""Later than any time, yet small enough that adding two of them cannot overflow."""


class Arrays(NamedTuple):
    devices: int
    # By rhythm, which is one distinct period.
    period: Ints
    gcd: Ints
    """[rhythm, rhythm]: the length of the circle on which their layers must not overlap."""
    # By task.
    rhythm: Ints
    release: Ints
    due: Ints
    weight: Floats
    first_layer: Ints
    # By layer.
    task: Ints
    first_option: Ints
    first_predecessor: Ints
    predecessor: Ints
    # By option.
    device: Ints
    duration: Ints
    transfer: Ints
    transfer_row: Ints
    transfer_table: Ints
    """[row, source device], for transfers that depend on their source. Row 0 is all zeros."""
    head: Ints
    """The earliest start on an empty board, or NEVER if the option outlasts its period."""
    tail: Ints
    """The least time from the option's end to its task's end, or NEVER likewise."""


class Placement(NamedTuple):
    """A solver's answer: the option and the start of each layer."""

    option: Ints
    start: Ints


def transfer_delay(arrays: Arrays, source: int, option: int) -> int:
    """The wait before `option` can start on input that the option `source` produced."""
    origin = arrays.device[source]
    delay: int = arrays.transfer[option] + arrays.transfer_table[arrays.transfer_row[option], origin]
    return 0 if origin == arrays.device[option] else delay


def options_of(arrays: Arrays, layer: int) -> range:
    return range(arrays.first_option[layer], arrays.first_option[layer + 1])


def layers_of(arrays: Arrays, task: int) -> range:
    return range(arrays.first_layer[task], arrays.first_layer[task + 1])


def predecessors_of(arrays: Arrays, layer: int) -> Ints:
    return arrays.predecessor[arrays.first_predecessor[layer] : arrays.first_predecessor[layer + 1]]


def shortest_responses(arrays: Arrays) -> Ints:
    """By task: a lower bound on its response, which a chain meets on an empty board."""
    ends = np.minimum.reduceat(arrays.head + arrays.duration + arrays.tail, arrays.first_option[:-1])
    responses: Ints = np.maximum.reduceat(ends, arrays.first_layer[:-1]) - arrays.release
    return responses


def layer_of_option(arrays: Arrays) -> Ints:
    return np.repeat(np.arange(len(arrays.task)), np.diff(arrays.first_option))


def latest_starts(arrays: Arrays) -> Ints:
    """By option: the last start that can meet the deadline. An option is viable unless this is before its head."""
    latest: Ints = arrays.due[arrays.task[layer_of_option(arrays)]] - arrays.tail - arrays.duration
    return latest
