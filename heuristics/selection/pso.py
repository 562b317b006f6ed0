"""A particle swarm on a relaxed choice matrix: each variant has a height from 0 to 1, and the highest wins."""

import numpy as np
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.selection.driver import MendingOptions, SearchDriver, relaxed_choice
from layerplan.heuristics.swarm import PsoCoefficients, Swarm
from layerplan.instances.selection.arrays import Knapsack, Relaxation

PARTICLES, PUBLISHED_PARTICLES = 16, 30
PATIENCE = 20
"""Moves without a better choice, after which the weaker half of the swarm starts afresh."""


class Options(MendingOptions):
    particles: int | None = Field(default=None, ge=2, le=200)


def _rounded(knapsack: Knapsack, positions: Floats) -> Ints:
    """[particle, task]. Each variant's number rides in the low digits of its height, so one maximum finds both."""
    variants = len(knapsack.task)
    heights = (positions * 2**30).astype(np.int64) * variants + np.arange(variants)
    choices: Ints = np.maximum.reduceat(heights, knapsack.first[:-1], axis=1) % variants
    return choices


def _point_at(positions: Floats, choices: Ints) -> None:
    """Move particles to where they round to these choices."""
    np.minimum(positions, 0.9, out=positions)
    np.put_along_axis(positions, choices, 1.0, axis=1)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    knapsack, rng, ours = relaxation.knapsack, np.random.default_rng(budget.seed), not options.published
    size = options.particles or (PARTICLES if ours else PUBLISHED_PARTICLES)
    swarm = Swarm(rng.random((size, len(knapsack.task))), PsoCoefficients(), rng)
    if ours:
        _point_at(swarm.positions[:1], relaxed_choice(relaxation)[None])
    with SearchDriver(relaxation, budget) as driver:
        stale = 0
        while True:
            record, choices = driver.value, _rounded(knapsack, swarm.positions)
            values = driver.mend(choices, swaps=ours, steps=options.walk_length(relaxation))
            if driver.finished:
                return Outcome(driver.best, "pso")
            if ours:
                _point_at(swarm.positions, choices)
            swarm.tell(-values)
            swarm.move()
            stale = 0 if driver.value > record else stale + 1
            if ours and stale and stale % PATIENCE == 0:
                weaker = np.argsort(values, kind="stable")[: size // 2]
                swarm.reseed(weaker, rng.random((len(weaker), len(knapsack.task))))


SOLVER = Solver(solve, Options)
