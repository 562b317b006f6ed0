"""Particles on pyswarms: matrices of nodes by elements, whose rows are probability distributions.

A region is the part of the accelerator that a swarm ranges over, and each of its elements is a column.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.mapping.region import Region
from layerplan.heuristics.swarm import PsoCoefficients, Swarm

CONSENSUS_PULL = 0.1
"""How far each move draws a particle towards the best placements. A larger value converges sooner."""


class Particles(Protocol):
    """What the swarm's loop needs from its particles, whether relaxed, discrete or quantised."""

    full: float
    """The value that stands for certainty."""

    @property
    def matrices(self) -> NDArray[Any]:
        """Each node's probability of being on each element, as [particle, node, column]. It may be changed in place."""

    def tell(self, fitness: Floats) -> None:
        """Record each particle's fitness, lower being better, and update the personal and global bests."""

    def move(self, consensus: Floats | None) -> None:
        """Make one PSO move, with a pull towards `consensus`, the [node, column] fractions of good placements."""

    def reseed(self, particles: Ints) -> None:
        """Give these particles new random positions."""


def random_rows(region: Region, count: int, rng: np.random.Generator) -> Floats:
    """Draw `count` random particles, each row of which favours a few elements."""
    rows = rng.random((count, *region.mask.shape))
    for _ in range(2):  # the fourth power leaves a few likely elements, so that particles differ
        rows *= rows
    return normalised(rows, region)


def normalised(rows: Floats, region: Region) -> Floats:
    """Scale each row in place to sum to 1 over the elements that fit. A row of zeros becomes uniform."""
    rows += 1e-12
    rows *= region.mask
    rows /= rows.sum(axis=2, keepdims=True)
    return rows


class Relaxed:
    """Particles in the continuous relaxation, where a node may be spread over several elements."""

    full = 1.0
    coefficients = PsoCoefficients()

    def __init__(self, region: Region, count: int, rng: np.random.Generator) -> None:
        self._region = region
        self._rng = rng
        self._swarm = Swarm(self._settled(random_rows(region, count, rng)).reshape(count, -1), self.coefficients, rng)

    def _settled(self, rows: Floats) -> Floats:
        """Return the rows in the form that this kind of particle keeps. Relaxed ones stay as they are."""
        return rows

    @property
    def matrices(self) -> Floats:
        """The probabilities [particle, node, column], as a view of the swarm's positions."""
        return self._swarm.positions.reshape(-1, *self._region.mask.shape)

    def tell(self, fitness: Floats) -> None:
        """Record each particle's fitness, and update the personal and global bests."""
        self._swarm.tell(fitness)

    def move(self, consensus: Floats | None) -> None:
        """Make one PSO move, add the pull towards `consensus`, and normalise the rows again."""
        self._swarm.move()
        rows = self.matrices
        if consensus is not None:
            rows += CONSENSUS_PULL * consensus
        rows[:] = self._settled(normalised(rows, self._region))

    def reseed(self, particles: Ints) -> None:
        """Give these particles new random positions."""
        rows = self._settled(random_rows(self._region, len(particles), self._rng))
        self._swarm.reseed(particles, rows.reshape(len(particles), -1))


class Discrete(Relaxed):
    """Particles without the relaxation: after each move every node is on one element, sampled from its row."""

    coefficients = PsoCoefficients(top_speed=1.0)

    def _settled(self, rows: Floats) -> Floats:
        """Draw one column from each row's distribution, and set it to 1 and the others to 0, in place."""
        cumulative = rows.cumsum(axis=2)
        drawn = (cumulative > self._rng.random((*rows.shape[:2], 1)) * cumulative[:, :, -1:]).argmax(axis=2)
        rows[:] = drawn[:, :, None] == np.arange(rows.shape[2])
        return rows
