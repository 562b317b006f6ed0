"""GRASP for selections: construct a randomised greedy choice, improve it by local search, keep the best, repeat.

A choice is one variant for each task.
"""

from typing import Literal

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.selection.driver import STREAMS, SelectionDriver, TabuOptions, random_choices
from layerplan.instances.selection.arrays import Relaxation

STARTS_FROM_INCUMBENT = 2
"""How many of a round's searches start from the incumbent. More intensify the search, and fewer diversify it."""


class Options(TabuOptions):
    """The options of GRASP for a selection."""

    start: Literal["greedy", "random"] = "greedy"
    """How each start is made. Random starts are the baseline for what a construction or a population adds."""


def advance(driver: SelectionDriver, options: Options) -> None:
    """Run one round. The first is a single start, so that there is an answer as early as can be."""
    rng = np.random.default_rng([driver.budget.seed, driver.rounds])
    starts = random_choices(driver.relaxation, STREAMS if driver.rounds else 1, rng)
    from_scratch = len(starts) if options.start == "greedy" else 0
    if from_scratch and not options.published and driver.incumbent is not None:
        from_scratch -= STARTS_FROM_INCUMBENT
        starts[from_scratch:] = driver.incumbent
    driver.improve(starts, swaps=True, steps=options.tabu_steps(driver.relaxation), from_scratch=from_scratch)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    """Run rounds until the budget is spent, and return the best choice that fits."""
    with SelectionDriver(relaxation, budget) as driver:
        while not driver.finished:
            advance(driver, options)
    return Outcome(driver.incumbent, "grasp")


SOLVER = Solver(solve, Options)
