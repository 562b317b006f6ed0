"""Particle swarm optimisation (PSO) for selections, on a continuous relaxation of the choice.

A particle gives each variant a height from 0 to 1, and each task takes its highest variant. The shared local search
then repairs that choice. Unless the preset is `published`, it also improves it, and the particle moves to the result.

A choice is one variant for each task.
"""

import numpy as np
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.selection.driver import SelectionDriver, TabuOptions, relaxed_choice
from layerplan.heuristics.swarm import PsoCoefficients, Swarm
from layerplan.instances.selection.arrays import Knapsack, Relaxation

PARTICLES = 16
"""The default size of the swarm. It is small, because each particle gets a long tabu search at each move."""
PUBLISHED_PARTICLES = 30
"""The size of the swarm with `preset=published`."""
PATIENCE = 20
"""The weaker half of the swarm starts afresh after this many moves without a better choice.

A smaller value explores more.
"""


class Options(TabuOptions):
    """The options of PSO for a selection."""

    particles: int | None = Field(default=None, ge=2, le=200)
    """The size of the swarm. None leaves it to the preset."""


def _rounded(knapsack: Knapsack, positions: Floats) -> Ints:
    """Return each particle's choice, as [particle, task].

    `positions` is [particle, variant]. Each height becomes the integer `scaled_height * variants + variant`, so the
    maximum over a task's variants, modulo `variants`, is the number of the highest one.
    """
    variants = len(knapsack.task)
    heights = (positions * 2**30).astype(np.int64) * variants + np.arange(variants)
    choices: Ints = np.maximum.reduceat(heights, knapsack.first[:-1], axis=1) % variants
    return choices


def _point_at(positions: Floats, choices: Ints) -> None:
    """Move particles so that they round to these choices: the chosen variants get height 1, and the others less."""
    np.minimum(positions, 0.9, out=positions)
    np.put_along_axis(positions, choices, 1.0, axis=1)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    """Move the swarm until the budget is spent, and return the best choice that fits."""
    knapsack = relaxation.knapsack
    rng = np.random.default_rng(budget.seed)
    enhanced = not options.published
    size = options.particles or (PARTICLES if enhanced else PUBLISHED_PARTICLES)
    swarm = Swarm(rng.random((size, len(knapsack.task))), PsoCoefficients(), rng)
    if enhanced:
        _point_at(swarm.positions[:1], relaxed_choice(relaxation)[None])
    with SelectionDriver(relaxation, budget) as driver:
        moves_without_gain = 0
        while True:
            objective_before = driver.objective
            choices = _rounded(knapsack, swarm.positions)
            values = driver.improve(choices, swaps=enhanced, steps=options.tabu_steps(relaxation))
            if driver.finished:
                return Outcome(driver.incumbent, "pso")
            if enhanced:
                _point_at(swarm.positions, choices)
            swarm.tell(-values)
            swarm.move()
            moves_without_gain = 0 if driver.objective > objective_before else moves_without_gain + 1
            if enhanced and moves_without_gain and moves_without_gain % PATIENCE == 0:
                weaker = np.argsort(values, kind="stable")[: size // 2]
                swarm.reseed(weaker, rng.random((len(weaker), len(knapsack.task))))


SOLVER = Solver(solve, Options)
