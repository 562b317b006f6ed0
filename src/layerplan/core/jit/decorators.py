"""How kernels are compiled."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from layerplan.core.jit.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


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
    compiled = numba.njit(function, **_OPTIONS)
    compiled._cache = KernelCache(function)  # what `cache=True` does with numba's own
    return cast(Function, compiled)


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
