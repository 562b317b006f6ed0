"""One record per kind of problem. Adding a solver is one new file and one row here."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data, Problem
from layerplan.instances.files.documents import Document
from layerplan.instances.result import Result, Verdict
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.loader import parse_workload
from layerplan.instances.scheduling.schedule import ScheduleResult
from layerplan.instances.scheduling.workload import Workload
from layerplan.instances.solver import Outcome, Solver


class Pipeline(Protocol):
    """A kind's module in `strategies`: what surrounds each of its solvers."""

    def run(self, problem: Any, solver: Solver, options: Data, budget: Budget) -> Outcome[Any]: ...

    def export(self, problem: Any, path: Path, options: dict[str, object]) -> None: ...

    def sample(self) -> Problem: ...


@dataclass(frozen=True)
class Kind:
    """Modules are named and not imported, so that loading and checking never pay for numba or Pyomo."""

    name: str
    problem: type[Problem]
    result: type[Result]
    parse: Callable[[Document, Path], Problem]
    check: Callable[[Any, Any], Verdict]
    pipeline_module: str
    solver_modules: dict[str, str]
    """Each module has a `SOLVER`."""

    @property
    def pipeline(self) -> Pipeline:
        return cast(Pipeline, importlib.import_module(self.pipeline_module))


WORKLOAD = Kind(
    name="workload",
    problem=Workload,
    result=ScheduleResult,
    parse=parse_workload,
    check=check_schedule,
    pipeline_module="layerplan.strategies.scheduling.pipeline",
    solver_modules={
        "auto": "layerplan.strategies.scheduling.auto",
        "highs": "layerplan.strategies.scheduling.highs",
        "grasp": "layerplan.heuristics.scheduling.grasp",
    },
)
KINDS = {kind.name: kind for kind in [WORKLOAD]}


def kind_of(problem: Problem) -> Kind:
    for kind in KINDS.values():
        if isinstance(problem, kind.problem):
            return kind
    raise InputError(f"expected a problem, such as `layerplan.load` returns, and got a {type(problem).__name__}")


def kind_of_document(document: Document) -> Kind:
    """The kind that knows most of the document's keys."""
    return max(KINDS.values(), key=lambda kind: len(document.keys() & kind.problem.model_fields.keys()))
