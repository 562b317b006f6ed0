"""The modules that a user's Python file imports from its own folder, found without running any of them.

The standard library's `modulefinder` fails on a folder without `__init__.py`, and on `from . import x` in a script.
"""

import ast
import itertools
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path


def local_modules(script: Path) -> list[Path]:
    """The files that `script` imports from its own folder, directly or not, in the order of their modules' names."""
    folder = script.resolve().parent
    found: dict[str, Path] = {}
    unread = [script.resolve()]
    while unread:
        file = unread.pop()
        for name in _imported_names(file, folder):
            if name not in found and (source := _file_of(name, folder)):
                found[name] = source
                unread.append(source)
    return [found[name] for name in sorted(found)]


def _imported_names(file: Path, folder: Path) -> Iterator[str]:
    """The full name of all that a file in `folder` imports, and of the packages above each. Not all are modules."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # it is compiled code, or else a run that imports it will report the mistake
        return
    package = file.relative_to(folder).parts[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            paths = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            paths = [[*start, *module, alias.name] for alias in node.names]
        else:
            continue
        for path in paths:
            yield from itertools.accumulate(path, "{}.{}".format)  # a, a.b, a.b.c


def _file_of(name: str, folder: Path) -> Path | None:
    """The file in `folder` that holds the module with this full name, if there is one."""
    *packages, module = name.split(".")
    parent = folder.joinpath(*packages)
    spec = PathFinder.find_spec(module, [str(parent)]) if parent.is_dir() else None
    return Path(spec.origin) if spec and spec.origin else None
