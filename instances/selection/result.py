"""A choice of variants as results hold it."""

from typing import Literal

from layerplan.core.fields import Name
from layerplan.core.result import Result, Sense
from layerplan.core.solver import Goal

Objective = Literal["sum", "fair"]


class SelectionGoal(Goal):
    objective: Objective = "sum"

    @property
    def sense(self) -> Sense:
        return "max"


class SelectionResult(Result):
    solution_key = "choice"
    also_checked = ("objective_name",)

    kind: Literal["selection"] = "selection"
    objective_name: Objective = "sum"
    sense: Literal["max"] = "max"
    choice: dict[Name, Name] | None = None
    total: float | None = None
    """With the fair objective: the sum of weight × score, which breaks its ties."""
