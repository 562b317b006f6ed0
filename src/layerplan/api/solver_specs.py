"""Parsing of solver specifications: `grasp`, `highs:formulation=hyperperiod`, `mine.py:solve`, or a function."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from layerplan.api.kind import Kind
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.extras import require_extra
from layerplan.core.fields import Data
from layerplan.core.files.documents import naming
from layerplan.core.solver import Solver
from layerplan.core.user_code import function_in, import_file
from layerplan.core.validation import validated_options

UserFunction = Callable[..., Any]
# As in `mine.py`, `mine.py:solve` or `mine.py:solve:depth=3,width=2`.
USER_FILE_SPEC = re.compile(r"(?P<path>.+\.py)(:(?P<function>\w+))?(:(?P<options>.*))?")


@dataclass(frozen=True)
class BuiltInSolver:
    """One of layerplan's own solvers, with validated options."""

    name: str
    solver: Solver
    options: Data

    @property
    def settings(self) -> dict[str, Any]:
        """The options, as a result records them."""
        return self.options.model_dump(mode="json")


@dataclass(frozen=True)
class UserSolver:
    """A user's function that acts as a solver."""

    name: str
    function: UserFunction
    settings: dict[str, Any]
    """The options that the function is called with, unvalidated."""


def resolve_solver(kind: Kind, solver: str | UserFunction, options: dict[str, Any]) -> BuiltInSolver | UserSolver:
    """Find the solver that a specification names, and merge the options written in it with `options`."""
    if callable(solver):
        return UserSolver(getattr(solver, "__name__", type(solver).__name__), solver, options)
    if match := USER_FILE_SPEC.fullmatch(solver):
        path = match["path"]
        function = match["function"] or "solve"
        return UserSolver(
            f"{path}:{function}", _users_function(Path(path), function), _merged(match["options"], options)
        )
    name, _, written = solver.strip().partition(":")
    if name not in kind.solver_modules:
        raise InputError(unknown("solver", name, kind.solver_modules))
    found = kind.solver(name)
    if found.extra:
        require_extra(*found.extra, f"solver {name}")
    with naming(f"solver {name}"):
        return BuiltInSolver(name, found, validated_options(found.options, _merged(written, options)))


def require_counting(chosen: BuiltInSolver | UserSolver) -> None:
    """Raise `InputError` unless the solver can be limited by an iteration count. A user's own is trusted to stop."""
    if isinstance(chosen, BuiltInSolver) and not chosen.solver.counts_iterations:
        raise InputError(f"solver {chosen.name} does not count iterations; give it a time limit")


def split_solvers(text: str) -> list[str]:
    """Split at commas, except those between one solver's options: `a:x=1,y=2,b` names two solvers."""
    solvers: list[str] = []
    for part in filter(None, map(str.strip, text.split(","))):
        if solvers and re.match(r"\w+=", part) and not USER_FILE_SPEC.fullmatch(part):
            solvers[-1] += f",{part}"
        else:
            solvers.append(part)
    return solvers


def files_behind(solver: str) -> list[Path]:
    """Return the user's Python file that a specification names, in a list that is empty for a built-in solver."""
    match = USER_FILE_SPEC.fullmatch(solver)
    return [Path(match["path"])] if match else []


def _merged(written: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Add the options that are `written` as `a=1,b=2` to a copy of `options`."""
    merged = dict(options)
    for part in filter(None, re.split("[:,]", written or "")):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals:
            raise InputError(f"{quoted(part)} is not an option; write it as name=value")
        if merged.setdefault(key, value) != value:
            raise InputError(f"the option {quoted(key)} is given twice; keep one")
    return merged


def _users_function(path: Path, name: str) -> UserFunction:
    with naming(path):
        if not path.is_file():
            raise InputError("there is no such file")
        return function_in(_imported(path.resolve(), path.stat().st_mtime_ns), name)


@functools.cache
def _imported(path: Path, _modified: int) -> ModuleType:
    """Import a user's file once. The time of modification is only a key of the cache."""
    return import_file(path)
