"""What a selection's solve is asked for, and the result that it gives."""

from typing import Literal

from layerplan.core.fields import Name
from layerplan.core.result import Result, Sense
from layerplan.core.solver import Goal

Objective = Literal["sum", "fair"]


class SelectionGoal(Goal):
    """What to maximise: the `sum` of weighted scores, or the worst-off task's score with `fair`.

    The fair objective takes each task's score as a fraction of that task's best.
    """

    objective: Objective = "sum"

    @property
    def sense(self) -> Sense:
        """The direction of the objective, which is always maximised."""
        return "max"


class SelectionResult(Result):
    """The answer to a selection: the variant that each task runs, with the status, objective and bound."""

    solution_key = "choice"
    also_checked = ("objective_name",)

    kind: Literal["selection"] = "selection"
    objective_name: Objective = "sum"
    sense: Literal["max"] = "max"
    choice: dict[Name, Name] | None = None
    """The name of each task's variant, or None if no choice was found."""
    total: float | None = None
    """The sum of weight × score, which breaks the fair objective's ties. It is given only with that objective."""
