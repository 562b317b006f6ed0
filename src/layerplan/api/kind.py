"""The record that describes one kind of problem. `solve`, `check`, `generate` and `compare` know nothing else of it."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

from layerplan.core.fields import Data, Problem
from layerplan.core.files.documents import Document
from layerplan.core.result import Result, Verdict
from layerplan.core.solver import Goal, Solver
from layerplan.strategies.pipeline import Pipeline


class Generator(Protocol):
    """A kind's generator module in `instances`."""

    GeneratorParameters: type[Data]
    """Its options. Each field needs a default and a description, which the command line shows."""

    def generate(self, recipe: Any, seed: int, number: int) -> Document:
        """The document of the family's `number`-th instance. Anything under its `origin` key is kept."""


@dataclass(frozen=True)
class Kind:
    """Modules are named and not imported, so that loading and checking never pay for numba or Pyomo."""

    name: str
    family: str
    """The name of its folder in `instances`, `reports` and the others."""
    command: str
    """The command that solves it."""
    problem: type[Problem]
    goal: type[Goal]
    result: type[Result]
    likeness: Callable[[Document], int]
    """How many signs of this kind a document shows. The kind with most reads it."""
    parse: Callable[[Document, Path], Problem]
    check: Callable[[Any, Any], Verdict]
    """Takes the problem, and a result that holds a solution."""
    solver_modules: dict[str, str]
    """Each module has a `SOLVER`. `module:NAME` picks another."""
    generator_module: str | None = None
    read_table: Callable[[Any, Path], Document] | None = None
    """Reads a result that was exported as CSV."""

    @functools.cached_property
    def pipeline(self) -> Pipeline[Any]:
        return cast(Pipeline[Any], importlib.import_module(f"layerplan.strategies.{self.family}.pipeline").PIPELINE)

    @property
    def generator(self) -> Generator | None:
        return cast(Generator, importlib.import_module(self.generator_module)) if self.generator_module else None

    def solver(self, name: str) -> Solver:
        module, _, member = self.solver_modules[name].partition(":")
        return cast(Solver, getattr(importlib.import_module(module), member or "SOLVER"))
