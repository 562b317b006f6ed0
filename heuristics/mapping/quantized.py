"""Particle swarm optimisation (PSO) in 8-bit fixed point, with positions in uint8 and velocities in int8.

A position gives the probability of each task node being on each processing element. A column is one such element.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.region import Region
from layerplan.heuristics.rng import Rng, between, new_rng

Bytes = NDArray[np.uint8]
FULL = 255
"""The fixed-point value of a probability of 1."""
TOP_SPEED = 127
"""The largest velocity that an int8 holds with either sign."""
INERTIA = 187
"""The inertia weight. It and the two weights below are those of the floating-point swarm, multiplied by 256."""
PULL = 383
"""The cognitive and social coefficients (c1 = c2), which attract a particle to the personal and the global best."""
CONSENSUS_PULL = 26
"""The weight of the attraction to the consensus, which is how often good placements put each node on each element."""


class QuantizedArrays(NamedTuple):
    """The arrays of a quantised swarm. The first three are indexed [particle, node, column]."""

    position: Bytes
    speed: NDArray[np.int8]
    own_best: Bytes
    swarm_best: Bytes
    """[node, column]: the best position of any particle."""
    mask: NDArray[np.bool_]
    """[node, column]: whether the element fits the node."""
    rng: Rng


@inlined
def _renormalise(arrays: QuantizedArrays, particle: int, node: int) -> None:
    """Scale a row to sum to about FULL, with one division. An empty row gets one random element."""
    position = arrays.position
    columns = arrays.mask.shape[1]
    total = 0
    for column in range(columns):
        total += position[particle, node, column]
    while not total:
        column = between(arrays.rng, 0, columns)
        position[particle, node, column] = total = 1 if arrays.mask[node, column] else 0
    reciprocal = (FULL << 16) // total  # has 16 fractional bits, so adding 1 << 15 below rounds to the nearest
    for column in range(columns):
        position[particle, node, column] = (position[particle, node, column] * reciprocal + (1 << 15)) >> 16


@entry_point
def move_particles(arrays: QuantizedArrays, consensus: Bytes, noise: Bytes) -> None:
    """Make one PSO move in integer arithmetic. `noise` holds two random bytes for each entry of each particle."""
    particles, nodes, columns = arrays.position.shape
    for particle in range(particles):
        for node in range(nodes):
            for column in range(columns):
                here = np.int32(arrays.position[particle, node, column])
                own = noise[0, particle, node, column] * (arrays.own_best[particle, node, column] - here)
                swarm = noise[1, particle, node, column] * (arrays.swarm_best[node, column] - here)
                # The inner shift scales the random bytes to [0, 1). The outer one divides by the weights' 256, and
                # adding 128 first makes it round to the nearest.
                speed = (INERTIA * arrays.speed[particle, node, column] + (PULL * (own + swarm) >> 8) + 128) >> 8
                arrays.speed[particle, node, column] = speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
                moved = min(max(here + speed + (CONSENSUS_PULL * consensus[node, column] >> 8), 0), FULL)
                arrays.position[particle, node, column] = moved * arrays.mask[node, column]
            _renormalise(arrays, particle, node)


@entry_point
def reseed_particle(arrays: QuantizedArrays, particle: int) -> None:
    """Give a particle a random position. Each row favours a few elements, as a byte cannot hold tiny probabilities."""
    for node in range(len(arrays.mask)):
        for column in range(arrays.mask.shape[1]):
            draw = between(arrays.rng, 0, 256)
            # The top byte of the eighth power is near 0 for most draws.
            arrays.position[particle, node, column] = (draw**8 >> 56 & FULL) * arrays.mask[node, column]
            arrays.speed[particle, node, column] = 0
        _renormalise(arrays, particle, node)


class Quantized:
    """A swarm in 8-bit fixed point, with the interface of `Particles`."""

    full = float(FULL)

    def __init__(self, region: Region, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        shape = (count, *region.mask.shape)
        position, own_best, swarm_best = (np.zeros(size, np.uint8) for size in (shape, shape, shape[1:]))
        kernel_rng = new_rng(int(rng.integers(2**32)), 0)
        self._arrays = QuantizedArrays(
            position, np.zeros(shape, np.int8), own_best, swarm_best, region.mask, kernel_rng
        )
        self._own_fitness = np.full(count, np.inf)
        self._swarm_fitness = np.inf
        self.reseed(np.arange(count))

    @property
    def matrices(self) -> Bytes:
        """The probabilities [particle, node, column], multiplied by 255."""
        return self._arrays.position

    def tell(self, fitness: Floats) -> None:
        """Record each particle's fitness, and update the personal and global bests."""
        arrays = self._arrays
        better = fitness < self._own_fitness
        arrays.own_best[better] = arrays.position[better]
        self._own_fitness[better] = fitness[better]
        if fitness.min() < self._swarm_fitness:
            arrays.swarm_best[:] = arrays.position[fitness.argmin()]
            self._swarm_fitness = fitness.min()

    def move(self, consensus: Floats | None) -> None:
        """Make one PSO move, with a pull towards `consensus`."""
        arrays = self._arrays
        agreed = np.zeros_like(arrays.swarm_best) if consensus is None else (consensus * FULL).astype(np.uint8)
        move_particles(arrays, agreed, self._rng.integers(256, size=(2, *arrays.position.shape), dtype=np.uint8))

    def reseed(self, particles: Ints) -> None:
        """Give these particles new random positions, and forget their personal bests."""
        for particle in particles:
            reseed_particle(self._arrays, particle)
        self._arrays.own_best[particles] = self._arrays.position[particles]
        self._own_fitness[particles] = np.inf
