"""The decorators that compile kernels, the solvers' inner loops, to machine code with numba.

| Decorator     | Who may call the function | Use it for                                                   |
|---------------|---------------------------|--------------------------------------------------------------|
| `entry_point` | Python and other kernels  | The outermost function of a search. It is cached on disk.    |
| `kernel`      | Only other kernels        | Any step of a search.                                        |
| `inlined`     | Only other kernels        | A step that is so short and frequent that its call counts.   |
| `pasted`      | Other kernels             | A step that returns a slice.                                 |

No kernel may allocate an array: Python allocates all working memory and passes it in. Kernels release the GIL, do
not check indices, and divide by zero as numpy does, without raising. To test a `kernel`, call it from an
`entry_point`. A named tuple arrives by reference, so a kernel reads its fields by name and cannot unpack it.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

from layerplan.core.jit.cache import KernelCache
from layerplan.core.jit.compilers import EntryPointCompiler, KernelCompiler
from layerplan.core.jit.references import by_reference

Function = TypeVar("Function", bound=Callable[..., Any])


# Kernels allocate nothing, so they can do without reference counts (`_nrt`), which cost more than the search itself.
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _KernelOnlyDispatcher(CPUDispatcher):  # type: ignore[misc]
    """A compiled function that refuses calls from Python.

    It is compiled without the wrapper that unpacks Python arguments, which saves compilation time. numba's own
    dispatcher would jump to the missing wrapper, and crash the interpreter.
    """

    def __call__(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise TypeError(f"only other kernels can call {self.__name__}; call it from an @entry_point function")

    def add_overload(self, compiled: Any) -> None:
        """Remember the code for one signature, without offering it to Python."""
        self.overloads[tuple(compiled.signature.args)] = compiled


class _EntryPointDispatcher(CPUDispatcher):  # type: ignore[misc]
    """A compiled function that takes named tuples by reference."""

    def typeof_pyval(self, value: object) -> Any:
        """Return the numba type of an argument."""
        value_type = by_reference(super().typeof_pyval(value))
        self._types_active_call.add(value_type)  # which keeps the type alive
        return value_type


def _for_kernels_only(function: Function, **options: bool) -> Function:
    compiled = numba.njit(function, no_cpython_wrapper=True, pipeline_class=KernelCompiler, **options, **_OPTIONS)
    if isinstance(compiled, CPUDispatcher):  # under NUMBA_DISABLE_JIT it is the plain function
        compiled.__class__ = _KernelOnlyDispatcher
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call. Calling it from Python raises `TypeError`."""
    return _for_kernels_only(function)


def inlined(function: Function) -> Function:
    """Compile a `kernel` into each of its callers. That is slower to compile, so measure whether it pays."""
    return _for_kernels_only(function, forceinline=True)


def pasted(function: Function) -> Function:
    """Compile a kernel by pasting its source into its callers. Only such a kernel may return a slice."""
    return cast(Function, numba.njit(function, inline="always", **_OPTIONS))


def entry_point(function: Function) -> Function:
    """Compile a kernel that Python calls, and cache it on disk together with all the kernels that it calls."""
    compiled = numba.njit(function, pipeline_class=EntryPointCompiler, **_OPTIONS)
    if isinstance(compiled, CPUDispatcher):
        compiled.__class__ = _EntryPointDispatcher
    compiled._cache = KernelCache(function)  # what `cache=True` does with numba's own cache
    return cast(Function, compiled)


class _CompilationAnnouncer(event.Listener):  # type: ignore[misc]
    """A listener to numba that tells the user, once in a process, that kernels are being compiled."""

    announced = threading.Event()

    def __init__(self, on_first: Callable[[], object] | None) -> None:
        self._on_first = on_first

    def on_start(self, _: object) -> None:
        """As a compilation starts, print the notice (once per process) and call `on_first` (once per listener)."""
        if not self.announced.is_set():
            self.announced.set()
            print("layerplan: compiling its solvers for this machine, once (half a minute or so)...", file=sys.stderr)
        if self._on_first:
            self._on_first()
            self._on_first = None

    def on_end(self, _: object) -> None:
        """Do nothing when a compilation ends. numba requires the method."""


@contextmanager
def announcing_compilation(on_first: Callable[[], object] | None = None) -> Iterator[None]:
    """Tell the user and call `on_first` if the block has to compile. Stay silent if everything is in the cache."""
    with event.install_listener("numba:compile", _CompilationAnnouncer(on_first)):
        yield
