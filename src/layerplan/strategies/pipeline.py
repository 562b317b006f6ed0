"""The steps around every solver of every problem: compile, presolve and bound, search, and explain a failure.

Each problem's folder has a `stages.py`, which presolves an instance and hands it to `search`, and a `pipeline.py`,
which fills in a `Pipeline`. Checking the answer is left to `layerplan.solve`, which checks users' own solvers too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from layerplan.core.budget import Budget
from layerplan.core.errors import InputError, OutOfTimeError
from layerplan.core.fields import Data, Problem
from layerplan.core.solver import Goal, Outcome, Solver

Compiled = TypeVar("Compiled")
Solution = TypeVar("Solution")
NO_PROOFS = "(A heuristic gives no proofs; `--solver auto` does.)"


class Presolved(NamedTuple):
    """What is known about an instance before any search."""

    instance: Any = None
    """The instance in the form that solvers take, or None if it is proven to have no answer."""
    bound: float | None = None
    """A value that no answer can beat."""
    certificate: str | None = None
    """Without an instance: why there is no answer, in the user's terms."""


class Request(NamedTuple):
    """What a solve is asked to do with a problem."""

    goal: Any
    """The problem's own kind of `Goal`."""
    solver: Solver
    options: Data
    """Of the solver's own type."""
    budget: Budget
    start_from: Any = None
    """An earlier result that the answer should change as little as it can. Only a workload's solve takes one."""


def search(
    presolved: Presolved, run: Callable[[Any, Any, Budget], Outcome[Solution]], options: Data, budget: Budget
) -> Outcome[Solution]:
    """Record the presolve's bound and call a solver's `run`, unless the presolve has proven that nothing fits."""
    if presolved.instance is None:
        return Outcome(infeasible=True, reason=presolved.certificate)
    if presolved.bound is not None:
        budget.record_bound(presolved.bound)
    return run(presolved.instance, options, budget)


@dataclass(frozen=True)
class Pipeline(Generic[Compiled]):
    """One problem's steps from the user's data to an unchecked answer in the user's terms."""

    compile: Callable[[Any, Request], Compiled]
    """Turns the problem into arrays, and reserves the time that checking an answer will take."""
    optimise: Callable[[Compiled, Request], Outcome[Any]]
    """Presolves and searches, as often as the objective needs, and gives the solution in the user's names."""
    export: Callable[[Any, Any, Path, dict[str, object]], None]
    """Writes the MIP of a problem and a goal to a file, given the model's options."""
    sample: Callable[[], Problem]
    """Makes a tiny problem whose solving reaches every kernel, so that they are compiled before any time limit."""
    explain: Callable[[Compiled, Outcome[Any], Request], Outcome[Any]] = lambda compiled, outcome, request: outcome
    """Adds the reason, and perhaps fixes, to an outcome that has no solution."""
    load_kernels: Callable[[Any], None] = lambda goal: None
    """Compiles the kernels that only some goals need, and that solving the `sample` therefore does not reach."""

    def run(
        self, problem: Problem, goal: Goal, solver: Solver, options: Data, budget: Budget, start_from: Any = None
    ) -> Outcome[Any]:
        """Solve the problem. Only a solver that `proves` may call it infeasible."""
        if solver.refusal and (feature := solver.refusal(problem, goal)):
            raise InputError(f"this solver cannot honour {feature}; use auto, highs or grasp")
        request = Request(goal, solver, options, budget, start_from)
        try:
            compiled = self.compile(problem, request)
            outcome = self.optimise(compiled, request)
        except OutOfTimeError as error:
            return Outcome(reason=str(error))
        if outcome.solution is None:
            outcome = self.explain(compiled, outcome, request)
        if outcome.infeasible and not solver.proves:
            return replace(outcome, infeasible=False, reason=f"{outcome.reason} {NO_PROOFS}")
        return outcome
