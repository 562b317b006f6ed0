"""Importing a Python file that the user names, and finding a function in it."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from layerplan.core.errors import InputError, unknown

MODULE_PREFIX = "layerplan_user_"
"""What the name of a user's module starts with, so that a file such as `json.py` hides no other module."""


def import_file(path: Path) -> ModuleType:
    """Run a user's file as a new module, and return that."""
    spec = importlib.util.spec_from_file_location(f"{MODULE_PREFIX}{path.stem}", path)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    try:
        # Not the spec's loader, which would leave a __pycache__ in the user's folder.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot be imported: {type(error).__name__}: {error}") from error
    return module


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    """Return a module's function, or raise `InputError` with the nearest names."""
    functions: dict[str, Callable[..., Any]] = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(unknown("function", name, functions))
    return functions[name]
