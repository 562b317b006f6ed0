"""Where compiled kernels are kept.

numba's own cache misses a change to a callee in another file, ignores a folder that it can only read, falls back on
writing into the install, and fails the solve when the disk is full.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from numba.core import caching
from numba.core.runtime import rtsys

OUR_IMPORTS = re.compile(r"^from (layerplan[\w.]*) import (\w*)", re.MULTILINE)
PLUMBING = re.compile(r"layerplan\.instances\.(errors|extras|fields|files|kernel_cache|memory|validation)\b")
"""No kernel can use these, so a change to them costs no compilation."""


def _sources(module: str, found: dict[str, bytes]) -> dict[str, bytes]:
    """The source of a module, and of all of ours that it has imported, directly or not."""
    if module in found or module not in sys.modules or PLUMBING.match(module):
        return found
    found[module] = Path(sys.modules[module].__file__ or os.devnull).read_bytes()
    for package, name in OUR_IMPORTS.findall(found[module].decode()):
        _sources(package, found)
        _sources(f"{package}.{name}", found)
    return found


@functools.cache
def _folder_of(module: str) -> str:
    """One for each state of the sources, wherever they are installed."""
    digest = hashlib.sha256(b"".join(_sources(module, {}).values()))
    caches = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path raises without a home)
    # Without a home the ~ stays, and would become a folder in the working directory.
    return os.devnull if caches.startswith("~") else str(Path(caches, "layerplan", digest.hexdigest()[:16]))


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        locator = cls(function, file)
        locator._cache_path = _folder_of(function.__module__)
        return locator


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """What cannot be read or saved is compiled again."""

    _impl_class = _Entries

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first loading all that numba needs to compile, which is a third of a command's start-up."""
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save_overload(signature, compiled)
        except OSError as error:
            _warn_once(error.strerror)


@functools.cache
def _warn_once(cause: str | None) -> None:
    fix = "set XDG_CACHE_HOME to a writable folder, or every run will compile again"
    print(f"layerplan: cannot keep the compiled code ({cause}); {fix}", file=sys.stderr)
