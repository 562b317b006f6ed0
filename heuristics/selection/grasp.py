"""GRASP: construct a choice, improve it, keep the best, and begin again."""

from typing import Literal

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.selection.driver import STREAMS, MendingOptions, SearchDriver, random_choices
from layerplan.instances.selection.arrays import Relaxation

FROM_THE_BEST = 2
"""How many walks of a round set out from the best choice so far."""


class Options(MendingOptions):
    start: Literal["greedy", "random"] = "greedy"
    """Random starts are the yardstick for what a construction or a population adds."""


def advance(driver: SearchDriver, options: Options) -> None:
    """Run one round. The first is a single start, so that there is an answer as early as can be."""
    rng = np.random.default_rng([driver.budget.seed, driver.rounds])
    starts = random_choices(driver.relaxation, STREAMS if driver.rounds else 1, rng)
    afresh = len(starts) if options.start == "greedy" else 0
    if afresh and not options.published and driver.best is not None:
        afresh -= FROM_THE_BEST
        starts[afresh:] = driver.best
    driver.mend(starts, swaps=True, steps=options.walk_length(driver.relaxation), afresh=afresh)


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    with SearchDriver(relaxation, budget) as driver:
        while not driver.finished:
            advance(driver, options)
    return Outcome(driver.best, "grasp")


SOLVER = Solver(solve, Options)
