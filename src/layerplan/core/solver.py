"""What a solver is to the rest of the program."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.result import Sense

Solution = TypeVar("Solution")


class Goal(Data):
    """What is asked of a problem, whichever solver answers. Its fields are arguments of `solve`."""

    objective: str

    @property
    def sense(self) -> Sense:
        return "min"


@dataclass(frozen=True)
class Outcome(Generic[Solution]):
    """A solver's unchecked answer. Its bound is in the budget."""

    solution: Solution | None = None
    found_by: str | None = None
    infeasible: bool = False
    """Set only on a proof."""
    reason: str | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """Further keys of the kind's result."""


@dataclass(frozen=True)
class Solver:
    run: Callable[[Any, Any, Budget], Outcome[Any]]
    """Takes the problem's array form, the options and the budget."""
    options: type[Data]
    proves: bool = False
    """Whether it may answer `infeasible`."""
    counts_iterations: bool = True
    """Whether it honours an iteration count. Those that do are compiled, and warmed up by one iteration."""
    refusal: Callable[[Any, Any], str | None] | None = None
    """Names a feature of the problem or the goal that it cannot honour."""
    extra: tuple[str, str] | None = None
    """The optional extra that it needs, and a module which shows that this is installed."""
    load_kernels: Callable[[Any], None] | None = None
    """Given the options, compiles what a trial run would not reach."""
    warm_up: Callable[[], None] | None = None
    """Gets ready what a solve would otherwise start within its time limit, such as a process. `compare` calls it."""


class NoOptions(Data):
    """The options of a solver that has none."""


class PresetOptions(Data):
    """The option of every heuristic that also comes in its plain, published form."""

    preset: Literal["default", "published"] = "default"
    """`published` is the method as first stated, without our improvements."""

    @property
    def published(self) -> bool:
        """Whether the plain method is asked for."""
        return self.preset == "published"
