"""One pass of the beam search, with weights drawn at random so that passes differ."""

import numpy as np

from layerplan.core.deadline import Deadline
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.beam.levels import extend_levels, trace_back
from layerplan.heuristics.scheduling.beam.sequences import sequences_of
from layerplan.heuristics.scheduling.beam.state import Weights, new_beam
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays

BEHIND_WEIGHTS = (0.15, 3.0)
"""The range of `Weights.behind`. A larger weight keeps more deadlines, and a smaller one wastes less."""
LATE_WEIGHTS = (0.5, 3.0)
"""The range of `Weights.late`."""
PRICE_NOISE = 0.03
"""The standard deviation of the logarithm of the factor by which a pass varies each device's price."""
MOST_WORDS = 8_000_000
"""The most 8-byte words that one beam takes, which is 64 MB."""
EFFORT_PER_CALL = 2_000_000
"""The terms that the kernel adds up between two looks at the clock, in a few milliseconds."""


def widest_beam(arrays: ScheduleArrays) -> int:
    """Return the largest width whose history and children stay within the limit on memory."""
    return max(1, MOST_WORDS // (3 * arrays.num_layers + 16 * arrays.num_tasks * arrays.num_devices))


def beam_pass(
    arrays: ScheduleArrays, prices: Floats, width: int, rng: np.random.Generator, deadline: Deadline
) -> Placement | None:
    """Return devices and starts that propose an order, or None if the time runs out or some layer has no device."""
    prices = prices * rng.lognormal(0.0, PRICE_NOISE, len(prices))
    sequences = sequences_of(arrays, prices / prices.sum())
    behind, late = np.exp(rng.uniform(*np.log([BEHIND_WEIGHTS, LATE_WEIGHTS]).T)).tolist()
    weights = Weights(behind, behind * rng.random(), late)
    beam = new_beam(arrays, sequences, width, rng)
    levels = arrays.num_layers
    levels_per_call = 1 + EFFORT_PER_CALL // (width * arrays.num_tasks**2 * arrays.num_devices)
    size = 1
    for level in range(0, levels, levels_per_call):
        size = extend_levels(arrays, sequences, weights, beam, level, min(levels, level + levels_per_call), size)
        if not size or deadline.interrupted:
            return None
    by_level = Placement(*np.zeros((2, levels), np.int64))
    trace_back(beam, by_level)
    by_layer = np.argsort(by_level.option)
    return Placement(by_level.option[by_layer], by_level.start[by_layer] + sequences.shift[np.argsort(sequences.layer)])
