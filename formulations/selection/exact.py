"""Solve a knapsack's MIP in the solver process, or write it to a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from layerplan.formulations.bounds.selection.grain import grain_of, rounded_down
from layerplan.formulations.process import HighsJob, notes_on, seconds_to_build
from layerplan.instances.budget import Budget
from layerplan.instances.selection.arrays import Knapsack, fits, worth
from layerplan.instances.vectors import Floats, Ints

ENTRIES_PER_ROW = 10
"""This many coefficients take as long to build as a row of a schedule's MIP."""


def seconds_to_start(knapsack: Knapsack) -> float:
    return seconds_to_build((knapsack.use.size + 4 * len(knapsack.value)) / ENTRIES_PER_ROW)


def _scaled(knapsack: Knapsack) -> Knapsack:
    """The knapsack with bytes and nanojoules brought into the range of a MIP solver's absolute tolerances.

    The factors are powers of two, which round nothing.
    """
    in_range = ((knapsack.use >= 1e-3) | (knapsack.use == 0)).all(axis=0) & (knapsack.room <= 1e6)
    scale = np.ldexp(1.0, np.where(in_range, 0, 16 - np.frexp(knapsack.room)[1]))
    return knapsack._replace(use=knapsack.use * scale, room=knapsack.room * scale)


class ExactRun(HighsJob):
    """HiGHS at work on a knapsack. What it finds goes into the budget."""

    def __init__(
        self, knapsack: Knapsack, budget: Budget, seconds: float, start: Ints | None, refused: Sequence[Ints] = ()
    ) -> None:
        arguments = _scaled(knapsack), start, refused
        super().__init__("layerplan.formulations.selection.model:ChoiceModel", arguments, seconds, 1, budget.seed)
        self.knapsack, self.budget = knapsack, budget
        self._grain = grain_of(knapsack.value)
        self.best: Ints | None = None
        self.overdrawn: Ints | None = None
        """Its latest answer, if that fits only within HiGHS's tolerance."""

    def collect(self, wait: float) -> None:
        for message in self.news(wait):
            if message.kind == "bound":
                self.budget.record_bound(rounded_down(message.value, self._grain))
                continue
            self.overdrawn = None if fits(self.knapsack, message.value) else message.value
            if self.overdrawn is None and self.budget.record_objective(worth(self.knapsack, message.value)):
                self.best = message.value

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_on(self)


def export(knapsack: Knapsack, allowed: np.ndarray, shares: Floats | None, path: Path) -> None:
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
