"""Loading the user's Python functions, which a task's `steps` name as in `call: app.py:resize`.

Only `profile` and the executor load them.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.core.files.paths import stated_path
from layerplan.core.user_code import function_in, import_file
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.pipelines.function_thread import FunctionThread


class Function(NamedTuple):
    """A step's function, and the thread of its task on which it is called."""

    name: str
    """The file's name and the function's, as in `app.py:resize`."""
    code: Callable[[Any, Tensors], object]
    sha256: str
    """The hash of its file."""
    thread: FunctionThread


class Functions:
    """Imports each file once, and keeps a thread for each task that has functions."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[Path, ModuleType] = {}
        self._threads: dict[str, FunctionThread] = {}

    @property
    def files(self) -> list[Path]:
        """The Python files that have been loaded."""
        return list(self._modules)

    def load(self, task_name: str, call: str) -> Function:
        """Return the function that a step's `call` names, and refuse one that cannot take a job and its values."""
        file, _, name = call.rpartition(":")
        given = stated_path(self._folder, file)
        path = given.resolve()
        with naming(f"task {quoted(task_name)}: {given}"):
            if not path.is_file():
                raise InputError("there is no such file")
            if path not in self._modules:
                self._modules[path] = _imported_by_the_program(path) or import_file(path)
            code = function_in(self._modules[path], name)
            _require_two_parameters(name, code)
        if task_name not in self._threads:
            self._threads[task_name] = FunctionThread(task_name)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        return Function(f"{given.name}:{name}", code, sha256, self._threads[task_name])

    def close(self) -> None:
        """Let the tasks' threads end."""
        for thread in self._threads.values():
            thread.close()


def _imported_by_the_program(path: Path) -> ModuleType | None:
    """Return the user's own module for this file, if there is one, so that the steps see the program's globals."""
    for name, module in list(sys.modules.items()):
        if name == "__main__" or name.rpartition(".")[2] == path.stem:
            file = getattr(module, "__file__", None)
            if file and Path(file).resolve() == path:
                return module
    return None


def _require_two_parameters(name: str, code: Callable[..., Any]) -> None:
    try:
        inspect.signature(code).bind("job", "values")
    except TypeError:
        raise InputError(f"{name} must take two arguments; define it as `def {name}(job, values)`") from None
    except ValueError:  # a compiled function need not state its parameters
        return
