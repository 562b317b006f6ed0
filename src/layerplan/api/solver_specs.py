"""Solvers as users name them: `grasp`, `highs:formulation=hyperperiod`, `mine.py:solve`, or a function."""

import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from layerplan.api.kind import Kind
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.extras import require_extra
from layerplan.core.fields import Data
from layerplan.core.files.documents import naming
from layerplan.core.solver import Solver
from layerplan.core.validation import validated_options

UserFunction = Callable[..., Any]
USERS_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<function>\w+))?(:(?P<options>.*))?")


@dataclass(frozen=True)
class BuiltIn:
    name: str
    solver: Solver
    options: Data

    @property
    def settings(self) -> dict[str, Any]:
        return self.options.model_dump(mode="json")


@dataclass(frozen=True)
class UsersOwn:
    name: str
    function: UserFunction
    settings: dict[str, Any]


def resolve_solver(kind: Kind, solver: str | UserFunction, options: dict[str, Any]) -> BuiltIn | UsersOwn:
    if callable(solver):
        return UsersOwn(getattr(solver, "__name__", type(solver).__name__), solver, options)
    if match := USERS_FILE.fullmatch(solver):
        path, function = match["path"], match["function"] or "solve"
        return UsersOwn(f"{path}:{function}", _users_function(Path(path), function), _merged(match["options"], options))
    name, _, written = solver.strip().partition(":")
    if name not in kind.solver_modules:
        raise InputError(unknown("solver", name, kind.solver_modules))
    found = kind.solver(name)
    if found.extra:
        require_extra(*found.extra, f"solver {name}")
    with naming(f"solver {name}"):
        return BuiltIn(name, found, validated_options(found.options, _merged(written, options)))


def require_counting(chosen: BuiltIn | UsersOwn) -> None:
    if not (isinstance(chosen, BuiltIn) and chosen.solver.counts_iterations):
        raise InputError(f"solver {chosen.name} does not count iterations; give it a time limit")


def split_solvers(text: str) -> list[str]:
    """Split at commas, except those between one solver's options: `a:x=1,y=2,b` names two solvers."""
    solvers: list[str] = []
    for part in filter(None, map(str.strip, text.split(","))):
        if solvers and re.match(r"\w+=", part) and not USERS_FILE.fullmatch(part):
            solvers[-1] += f",{part}"
        else:
            solvers.append(part)
    return solvers


def files_behind(solver: str) -> list[Path]:
    return [Path(match["path"])] if (match := USERS_FILE.fullmatch(solver)) else []


def _merged(written: str | None, options: dict[str, Any]) -> dict[str, Any]:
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
        members = _run_file(path.resolve(), path.stat().st_mtime_ns)
        functions: dict[str, UserFunction] = {key: value for key, value in members.items() if callable(value)}
        if name not in functions:
            raise InputError(unknown("function", name, functions))
    return functions[name]


@functools.cache
def _run_file(path: Path, _modified: int) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(f"layerplan_user_{path.stem}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    try:
        # Not the spec's loader, which would leave a __pycache__ in the user's folder.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"cannot be imported: {type(error).__name__}: {error}") from error
    return module.__dict__
