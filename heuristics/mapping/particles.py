"""Particles on pyswarms: matrices of nodes by elements, whose rows are probability distributions."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.region import Region
from layerplan.heuristics.swarm import PsoCoefficients, Swarm

CONSENSUS_PULL = 0.1


class Particles(Protocol):
    full: float
    """The value that stands for certainty."""

    @property
    def matrices(self) -> NDArray[Any]:
        """[particle, node, column]. They may be changed in place."""

    def tell(self, fitness: Floats) -> None: ...

    def move(self, consensus: Floats | None) -> None: ...

    def reseed(self, particles: Ints) -> None: ...


def random_rows(region: Region, count: int, rng: np.random.Generator) -> Floats:
    rows = rng.random((count, *region.mask.shape))
    for _ in range(2):  # a few likely elements, so that particles differ
        rows *= rows
    return normalised(rows, region)


def normalised(rows: Floats, region: Region) -> Floats:
    """In place. A row that has been clipped to nothing becomes uniform."""
    rows += 1e-12
    rows *= region.mask
    rows /= rows.sum(axis=2, keepdims=True)
    return rows


class Relaxed:
    full = 1.0
    pulls = PsoCoefficients()

    def __init__(self, region: Region, count: int, rng: np.random.Generator) -> None:
        self._region, self._dice = region, rng
        self._swarm = Swarm(self._settled(random_rows(region, count, rng)).reshape(count, -1), self.pulls, rng)

    def _settled(self, rows: Floats) -> Floats:
        return rows

    @property
    def matrices(self) -> Floats:
        return self._swarm.positions.reshape(-1, *self._region.mask.shape)

    def tell(self, fitness: Floats) -> None:
        self._swarm.tell(fitness)

    def move(self, consensus: Floats | None) -> None:
        self._swarm.move()
        rows = self.matrices
        if consensus is not None:
            rows += CONSENSUS_PULL * consensus
        rows[:] = self._settled(normalised(rows, self._region))

    def reseed(self, particles: Ints) -> None:
        rows = self._settled(random_rows(self._region, len(particles), self._dice))
        self._swarm.reseed(particles, rows.reshape(len(particles), -1))


class Discrete(Relaxed):
    """Without the relaxation: after each move every node is on one element, drawn by the odds that the move gave."""

    pulls = PsoCoefficients(top_speed=1.0)

    def _settled(self, rows: Floats) -> Floats:
        odds = rows.cumsum(axis=2)
        drawn = (odds > self._dice.random((*rows.shape[:2], 1)) * odds[:, :, -1:]).argmax(axis=2)
        rows[:] = drawn[:, :, None] == np.arange(rows.shape[2])
        return rows
