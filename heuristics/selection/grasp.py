"""GRASP: construct a choice, improve it, keep the best, and begin again."""

from typing import Literal

import numpy as np

from layerplan.heuristics.selection.workshop import STREAMS, MendingOptions, Workshop, random_choices
from layerplan.instances.budget import Budget
from layerplan.instances.selection.arrays import Priced
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

FROM_THE_BEST = 2
"""How many walks of a round set out from the best choice so far."""


class Options(MendingOptions):
    start: Literal["greedy", "random"] = "greedy"
    """Random starts are the yardstick for what a construction or a population adds."""


def advance(workshop: Workshop, options: Options) -> None:
    """Run one round. The first is a single start, so that there is an answer as early as can be."""
    dice = np.random.default_rng([workshop.budget.seed, workshop.rounds])
    starts = random_choices(workshop.priced, STREAMS if workshop.rounds else 1, dice)
    afresh = len(starts) if options.start == "greedy" else 0
    if afresh and not options.published and workshop.best is not None:
        afresh -= FROM_THE_BEST
        starts[afresh:] = workshop.best
    workshop.mend(starts, swaps=True, steps=options.walk_length(workshop.priced), afresh=afresh)


def solve(priced: Priced, options: Options, budget: Budget) -> Outcome[Ints]:
    with Workshop(priced, budget) as workshop:
        while not workshop.finished:
            advance(workshop, options)
    return Outcome(workshop.best, "grasp")


SOLVER = Solver(solve, Options)
