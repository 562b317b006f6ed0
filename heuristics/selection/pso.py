"""A particle swarm on a relaxed choice matrix: each variant has a height from 0 to 1, and the highest wins."""

import numpy as np
from pydantic import Field

from layerplan.heuristics.selection.workshop import MendingOptions, Workshop, favourites
from layerplan.heuristics.swarm import Pulls, Swarm
from layerplan.instances.budget import Budget
from layerplan.instances.selection.arrays import Knapsack, Priced
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Floats, Ints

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


def solve(priced: Priced, options: Options, budget: Budget) -> Outcome[Ints]:
    knapsack, dice, ours = priced.knapsack, np.random.default_rng(budget.seed), not options.published
    size = options.particles or (PARTICLES if ours else PUBLISHED_PARTICLES)
    swarm = Swarm(dice.random((size, len(knapsack.task))), Pulls(), dice)
    if ours:
        _point_at(swarm.positions[:1], favourites(priced)[None])
    with Workshop(priced, budget) as workshop:
        stale = 0
        while True:
            record, choices = workshop.value, _rounded(knapsack, swarm.positions)
            values = workshop.mend(choices, swaps=ours, steps=options.walk_length(priced))
            if workshop.finished:
                return Outcome(workshop.best, "pso")
            if ours:
                _point_at(swarm.positions, choices)
            swarm.tell(-values)
            swarm.move()
            stale = 0 if workshop.value > record else stale + 1
            if ours and stale and stale % PATIENCE == 0:
                weaker = np.argsort(values, kind="stable")[: size // 2]
                swarm.reseed(weaker, dice.random((len(weaker), len(knapsack.task))))


SOLVER = Solver(solve, Options)
