"""The record that describes one kind of problem: workload, selection, plan or mapping.

`solve`, `check`, `generate` and `compare` know a kind only through its record.
"""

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
    """The class of its options. Each field needs a default and a description, which the command line shows."""

    def generate(self, parameters: Any, seed: int, number: int) -> Document:
        """Return the `number`-th problem for these parameters and seed, as a document. Its `origin` key is kept."""


@dataclass(frozen=True)
class Kind:
    """One kind of problem: its classes, its reader, its checker, its solvers and its generator.

    Solvers and generators are given by the names of their modules, so that loading and checking a problem import
    neither numba nor Pyomo.
    """

    name: str
    """What files and messages call it, such as `workload`."""
    family: str
    """The name of its folder in packages such as `instances` and `reports`. For a workload, it is `scheduling`."""
    command: str
    """The command that solves it."""
    problem: type[Problem]
    goal: type[Goal]
    """The class that says what a solve may be asked for, such as its objective."""
    result: type[Result]
    format_score: Callable[[Document], int]
    """A function that counts a document's keys that are typical of this kind. The kind that scores most parses it."""
    parse: Callable[[Document, Path], Problem]
    """A function that validates a document, given the folder that the paths in it are relative to."""
    check: Callable[[Any, Any], Verdict]
    """The checker, which takes the problem and a result that holds a solution."""
    solver_modules: dict[str, str]
    """The module of each solver, by its name. The module defines `SOLVER`, unless written as `module:OTHER_NAME`."""
    generator_module: str | None = None
    """The module that makes random problems of this kind, if there is one."""
    read_table: Callable[[Any, Path], Document] | None = None
    """A function that reads a result that was exported as CSV."""

    @functools.cached_property
    def pipeline(self) -> Pipeline[Any]:
        """The steps that run around each of this kind's solvers, imported on first use."""
        return cast(Pipeline[Any], importlib.import_module(f"layerplan.strategies.{self.family}.pipeline").PIPELINE)

    @property
    def generator(self) -> Generator | None:
        """The module that makes random instances, if this kind has one."""
        return cast(Generator, importlib.import_module(self.generator_module)) if self.generator_module else None

    def solver(self, name: str) -> Solver:
        """Import and return the built-in solver of this name."""
        module, _, member = self.solver_modules[name].partition(":")
        return cast(Solver, getattr(importlib.import_module(module), member or "SOLVER"))
