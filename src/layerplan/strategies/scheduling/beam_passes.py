"""Passes of the beam search side by side, at the prices that share out the load best.

A *pass* is one run of the beam search, and a *round* is several at once. A pass proposes an *order*: each layer's
device, and the sequence on each device. *Stretching* then finds valid starts for that order, and the largest factor on
all times that it allows. A device's price is an extra cost for time on it, which steers layers to other devices.
"""

import contextlib
import functools
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.jit.decorators import announcing_compilation
from layerplan.core.vectors import Floats
from layerplan.formulations.scheduling.certificates import exceeded_capacity
from layerplan.formulations.scheduling.certificates.loads import PricedLoad, priced_load
from layerplan.formulations.scheduling.schedule_order import order_of
from layerplan.heuristics.scheduling.beam.search import BeamPass, widest_beam
from layerplan.heuristics.scheduling.beam.sequences import suits_beam
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.strategies.scheduling.sample import sample
from layerplan.strategies.scheduling.stretching import can_be_stretched, retimed, widest_stretch

PASSES = 2
"""The least number of passes in a round."""
PRICE_STEPS = 300
"""The most updates of the devices' prices."""
NODES_PER_MOVE = 20
"""With an iteration count, this many nodes count as one move of GRASP. They take about as long."""
WIDTHS_FOR_ANY_SCHEDULE = (4, 16, 16, 64)
"""The widths of the rounds that look for a schedule at the stated times."""


class Round(NamedTuple):
    """What some passes side by side have found."""

    orders: list[Placement]
    """Placements that stand for their order only, since they need not be valid."""
    moves: int
    """The moves of GRASP that the longest pass counts as."""


def can_use_beam(compiled: CompiledWorkload) -> bool:
    """Return whether the beam search can propose orders for this workload, and stretching makes them valid.

    Stretching knows nothing of the capacities that no schedule changes, such as memory.
    """
    return suits_beam(compiled.arrays) and can_be_stretched(compiled) and not exceeded_capacity(compiled)


def load_of(arrays: ScheduleArrays) -> PricedLoad:
    """Bound the busiest device's load in a workload with one period, and price the devices."""
    every_option = np.ones(len(arrays.device), bool)
    return priced_load(arrays, arrays.duration / arrays.period[0], every_option, PRICE_STEPS)


def beam_round(arrays: ScheduleArrays, prices: Floats, width: int, number: int, budget: Budget) -> Round:
    """Make passes of at most this width on all workers. The round's `number` seeds their random choices."""
    width = min(width, widest_beam(arrays))
    streams = range(budget.parallel_runs(PASSES))
    orders: list[Placement | None] = [None for _ in streams]
    nodes = [0 for _ in streams]

    def make_pass(stream: int) -> None:
        search = BeamPass(arrays, prices, width, np.random.default_rng([budget.seed, number, stream]))
        orders[stream] = search.run(budget)
        nodes[stream] = search.nodes_made

    with ThreadPool(budget.workers) as pool:
        pool.share(make_pass, streams, budget.workers)
    return Round(list(filter(None, orders)), 1 + max(nodes) // NODES_PER_MOVE)


def any_schedule(compiled: CompiledWorkload, budget: Budget) -> Placement | None:
    """Return a valid schedule if a few rounds find one. They often do on a board that is too full for GRASP."""
    if budget.interrupted or not can_use_beam(compiled):
        return None
    arrays = compiled.arrays
    prices = load_of(arrays).prices
    with contextlib.suppress(OutOfTimeError):
        for number, width in enumerate(WIDTHS_FOR_ANY_SCHEDULE):
            for order in beam_round(arrays, prices, width, number, budget).orders:
                placement = retimed(compiled, order_of(arrays, order), budget)
                if placement and arrays.power[placement.option].sum() <= arrays.power_limit:
                    return placement
    return None


@functools.cache
def load_kernels() -> None:
    """Compile or load the kernels of the beam search and of stretching, by scheduling a tiny workload."""
    with announcing_compilation():
        compiled = compile_workload(sample())
        placement = any_schedule(compiled, Budget())
        assert placement
        widest_stretch(compiled, compiled, placement, Budget())
