"""Cutting a network into blocks of similar measured time."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.blocks import BlockedModel, block_name
from layerplan.runtime.models.cuts import BREAKS_FUSION, best_cuts, places_to_cut
from layerplan.runtime.models.network import Network
from layerplan.runtime.profiling.kernels import integer_kernels, is_quantised
from layerplan.runtime.profiling.slowest import slowest_block_inputs, slowest_sample
from layerplan.runtime.profiling.timing import Chain

USUAL_BLOCKS = 8
MOST_BLOCKS = 256
SHORTEST_USEFUL_SECONDS = 2e-4
"""Below this, a block's time is mostly that of starting it."""
BLOCKS_PER_WINDOW = 6
ROUGH_RUNS = 3
MOST_REFINEMENTS = 3
"""How often the pieces that are longer than a block should be are given more places, and timed again."""
LOPSIDED = 0.75
"""A block with this share of a model's time leaves the other cuts of little use, and the user is told why."""


class Cutting(NamedTuple):
    """A model in blocks, and what the user should know about where it was cut."""

    model: BlockedModel
    notes: list[str]


def cut(network: Network, device: Device, blocks: int | None, window: float | None = None) -> Cutting:
    """Cut into `blocks`, or as many as the network has places for, by the times of its slowest sample.

    With None, blocks are made short against `window`: the seconds within which tasks must share a device.
    """
    if network.samples:
        slowest = slowest_sample(_blocked(network, []), device)
        network.values = dict(slowest)
    count = blocks or _usual_count(network, device, window)
    allowed = set(range(len(network.flow.steps)))
    while True:
        cuts, times = _even_cuts(network, device, count, allowed, may_break_fusion=blocks is not None)
        if not (harmful := _changing_kernels(network, cuts)):
            break
        allowed -= harmful
    model = _blocked(network, cuts)
    network.forget_all_but(model.blocks)
    if network.samples:
        model.slowest_inputs = slowest_block_inputs(model, device, slowest)
    notes = [_lopsided(model, times)] if count > 1 and max(times) > LOPSIDED * sum(times) else []
    if len(model.blocks) < (blocks or 0):
        made = f"{len(model.blocks)} block{'s' if cuts else ''}"
        notes.append(f"{quoted(network.file.path.name)} comes apart into only {made}.")
    return Cutting(model, notes)


def _usual_count(network: Network, device: Device, window: float | None) -> int:
    time = _rough_times(_blocked(network, []), device)[0]
    wanted = max(USUAL_BLOCKS, math.ceil(BLOCKS_PER_WINDOW * time / window) if window else 0)
    return max(1, min(wanted, MOST_BLOCKS // 4, int(time / SHORTEST_USEFUL_SECONDS)))


def _even_cuts(
    network: Network, device: Device, blocks: int, allowed: set[int], may_break_fusion: bool
) -> tuple[list[int], list[float]]:
    """The places among the `allowed` that make the blocks most even, and those blocks' seconds."""
    places = places_to_cut(network, blocks, allowed)
    if not may_break_fusion:
        places = _sound(places)
    times = _rough_times(_blocked(network, places), device)
    for _ in range(MOST_REFINEMENTS):
        pieces = zip(itertools.pairwise([0, *places, len(network.flow.steps)]), times, strict=True)
        added: dict[int, float] = {}
        for (start, end), time in pieces:
            if (worth := time * blocks / sum(times)) > 1:
                added |= _sound(places_to_cut(network, math.ceil(worth), allowed.intersection(range(start + 1, end))))
        if not added:
            break
        places = dict(sorted((places | added).items()))
        times = _rough_times(_blocked(network, places), device)
    chosen, order = best_cuts(times, list(places.values()), blocks), list(places)
    return [order[index] for index in chosen], list(np.add.reduceat(times, [0, *(index + 1 for index in chosen)]))


def _sound(places: dict[int, float]) -> dict[int, float]:
    return {place: fault for place, fault in places.items() if fault < BREAKS_FUSION}


def _changing_kernels(network: Network, cuts: list[int]) -> set[int]:
    """The cuts to give up, since with them a quantised model would run other integer kernels than it does whole."""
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


def _lopsided(model: BlockedModel, times: list[float]) -> str:
    """Say which block has most of the time, and why it was not cut."""
    flow, index = model.network.flow, int(np.argmax(times))
    nodes = [flow.nodes[step] for step in model.blocks[index].steps]
    if makers := [node.op_type for node in nodes if flow.uncuttable.intersection(node.output)]:
        why = f"no cut can pass through the sequences, or tensors of varying rank, that come from {quoted(makers[0])}"
    else:
        kinds = listed(dict.fromkeys(node.op_type for node in nodes))
        why = f"one operator is never cut, nor are several that run as one, and that block holds {kinds}"
    share = f"{times[index] / sum(times):.0%}"
    return f"In {quoted(model.network.file.path.name)}, {block_name(index)} takes {share} of the time: {why}."


def _blocked(network: Network, places: Iterable[int]) -> BlockedModel:
    steps = network.flow.steps
    return BlockedModel(network, [network.part(steps[a:b]) for a, b in itertools.pairwise([0, *places, len(steps)])])


def _rough_times(model: BlockedModel, device: Device) -> list[float]:
    engines = Engines()
    chain = Chain(model, [engines.load(model.network, block, device, cpu_may_help=True) for block in model.blocks])
    return list(np.min(device.call(lambda: [chain.run() for _ in range(ROUGH_RUNS)]), axis=0))
