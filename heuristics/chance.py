"""Random numbers inside kernels. The state is one integer (SplitMix64), so a stream repeats on any thread."""

import numpy as np
from numpy.typing import NDArray

from layerplan.instances.compiled import inlined

Dice = NDArray[np.uint64]


def new_dice(seed: int, stream: int) -> Dice:
    dice = np.zeros(16, dtype=np.uint64)  # padded, so that two streams never share a cache line
    dice[:1] = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    return dice


@inlined
def uniform(dice: Dice) -> float:
    """A number in [0, 1)."""
    dice[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = dice[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53


@inlined
def between(dice: Dice, low: int, high: int) -> int:
    """A whole number from `low` up to but not including `high`."""
    return low + int(uniform(dice) * (high - low))


@inlined
def chance(dice: Dice, probability: float) -> bool:
    return uniform(dice) < probability
