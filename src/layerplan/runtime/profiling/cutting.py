"""Cutting a network into blocks of similar measured time, which become the layers that the scheduler places.

A place is a position where a cut is possible: place p lies just before the operator `network.flow.steps[p]`. A piece is
the part between two neighbouring places. The pieces are timed, and then joined into blocks. Each candidate place has a
penalty, which is high if many tensors cross it, or if it separates operators that a runtime would fuse.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.blocks import BlockedModel, block_name
from layerplan.runtime.models.cuts import FUSION_PENALTY, best_cuts, places_to_cut
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.profiling.kernels import integer_kernels, is_quantised
from layerplan.runtime.profiling.slowest import slowest_block_inputs, slowest_sample
from layerplan.runtime.profiling.timing import EngineChain

USUAL_BLOCKS = 8
"""The default number of blocks in a model.

A larger value gives the scheduler more freedom, and adds overhead.
"""
MOST_BLOCKS = 256
"""The most blocks that the user may ask for. An automatically chosen number is at most a quarter of this."""
SHORTEST_USEFUL_SECONDS = 2e-4
"""The least mean time of a block when their number is chosen automatically. Shorter ones are mostly overhead."""
BLOCKS_PER_WINDOW = 6
"""How many blocks should fit into the gcd of the tasks' periods. A larger value makes the blocks shorter."""
ROUGH_RUNS = 3
"""How many times each piece is run while cuts are chosen. The fastest run gives its time.

A larger value balances the blocks better on a noisy machine.
"""
MOST_REFINEMENTS = 3
"""The most rounds in which pieces that are longer than a block should be are subdivided and timed again."""
DOMINANT_SHARE = 0.75
"""A block with this fraction of a model's time leaves the other cuts of little use, and the user is told why."""


class CutModel(NamedTuple):
    """A model in blocks, and what the user should know about where it was cut."""

    model: BlockedModel
    notes: list[str]


def cut(network: OnnxNetwork, device: RuntimeDevice, blocks: int | None, window: float | None = None) -> CutModel:
    """Cut a network into `blocks` of even time on its slowest sample, or into as many as it has places for.

    If `blocks` is None, they are made short against `window`: the gcd of the tasks' periods in seconds, within which
    tasks must share a device.
    """
    if network.samples:
        slowest = slowest_sample(_blocked(network, []), device)
        network.values = dict(slowest)
    count = blocks or _usual_count(network, device, window)
    allowed = set(range(len(network.flow.steps)))
    # Cut again, without the harmful places, until no cut changes a quantised model's kernels.
    while True:
        cuts, times = _even_cuts(network, device, count, allowed, may_break_fusion=blocks is not None)
        harmful = _changing_kernels(network, cuts)
        if not harmful:
            break
        allowed -= harmful
    model = _blocked(network, cuts)
    network.forget_all_but(model.blocks)
    if network.samples:
        model.slowest_inputs = slowest_block_inputs(model, device, slowest)
    notes = [_imbalance_note(model, times)] if count > 1 and max(times) > DOMINANT_SHARE * sum(times) else []
    if len(model.blocks) < (blocks or 0):
        made = f"{len(model.blocks)} block{'s' if cuts else ''}"
        notes.append(f"{quoted(network.file.path.name)} comes apart into only {made}.")
    return CutModel(model, notes)


def _usual_count(network: OnnxNetwork, device: RuntimeDevice, window: float | None) -> int:
    """Return the number of blocks to make when the user gives none."""
    time = _rough_times(_blocked(network, []), device)[0]
    wanted = max(USUAL_BLOCKS, math.ceil(BLOCKS_PER_WINDOW * time / window) if window else 0)
    return max(1, min(wanted, MOST_BLOCKS // 4, int(time / SHORTEST_USEFUL_SECONDS)))


def _even_cuts(
    network: OnnxNetwork, device: RuntimeDevice, blocks: int, allowed: set[int], may_break_fusion: bool
) -> tuple[list[int], list[float]]:
    """Return the places among the `allowed` that make the blocks most even, and those blocks' seconds."""
    places = places_to_cut(network, blocks, allowed)
    if not may_break_fusion:
        places = _keeping_fusion(places)
    times = _rough_times(_blocked(network, places), device)
    for _ in range(MOST_REFINEMENTS):
        pieces = zip(itertools.pairwise([0, *places, len(network.flow.steps)]), times, strict=True)
        added: dict[int, float] = {}
        for (start, end), time in pieces:
            blocks_in_piece = time * blocks / sum(times)
            if blocks_in_piece > 1:
                added |= _keeping_fusion(
                    places_to_cut(network, math.ceil(blocks_in_piece), allowed.intersection(range(start + 1, end)))
                )
        if not added:
            break
        places = dict(sorted((places | added).items()))
        times = _rough_times(_blocked(network, places), device)
    chosen = best_cuts(times, list(places.values()), blocks)  # cut i is at the i-th place, just after piece i
    order = list(places)
    first_pieces = [0, *(index + 1 for index in chosen)]  # of each block
    return [order[index] for index in chosen], list(np.add.reduceat(times, first_pieces))


def _keeping_fusion(places: dict[int, float]) -> dict[int, float]:
    """Return the places, with their penalties, that separate no fused operators."""
    return {place: penalty for place, penalty in places.items() if penalty < FUSION_PENALTY}


def _changing_kernels(network: OnnxNetwork, cuts: list[int]) -> set[int]:
    """Return the cuts with which a quantised model would run other integer kernels than it does whole."""
    if not cuts or not is_quantised(network):
        return set()

    def kernels(places: list[int]) -> object:
        return integer_kernels(network, _blocked(network, places).blocks)

    whole = kernels([])
    if kernels(cuts) == whole:
        return set()
    kept: list[int] = []
    for place in cuts:
        if kernels([*kept, place]) == whole:
            kept.append(place)
    return set(cuts) - set(kept)


def _imbalance_note(model: BlockedModel, times: list[float]) -> str:
    """Say which block has most of the time, and why it was not cut."""
    flow = model.network.flow
    index = int(np.argmax(times))
    nodes = [flow.nodes[step] for step in model.blocks[index].steps]
    if producers := [node.op_type for node in nodes if flow.uncuttable.intersection(node.output)]:
        why = (
            f"no cut can pass through the sequences, or tensors of varying rank, that come from {quoted(producers[0])}"
        )
    else:
        kinds = listed(dict.fromkeys(node.op_type for node in nodes))
        why = f"one operator is never cut, nor are several that run as one, and that block holds {kinds}"
    share = f"{times[index] / sum(times):.0%}"
    return f"In {quoted(model.network.file.path.name)}, {block_name(index)} takes {share} of the time: {why}."


def _blocked(network: OnnxNetwork, places: Iterable[int]) -> BlockedModel:
    """Return the network as the blocks that lie between these places. With none, it is one block."""
    steps = network.flow.steps
    return BlockedModel(
        network, [network.part(steps[start:end]) for start, end in itertools.pairwise([0, *places, len(steps)])]
    )


def _rough_times(model: BlockedModel, device: RuntimeDevice) -> list[float]:
    """Return each block's seconds, as the fastest of a few runs."""
    engines = Engines()
    chain = EngineChain(
        model, [engines.load(model.network, block, device, cpu_may_help=True) for block in model.blocks]
    )
    return list(np.min(device.call(lambda: [chain.run() for _ in range(ROUGH_RUNS)]), axis=0))
