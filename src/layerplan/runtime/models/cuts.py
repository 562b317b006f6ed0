"""Where to cut a model: at few live tensors, outside fused operators, into blocks of similar time."""

import itertools
from collections.abc import Container, Sequence

import numpy as np

from layerplan.runtime.models.network import Network
from layerplan.runtime.models.quantised import DEQUANTISE, QUANTISE

# Runtimes fuse these into the operator before them.
FOLLOWERS = frozenset(
    {"Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Elu", "Gelu", "Mish", "Erf"}
    | {"Add", "Sum", "Sub", "Mul", "Div", "Pow", "Sqrt", "Softplus", "BatchNormalization", "QuantizeLinear", "Softmax"}
    | {"Cast", "Identity", "Dropout", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "MatMulInteger"}
)
# And these into the one after.
LEADERS = frozenset({"DequantizeLinear", "Pad"})
OPENS_INTEGER_KERNEL = frozenset({DEQUANTISE, "DynamicQuantizeLinear", "MatMulInteger"})
BREAKS_FUSION = 100.0
"""A cut's fault. That of a sound cut is the number of tensors that cross it, above the least that cross any."""
VARYING_SHAPE = 2.0
"""Added to the fault of a cut through shapes that depend on the data, which accelerators take badly or not at all."""
PLACES_PER_BLOCK = 4
FAULT_PRICE = 0.1
"""Against the square of a block's time over the mean: a cut with one more tensor must even out two blocks by 22%."""


def places_to_cut(network: Network, blocks: int, among: Container[int] | None = None) -> dict[int, float]:
    """The best places for making `blocks`, with their faults. Place p lies before the step in position p."""
    faults = {place: fault for place, fault in _faults(network).items() if among is None or place in among}
    places: list[int] = []
    for fault, group in itertools.groupby(sorted(faults, key=faults.__getitem__), faults.__getitem__):
        room = (blocks - 1 if fault >= BREAKS_FUSION else PLACES_PER_BLOCK * blocks) - len(places)
        alike = list(group)
        picks = np.linspace(0, len(alike), min(max(room, 0), len(alike)), endpoint=False)
        places += [alike[int(pick + len(alike) / len(picks) / 2)] for pick in picks]
    return {place: faults[place] for place in sorted(places)} if blocks > 1 else {}


def best_cuts(times: Sequence[float], faults: Sequence[float], blocks: int) -> list[int]:
    """Join pieces of these `times` into `blocks`. Cut c, which has `faults[c]`, follows piece c."""
    blocks = min(blocks, len(times))
    ends = np.concatenate([[0], np.cumsum(times)]) * blocks / sum(times)
    price = (ends[None, :] - ends[:, None]) ** 2 + FAULT_PRICE * np.array([0, *faults, 0])
    price[np.tril_indices(len(ends))] = np.inf  # by a block's start and its end
    best, starts = price[0], []
    for _ in range(blocks - 1):
        totals = best[:, None] + price
        starts.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    cuts = [len(times)]
    for start_of in reversed(starts):
        cuts.append(int(start_of[cuts[-1]]))
    return [cut - 1 for cut in reversed(cuts[1:])]


def _faults(network: Network) -> dict[int, float]:
    flow = network.flow
    readers: dict[str, list[int]] = {}
    for position, step in enumerate(flow.steps):
        for name in flow.reads[step]:
            readers.setdefault(name, []).append(position)
    crossing, broken, barred, varying = np.zeros((4, len(flow.steps) + 1))
    for position, step in enumerate(flow.steps):
        node = flow.nodes[step]
        for name in node.output:
            if not name or not (own := readers.get(name)):
                continue
            kinds = {flow.nodes[flow.steps[x]].op_type for x in own}
            crossing[position + 1 : own[-1] + 1] += 1
            varying[position + 1 : own[-1] + 1] += name in flow.irregular
            # A cut inside an integer kernel would make it run as floats, with other results.
            is_in_kernel = node.op_type in OPENS_INTEGER_KERNEL or kinds == {QUANTISE}
            barred[position + 1 : own[-1] + 1] += is_in_kernel or name in flow.uncuttable
            if node.op_type in LEADERS or kinds <= FOLLOWERS:
                # A tensor that waits while others are computed, as a shortcut does, is fused with nothing.
                broken[position + 1 : own[-1] + 1 if node.op_type in LEADERS else position + 2] = 1
    places = [place for place in range(1, len(flow.steps)) if not barred[place]]
    least = min((crossing[place] for place in places if not broken[place]), default=0)
    faults = np.maximum(0, crossing - least) + BREAKS_FUSION * broken + VARYING_SHAPE * (varying > 0)
    return {place: float(faults[place]) for place in places}
