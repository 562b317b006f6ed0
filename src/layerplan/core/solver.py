"""The interface between a solver and the rest of the program: its description, its options and its outcome.

A kernel is a function that numba compiles. Kernels are loaded or compiled before a solve's clock starts.
"""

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
    """The name of what is optimised, such as `response` or `cost`."""

    @property
    def sense(self) -> Sense:
        """Whether the objective is minimised or maximised."""
        return "min"


@dataclass(frozen=True)
class Outcome(Generic[Solution]):
    """A solver's unchecked answer. Any bound that the solver proved is recorded in its `Budget`, and not here."""

    solution: Solution | None = None
    """The best answer that the solver found, or None."""
    found_by: str | None = None
    """The method that found the solution, where a solver runs several."""
    infeasible: bool = False
    """Whether the solver has proven that there is no solution. Failing to find one is not enough."""
    reason: str | None = None
    """Why there is no solution, in words for the user."""
    notes: tuple[str, ...] = ()
    """Remarks for the user, which the result passes on."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further keys for the result, which only this kind of problem has."""


@dataclass(frozen=True)
class Solver:
    """One entry in a problem's table of solvers: how to run it, and what it can and cannot do."""

    run: Callable[[Any, Any, Budget], Outcome[Any]]
    """The function that solves. It takes the compiled instance (the problem as arrays), the options and the budget."""
    options: type[Data]
    """The class that validates its options."""
    proves: bool = False
    """Whether it may answer `infeasible`."""
    counts_iterations: bool = True
    """Whether it honours an iteration count. Such a solver's kernels are loaded by a trial run of one iteration."""
    refusal: Callable[[Any, Any], str | None] | None = None
    """A function of the problem and the goal that names a feature which the solver cannot honour, or gives None."""
    extra: tuple[str, str] | None = None
    """The optional extra that it needs, and a module which shows that this is installed."""
    load_kernels: Callable[[Any], None] | None = None
    """A function of the options that compiles the kernels which a run of one iteration would not reach."""
    load_kernels_for: Callable[[Any, Any], None] | None = None
    """A function of the problem and the goal that compiles the kernels which only some solves need."""
    warm_up: Callable[[], None] | None = None
    """A function that starts ahead of time what a solve needs, such as a worker process. `compare` calls it."""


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
