"""What a mapping solve is asked for, and what it returns."""

from typing import Literal

from pydantic import ConfigDict

from layerplan.core.result import Result
from layerplan.core.solver import Goal


class MappingGoal(Goal):
    """What a mapping solve aims at: the least cost, or only a first valid placement."""

    objective: Literal["cost"] = "cost"
    first: bool = False
    """Stop at the first valid placement."""


class MappingResult(Result):
    """The answer to a mapping problem: each node's element, and what that means for links and running tasks."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    solution_key = "placement"

    kind: Literal["mapping"] = "mapping"
    objective_name: Literal["cost"] = "cost"
    sense: Literal["min"] = "min"
    placement: dict[str, str] | None = None
    """Each node's element."""
    max_hops: int | None = None
    """The hop limit that was in force: for `auto`, the one that it chose."""
    lost: dict[str, list[str]] | None = None
    """The elements taken from each running task."""
    link_load: list[tuple[str, str, float]] | None = None
    """From, to and traffic of each link in use, with every edge on one shortest path."""
