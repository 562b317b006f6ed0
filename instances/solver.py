"""What a solver is to the rest of the program."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data

Solution = TypeVar("Solution")


@dataclass(frozen=True)
class Outcome(Generic[Solution]):
    """A solver's unchecked answer. Its bound is in the budget."""

    solution: Solution | None = None
    found_by: str | None = None
    infeasible: bool = False
    """Set only on a proof."""
    reason: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Solver:
    run: Callable[[Any, Any, Budget], Outcome[Any]]
    """Takes the problem's array form, the options and the budget."""
    options: type[Data]
    proves: bool = False
    """Whether it may answer `infeasible`."""
    counts_iterations: bool = True
    """Whether it honours an iteration count. Those that do are compiled, and warmed up by one iteration."""
