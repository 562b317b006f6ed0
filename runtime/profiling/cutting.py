"""Cutting a network into blocks of similar measured time."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.cuts import BREAKS_FUSION, best_cuts, places_to_cut
from layerplan.runtime.models.network import Network
from layerplan.runtime.profiling.timing import Chain

USUAL_BLOCKS = 8
MOST_BLOCKS = 256
SHORTEST_USEFUL_SECONDS = 2e-4
"""Below this, a block's time is mostly that of starting it."""
BLOCKS_PER_WINDOW = 6
ROUGH_RUNS = 3


def cut(network: Network, device: Device, blocks: int | None, window: float | None = None) -> BlockedModel:
    """Into `blocks`, or as many as the network has steps for.

    With None, blocks are made short against `window`: the seconds within which tasks must share a device.
    """
    if blocks is None:
        time = _rough_times(_blocked(network, []), device)[0]
        wanted = max(USUAL_BLOCKS, math.ceil(BLOCKS_PER_WINDOW * time / window) if window else 0)
        blocks = max(1, min(wanted, MOST_BLOCKS // 4, int(time / SHORTEST_USEFUL_SECONDS)))
        places = {place: fault for place, fault in places_to_cut(network, blocks).items() if fault < BREAKS_FUSION}
    else:
        places = places_to_cut(network, blocks)
    pieces = _blocked(network, places)
    if len(pieces.blocks) <= blocks:
        return pieces
    order, times = list(places), _rough_times(pieces, device)
    model = _blocked(network, [order[index] for index in best_cuts(times, list(places.values()), blocks)])
    network.forget_all_but(model.blocks)
    return model


def _blocked(network: Network, places: Iterable[int]) -> BlockedModel:
    steps = network.flow.steps
    return BlockedModel(network, [network.part(steps[a:b]) for a, b in itertools.pairwise([0, *places, len(steps)])])


def _rough_times(model: BlockedModel, device: Device) -> list[float]:
    engines = Engines()
    chain = Chain(model, [engines.load(model.network, block, device, cpu_may_help=True) for block in model.blocks])
    return list(np.min(device.call(lambda: [chain.run() for _ in range(ROUGH_RUNS)]), axis=0))
