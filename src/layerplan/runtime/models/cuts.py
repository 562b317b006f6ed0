"""Where to cut a model: at few live tensors, outside fused operators, into blocks of similar time.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
A step is an operator that runs for each job, and a tensor is live if it depends on the model's input. A place is a
position for a cut: place p lies just before step p. A piece is the part between two neighbouring candidate places.
"""

import itertools
from collections.abc import Container, Sequence

import numpy as np

from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.quantised import DEQUANTISE, QUANTISE

FUSED_INTO_PREVIOUS = frozenset(
    {"Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Elu", "Gelu", "Mish", "Erf"}
    | {"Add", "Sum", "Sub", "Mul", "Div", "Pow", "Sqrt", "Softplus", "BatchNormalization", "QuantizeLinear", "Softmax"}
    | {"Cast", "Identity", "Dropout", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "MatMulInteger"}
)
"""The operators that runtimes fuse into the operator before them."""
FUSED_INTO_NEXT = frozenset({"DequantizeLinear", "Pad"})
"""The operators that runtimes fuse into the operator after them."""
OPENS_INTEGER_KERNEL = frozenset({DEQUANTISE, "DynamicQuantizeLinear", "MatMulInteger"})
"""The operators whose outputs lie inside an integer kernel, where no cut is allowed."""
FUSION_PENALTY = 100.0
"""The penalty of a cut between fused operators. It is so high that any other cut comes first."""
DYNAMIC_SHAPE_PENALTY = 2.0
"""The penalty of a cut through shapes that depend on the data, which accelerators take badly or not at all."""
PLACES_PER_BLOCK = 4
"""The candidate cuts that are timed for each block. A larger value evens the blocks better, and takes longer."""
PENALTY_WEIGHT = 0.1
"""The weight of a cut's penalty against the square of a block's time over the mean.

At 0.1, a cut with one more tensor must even out two blocks by 22%. A larger value prefers narrow cuts to even blocks.
"""


def places_to_cut(network: OnnxNetwork, blocks: int, among: Container[int] | None = None) -> dict[int, float]:
    """Return the penalty of each of the best candidate places for making this many `blocks`, in order of place.

    Places are taken from the lowest penalty up. If `among` is given, only its places count.
    """
    penalties = {place: penalty for place, penalty in _penalties(network).items() if among is None or place in among}
    places: list[int] = []
    for penalty, group in itertools.groupby(sorted(penalties, key=penalties.__getitem__), penalties.__getitem__):
        # Places that break a fusion are taken only while there are too few to make the blocks at all.
        capacity = (blocks - 1 if penalty >= FUSION_PENALTY else PLACES_PER_BLOCK * blocks) - len(places)
        alike = list(group)
        # If there are too many, divide them into equal shares, and take the middle one of each.
        picks = np.linspace(0, len(alike), min(max(capacity, 0), len(alike)), endpoint=False)
        places += [alike[int(pick + len(alike) / len(picks) / 2)] for pick in picks]
    return {place: penalties[place] for place in sorted(places)} if blocks > 1 else {}


def best_cuts(times: Sequence[float], penalties: Sequence[float], blocks: int) -> list[int]:
    """Choose the cuts that join pieces of these `times` into even `blocks`, by dynamic programming.

    It minimises the sum of the blocks' squared times and the cuts' weighted penalties. Cut c follows piece c, and has
    `penalties[c]`.
    """
    blocks = min(blocks, len(times))
    # Boundary b lies before piece b, and the last one at the end. ends[b] is the time up to it, in mean block times.
    ends = np.concatenate([[0], np.cumsum(times)]) * blocks / sum(times)
    # cost[a, b] is that of a block from boundary a to boundary b, with the penalty of the cut at b.
    cost = (ends[None, :] - ends[:, None]) ** 2 + PENALTY_WEIGHT * np.array([0, *penalties, 0])
    cost[np.tril_indices(len(ends))] = np.inf  # a block must end after its start
    best = cost[0]  # best[b] is the least cost of reaching boundary b with the blocks so far
    starts = []  # for each block after the first, its best start by its end
    for _ in range(blocks - 1):
        totals = best[:, None] + cost
        starts.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    boundaries = [len(times)]
    for start_of in reversed(starts):
        boundaries.append(int(start_of[boundaries[-1]]))
    return [boundary - 1 for boundary in reversed(boundaries[1:])]


def _penalties(network: OnnxNetwork) -> dict[int, float]:
    """Return the penalty of each place at which a cut is allowed.

    That is the number of tensors that cross the cut, less the fewest that cross any cut which breaks no fusion. To it
    are added `FUSION_PENALTY` and `DYNAMIC_SHAPE_PENALTY` where they apply.
    """
    flow = network.flow
    readers: dict[str, list[int]] = {}
    for position, step in enumerate(flow.steps):
        for name in flow.reads[step]:
            readers.setdefault(name, []).append(position)
    # By place: how many tensors cross it, and whether it breaks a fusion, is forbidden, or cuts a varying shape.
    crossing, broken, forbidden, varying = np.zeros((4, len(flow.steps) + 1))
    for position, step in enumerate(flow.steps):
        node = flow.nodes[step]
        for name in node.output:
            own = readers.get(name)
            if not name or not own:
                continue
            kinds = {flow.nodes[flow.steps[reader]].op_type for reader in own}
            crossed = slice(position + 1, own[-1] + 1)  # the places between this step and the tensor's last reader
            crossing[crossed] += 1
            varying[crossed] += name in flow.dynamic_shapes
            # A cut inside an integer kernel would make it run as floats, with other results.
            is_in_kernel = node.op_type in OPENS_INTEGER_KERNEL or kinds == {QUANTISE}
            forbidden[crossed] += is_in_kernel or name in flow.uncuttable
            if node.op_type in FUSED_INTO_NEXT:
                broken[crossed] = 1
            elif kinds <= FUSED_INTO_PREVIOUS:
                # Only the next place: a tensor that waits for others, as a shortcut does, is fused with nothing.
                broken[position + 1] = 1
    places = [place for place in range(1, len(flow.steps)) if not forbidden[place]]
    least = min((crossing[place] for place in places if not broken[place]), default=0)
    penalties = np.maximum(0, crossing - least) + FUSION_PENALTY * broken + DYNAMIC_SHAPE_PENALTY * (varying > 0)
    return {place: float(penalties[place]) for place in places}
