"""The random factors on the layers' times. numpy draws them in batches, which is quicker than a kernel can singly."""

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Floats

RUNS_PER_BATCH = 2**16
"""The least size of a batch. A kernel returns after each batch, so that Ctrl-C works. More outgrows the cache."""


class Noise:
    """A source of log-normal factors with median 1, for at least `runs` layer runs at a time."""

    def __init__(self, deviation: float = 0.0, seed: int = 0, runs: int = 1) -> None:
        self._deviation = deviation
        self._rng = np.random.default_rng(seed)
        self.runs = max(RUNS_PER_BATCH, 1 << (runs - 1).bit_length())
        """How many runs a batch serves. It is a power of two, so that a mask can take the place of a modulo."""
        self._factors = np.ones(self.runs if deviation else 1)  # without noise, a single 1 serves all runs

    def batch(self) -> Floats:
        """Draw the next batch. Its length is a power of two."""
        if self._deviation:
            self._rng.standard_normal(out=self._factors)
            self._factors *= self._deviation
            np.exp(self._factors, out=self._factors)
        return self._factors


@kernel
def noisy_time(layer_time: Floats, first: int, count: int, factors: Floats, runs_before: int) -> float:
    """Add up the times of `count` layers from `first` on. The simulation's run n takes factor n, modulo the batch."""
    total = 0.0
    for layer in range(count):
        total += layer_time[first + layer] * factors[(runs_before + layer) & (len(factors) - 1)]
    return total
