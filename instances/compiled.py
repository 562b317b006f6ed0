"""How kernels are compiled and cached."""

import functools
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import config, event

Function = TypeVar("Function", bound=Callable[..., Any])

OUR_IMPORTS = re.compile(r"^from (layerplan[\w.]*) import (\w*)", re.MULTILINE)

# Kernels allocate nothing, so they can do without reference counts, which cost more than the search itself.
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Compile a kernel into its callers, where passing whole tuples of arrays would cost more than its work."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def accessor(function: Function) -> Function:
    """Compile a one-line kernel that may return a slice, which numba allows only if it pastes the source in."""
    return cast(Function, numba.njit(function, inline="always", **_OPTIONS))


def entry_point(function: Function) -> Function:
    """Compile a kernel that Python calls, and keep it on disk."""
    users_folder, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(function.__module__)
    try:
        return cast(Function, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # numba found no folder that it can write to
        return cast(Function, numba.njit(function, **_OPTIONS))
    finally:
        config.CACHE_DIR = users_folder


def _sources(module: str, found: dict[str, bytes]) -> dict[str, bytes]:
    """The source of a module, and of all of ours that it has imported, directly or not."""
    if module in sys.modules and module not in found and (path := sys.modules[module].__file__):
        found[module] = Path(path).read_bytes()
        for package, name in OUR_IMPORTS.findall(found[module].decode()):
            _sources(package, found)
            _sources(f"{package}.{name}", found)
    return found


@functools.cache
def _cache_folder(module: str) -> str:
    """A folder per state of the sources, since numba itself misses a change to a callee in another file."""
    digest = hashlib.sha256(b"".join(_sources(module, {}).values()))
    caches = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path raises without a home)
    return str(Path(caches, "layerplan", digest.hexdigest()[:16]))


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = threading.Event()

    def on_start(self, _: object) -> None:
        if not self.announced.is_set():
            self.announced.set()
            print("layerplan: compiling its solvers for this machine, once (10 to 30 s)...", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Tell the user if the block has to compile, and stay silent if it finds everything in the cache."""
    with event.install_listener("numba:compile", _Announcer()):
        yield
