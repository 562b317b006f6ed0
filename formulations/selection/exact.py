"""Solve a knapsack's MIP in the solver process, or write it to a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import start_highs_job
from layerplan.formulations.selection.granularity import granularity_of, rounded_down
from layerplan.instances.selection.arrays import Knapsack, fits, objective_of

ENTRIES_PER_ROW = 10
"""This many coefficients take as long to build as a row of a schedule's MIP."""


def estimate_rows(knapsack: Knapsack) -> float:
    """Return the size of the knapsack's MIP, as a number of usual rows. Its own rows are few, but long."""
    # Besides its uses, each variant counts as 4 entries: for its variable, and its terms in other rows and the goal.
    return (knapsack.use.size + 4 * len(knapsack.value)) / ENTRIES_PER_ROW


def _scaled(knapsack: Knapsack) -> Knapsack:
    """Scale resources such as bytes and nanojoules into the range of a MIP solver's absolute tolerances.

    The factors are powers of two, which round nothing.
    """
    in_range = ((knapsack.use >= 1e-3) | (knapsack.use == 0)).all(axis=0) & (knapsack.capacity <= 1e6)
    # A resource that is out of range gets a capacity between 2**15 and 2**16.
    scale = np.ldexp(1.0, np.where(in_range, 0, 16 - np.frexp(knapsack.capacity)[1]))
    return knapsack._replace(use=knapsack.use * scale, capacity=knapsack.capacity * scale)


def start_highs(
    knapsack: Knapsack, budget: Budget, seconds: float, start: Ints | None, refused: Sequence[Ints] = ()
) -> ExactRun[Ints]:
    """Start HiGHS on the knapsack from the choice `start`, if there is one, and without the `refused` choices."""
    builder = "layerplan.formulations.selection.model:ChoiceModel"
    job = start_highs_job(builder, (_scaled(knapsack), start, refused), seconds, 1, budget.seed)
    granularity = granularity_of(knapsack.value)

    def objective_if_it_fits(choice: Ints) -> float | None:
        return objective_of(knapsack, choice) if fits(knapsack, choice) else None

    return ExactRun(job, budget, objective_if_it_fits, lambda bound: rounded_down(bound, granularity))


def export(knapsack: Knapsack, allowed: np.ndarray, shares: Floats | None, path: Path) -> None:
    """Write the MIP to `path`, with variants that are not `allowed` fixed at 0. `shares` makes the objective fair.

    A variant's share is its score over its task's best score. The fair objective is the smallest share chosen.
    """
    from layerplan.formulations.export import write_model
    from layerplan.formulations.selection.model import ChoiceModel

    formulation = ChoiceModel(_scaled(knapsack), shares=shares)
    for variable, is_allowed in zip(formulation.model.take.values(), allowed.tolist(), strict=True):
        variable.setub(int(is_allowed))
    remarks = [
        "take(t_v) is variant v of task t, both counted from 0 in the file's order.",
        "capacity(r) counts the resources from 0 in the order of their names.",
        "A resource with very small or very large amounts is scaled by a power of two.",
    ]
    write_model(formulation.model, path, remarks)
