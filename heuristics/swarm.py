"""pyswarms, contained.

Importing it, and each of its constructors, writes report.log and replaces the caller's logging handlers. It also draws
from NumPy's global generator. No other module may import it.
"""

import logging.config
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats

_GLOBALS = threading.RLock()


@contextmanager
def _logging_untouched() -> Iterator[None]:
    with _GLOBALS:
        configure, logging.config.dictConfig = logging.config.dictConfig, lambda config: None
        try:
            yield
        finally:
            logging.config.dictConfig = configure


with _logging_untouched():
    from pyswarms import backend
    from pyswarms.backend.topology import Star


class PsoCoefficients(NamedTuple):
    """The defaults are Clerc and Kennedy's constriction coefficients."""

    inertia: float = 0.7298
    own_best: float = 1.49618
    swarm_best: float = 1.49618
    top_speed: float = 0.5


class Swarm:
    """Particles in the unit cube that minimise a cost. Evaluate `positions`, `tell` their costs, `move`, and repeat."""

    def __init__(self, positions: Floats, pulls: PsoCoefficients, rng: np.random.Generator) -> None:
        self._pulls, self._dice = pulls, rng
        options = {"w": pulls.inertia, "c1": pulls.own_best, "c2": pulls.swarm_best}
        self._swarm = backend.Swarm(position=positions, velocity=np.zeros_like(positions), options=options)
        self._swarm.pbest_pos, self._swarm.pbest_cost = positions.copy(), np.full(len(positions), np.inf)
        self._swarm.best_pos = positions[0].copy()  # or a first round of infinite costs would leave it empty
        with _logging_untouched():
            self._topology, self._speed_limit = Star(), backend.VelocityHandler("unmodified")
            self._walls = backend.BoundaryHandler("nearest")

    @property
    def positions(self) -> Floats:
        """[particle, dimension]. They may be changed in place, as to repair them."""
        positions: Floats = self._swarm.position
        return positions

    @property
    def best_cost(self) -> float:
        return float(self._swarm.best_cost)

    def tell(self, costs: Floats) -> None:
        swarm = self._swarm
        swarm.current_cost = costs
        swarm.pbest_pos, swarm.pbest_cost = backend.compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = self._topology.compute_gbest(swarm)

    def reseed(self, particles: np.ndarray, positions: Floats) -> None:
        """Start these particles afresh, with no speed and no memory."""
        swarm = self._swarm
        swarm.position[particles] = swarm.pbest_pos[particles] = positions
        swarm.velocity[particles], swarm.pbest_cost[particles] = 0.0, np.inf

    def move(self) -> None:
        swarm, speed = self._swarm, self._pulls.top_speed
        with _GLOBALS:
            callers_state = np.random.get_state(legacy=False)
            np.random.seed(self._dice.integers(2**32))
            try:
                swarm.velocity = backend.compute_velocity(swarm, (-speed, speed), self._speed_limit)
            finally:
                np.random.set_state(callers_state)
        cube = np.zeros(swarm.dimensions), np.ones(swarm.dimensions)
        swarm.position = backend.compute_position(swarm, cube, self._walls)
