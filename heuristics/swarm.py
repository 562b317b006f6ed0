"""Global-best particle swarm optimisation (PSO) by pyswarms, without that library's side effects.

Importing pyswarms, and each of its constructors, writes report.log and replaces the caller's logging handlers. It also
draws from NumPy's global generator. This module undoes both, so no other module may import pyswarms.
"""

import logging.config
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats

_GLOBALS_LOCK = threading.RLock()
"""Held while the logging configuration or NumPy's global generator is swapped out."""


@contextmanager
def _logging_untouched() -> Iterator[None]:
    """Ignore attempts to configure logging while the block runs."""
    with _GLOBALS_LOCK:
        configure = logging.config.dictConfig
        logging.config.dictConfig = lambda config: None
        try:
            yield
        finally:
            logging.config.dictConfig = configure


with _logging_untouched():
    from pyswarms import backend
    from pyswarms.backend.topology import Star


class PsoCoefficients(NamedTuple):
    """The weights in a particle's velocity update. The defaults are Clerc and Kennedy's constriction coefficients."""

    inertia: float = 0.7298
    """The share of its velocity that a particle keeps (w). Higher explores more."""
    own_best: float = 1.49618
    """The cognitive coefficient (c1): the attraction to the particle's own best position."""
    swarm_best: float = 1.49618
    """The social coefficient (c2): the attraction to the swarm's best position. Higher converges sooner."""
    top_speed: float = 0.5
    """The limit on each component of a velocity, as a share of the unit cube's side."""


class Swarm:
    """Particles in the unit cube that minimise a cost. Evaluate `positions`, `tell` their costs, `move`, and repeat."""

    def __init__(self, positions: Floats, coefficients: PsoCoefficients, rng: np.random.Generator) -> None:
        self._coefficients = coefficients
        self._rng = rng
        options = {"w": coefficients.inertia, "c1": coefficients.own_best, "c2": coefficients.swarm_best}
        self._swarm = backend.Swarm(position=positions, velocity=np.zeros_like(positions), options=options)
        self._swarm.pbest_pos = positions.copy()
        self._swarm.pbest_cost = np.full(len(positions), np.inf)
        self._swarm.best_pos = positions[0].copy()  # or a first round of infinite costs would leave it empty
        with _logging_untouched():
            self._topology = Star()
            self._velocity_handler = backend.VelocityHandler("unmodified")
            self._boundary_handler = backend.BoundaryHandler("nearest")

    @property
    def positions(self) -> Floats:
        """The positions, as [particle, dimension]. The caller may change them in place, for example to repair them."""
        positions: Floats = self._swarm.position
        return positions

    @property
    def best_cost(self) -> float:
        """The lowest cost that any particle has had."""
        return float(self._swarm.best_cost)

    def tell(self, costs: Floats) -> None:
        """Take the cost of each current position, and update each particle's best and the swarm's."""
        swarm = self._swarm
        swarm.current_cost = costs
        swarm.pbest_pos, swarm.pbest_cost = backend.compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = self._topology.compute_gbest(swarm)

    def reseed(self, particles: np.ndarray, positions: Floats) -> None:
        """Restart these particles at `positions`, with no velocity and no best position of their own."""
        swarm = self._swarm
        swarm.position[particles] = swarm.pbest_pos[particles] = positions
        swarm.velocity[particles] = 0.0
        swarm.pbest_cost[particles] = np.inf

    def move(self) -> None:
        """Update every particle's velocity and then its position, which stays inside the unit cube."""
        swarm = self._swarm
        speed = self._coefficients.top_speed
        with _GLOBALS_LOCK:
            callers_state = np.random.get_state(legacy=False)
            np.random.seed(self._rng.integers(2**32))
            try:
                swarm.velocity = backend.compute_velocity(swarm, (-speed, speed), self._velocity_handler)
            finally:
                np.random.set_state(callers_state)
        cube = np.zeros(swarm.dimensions), np.ones(swarm.dimensions)
        swarm.position = backend.compute_position(swarm, cube, self._boundary_handler)
