"""A random number generator for numba kernels: SplitMix64.

Its whole state is one integer that the caller holds, so a seed gives the same numbers on any thread.
"""

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import kernel

Rng = NDArray[np.uint64]
"""A generator, whose first element is its state. Every draw updates it in place."""


def new_rng(seed: int, stream: int) -> Rng:
    """Return a generator for this seed. Each value of `stream` gives an independent sequence."""
    rng = np.zeros(16, dtype=np.uint64)  # padded, so that two streams never share a cache line
    rng[:1] = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    return rng


@kernel
def uniform(rng: Rng) -> float:
    """Draw a number in [0, 1)."""
    # The constants are SplitMix64's. The top 53 bits of its result fill a float's mantissa.
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53


@kernel
def between(rng: Rng, low: int, high: int) -> int:
    """Draw a whole number from `low` up to but not including `high`."""
    return low + int(uniform(rng) * (high - low))


@kernel
def chance(rng: Rng, probability: float) -> bool:
    """Return True with the given probability."""
    return uniform(rng) < probability
