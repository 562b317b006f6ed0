"""Particles as fixed-point hardware would hold them: positions in uint8, speeds in int8, adjacency in bitmasks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.region import Region
from layerplan.heuristics.rng import Rng, between, new_rng

Bytes = NDArray[np.uint8]
FULL, TOP_SPEED = 255, 127
INERTIA, PULL, CONSENSUS_PULL = 187, 383, 26
"""The relaxed swarm's coefficients, in 256ths."""


class Flock(NamedTuple):
    position: Bytes
    speed: NDArray[np.int8]
    own_best: Bytes
    swarm_best: Bytes
    mask: NDArray[np.bool_]
    rng: Rng


@inlined
def _renormalise(flock: Flock, particle: int, node: int) -> None:
    """One division a row, for the reciprocal. An empty row gets one random element."""
    position, columns, total = flock.position, flock.mask.shape[1], 0
    for column in range(columns):
        total += position[particle, node, column]
    while not total:
        column = between(flock.rng, 0, columns)
        position[particle, node, column] = total = 1 if flock.mask[node, column] else 0
    reciprocal = (FULL << 16) // total
    for column in range(columns):
        position[particle, node, column] = (position[particle, node, column] * reciprocal + (1 << 15)) >> 16


@entry_point
def fly(flock: Flock, consensus: Bytes, noise: Bytes) -> None:
    """`noise` holds two random bytes for each entry of each particle."""
    particles, nodes, columns = flock.position.shape
    for particle in range(particles):
        for node in range(nodes):
            for column in range(columns):
                here = np.int32(flock.position[particle, node, column])
                own = noise[0, particle, node, column] * (flock.own_best[particle, node, column] - here)
                swarm = noise[1, particle, node, column] * (flock.swarm_best[node, column] - here)
                speed = (INERTIA * flock.speed[particle, node, column] + (PULL * (own + swarm) >> 8) + 128) >> 8
                flock.speed[particle, node, column] = speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
                moved = min(max(here + speed + (CONSENSUS_PULL * consensus[node, column] >> 8), 0), FULL)
                flock.position[particle, node, column] = moved * flock.mask[node, column]
            _renormalise(flock, particle, node)


@entry_point
def scatter(flock: Flock, particle: int) -> None:
    """A few likely elements a row: a byte cannot hold a share of hundreds."""
    for node in range(len(flock.mask)):
        for column in range(flock.mask.shape[1]):
            draw = between(flock.rng, 0, 256)
            flock.position[particle, node, column] = (draw**8 >> 56 & FULL) * flock.mask[node, column]
            flock.speed[particle, node, column] = 0
        _renormalise(flock, particle, node)


class Quantized:
    full = float(FULL)

    def __init__(self, region: Region, count: int, rng: np.random.Generator) -> None:
        self._dice, shape = rng, (count, *region.mask.shape)
        position, own_best, swarm_best = (np.zeros(size, np.uint8) for size in (shape, shape, shape[1:]))
        bits = new_rng(int(rng.integers(2**32)), 0)
        self._flock = Flock(position, np.zeros(shape, np.int8), own_best, swarm_best, region.mask, bits)
        self._own_fitness, self._swarm_fitness = np.full(count, np.inf), np.inf
        self.reseed(np.arange(count))

    @property
    def matrices(self) -> Bytes:
        return self._flock.position

    def tell(self, fitness: Floats) -> None:
        flock, better = self._flock, fitness < self._own_fitness
        flock.own_best[better], self._own_fitness[better] = flock.position[better], fitness[better]
        if fitness.min() < self._swarm_fitness:
            flock.swarm_best[:], self._swarm_fitness = flock.position[fitness.argmin()], fitness.min()

    def move(self, consensus: Floats | None) -> None:
        flock = self._flock
        agreed = np.zeros_like(flock.swarm_best) if consensus is None else (consensus * FULL).astype(np.uint8)
        fly(flock, agreed, self._dice.integers(256, size=(2, *flock.position.shape), dtype=np.uint8))

    def reseed(self, particles: Ints) -> None:
        for particle in particles:
            scatter(self._flock, particle)
        self._flock.own_best[particles], self._own_fitness[particles] = self._flock.position[particles], np.inf
