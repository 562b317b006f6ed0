"""A placement as results hold it."""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, PlainSerializer, WrapValidator

from layerplan.instances.result import Result
from layerplan.instances.solver import Goal

Load = tuple[str, str, float]


class LinkLoad(Sequence[Load]):
    """A list that is worked out when it is first read, since routing takes as long as placing."""

    def __init__(self, work_out: Callable[[], list[Load]]) -> None:
        self._work_out = work_out

    @functools.cached_property
    def _loads(self) -> list[Load]:
        return self._work_out()

    def __getitem__(self, index: Any) -> Any:
        return self._loads[index]

    def __len__(self) -> int:
        return len(self._loads)

    def __eq__(self, other: object) -> bool:
        return self._loads == other

    def __repr__(self) -> str:
        return repr(self._loads)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._loads,)


def _unless_pending(given: object, validate: Callable[[object], object]) -> object:
    return given if type(given) is LinkLoad else validate(given)


class MappingGoal(Goal):
    objective: Literal["cost"] = "cost"
    first: bool = False
    """Stop at the first valid placement."""


class MappingResult(Result):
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
    link_load: Annotated[list[Load], WrapValidator(_unless_pending), PlainSerializer(list)] | None = None
    """From, to and traffic of each link in use, with every edge on one shortest path."""
