"""What a mapping solve is asked for, and what it returns."""

from typing import Literal

from pydantic import ConfigDict

from layerplan.core.result import Result
from layerplan.core.solver import Goal


class MappingGoal(Goal):
    """What a mapping solve aims at: the least cost, or only a first valid placement."""

    objective: Literal["cost"] = "cost"
    first: bool = False
    """Whether to stop at the first valid placement, whatever it costs."""


class MappingResult(Result):
    """The answer to a mapping problem: each node's element, and what that means for links and running tasks."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    solution_key = "placement"

    kind: Literal["mapping"] = "mapping"
    objective_name: Literal["cost"] = "cost"
    sense: Literal["min"] = "min"
    placement: dict[str, str] | None = None
    """The name of each node's element, or None if no placement was found."""
    max_hops: int | None = None
    """The hop limit that was in force. Under `max_hops: auto`, it is the one that was chosen."""
    lost: dict[str, list[str]] | None = None
    """The elements taken from each running task."""
    link_load: list[tuple[str, str, float]] | None = None
    """The source, the target and the traffic of each link in use, with every edge on one shortest path."""
