"""The disk cache of kernels, the functions that numba compiles. It replaces parts of numba's own cache.

numba's own cache misses a change to a callee in another file, ignores a folder that it can only read, falls back on
writing into the install, fails the solve when the disk is full, and runs the machine code in a damaged file.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys
from typing_extensions import Self

from layerplan.core.files.cache_folder import cache_folder

OUR_IMPORTS = re.compile(r"^from (layerplan[\w.]*) import (\w*)", re.MULTILINE)
"""The pattern of a line that imports from layerplan, with the module and the first name as its groups."""
PLUMBING = re.compile(r"layerplan\.core\.(errors|extras|fields|files|jit\.cache|memory|validation)\b")
"""The modules that no kernel can use, so that a change to them costs no compilation."""
CHECKSUM_BYTES = hashlib.sha256().digest_size


def _sources(module: str, found: dict[str, bytes]) -> dict[str, bytes]:
    """Add to `found` the source of a module and of all of ours that it imports, directly or not, and return it."""
    if module in found or module not in sys.modules or PLUMBING.match(module):
        return found
    found[module] = Path(sys.modules[module].__file__ or os.devnull).read_bytes()
    for package, name in OUR_IMPORTS.findall(found[module].decode()):
        _sources(package, found)
        _sources(f"{package}.{name}", found)  # the imported name may itself be a module
    return found


@functools.cache
def _folder_of(module: str) -> str:
    """Return the cache folder for a module's kernels. Its name is a hash of all the source that they can depend on."""
    digest = hashlib.sha256(b"".join(_sources(module, {}).values()))
    numba_folder = os.environ.get("NUMBA_CACHE_DIR")
    folder = Path(numba_folder, "layerplan") if numba_folder else cache_folder()
    return str(folder / digest.hexdigest()[:16])


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Tells numba which folder holds a function's compiled code."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        """Return the locator for `function`, even if its folder cannot be written to."""
        locator = cls(function, file)
        locator._cache_path = _folder_of(function.__module__)
        return locator


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """numba's way of storing compiled functions, with our locator as the only one."""

    _locator_classes = (_Locator,)


class _ChecksummedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """One file for each compiled signature of a function. Each file starts with a checksum of its name and content.

    A file that was damaged, or that holds another kernel, counts as missing. The name follows from the signature, so
    there is no index that could be damaged, or that two processes could overwrite for each other.
    """

    def load(self, key: Any) -> Any:
        """The kernel that was saved under `key`, or None."""
        path = self._path_of(key)
        stored = path.read_bytes()
        content = stored[CHECKSUM_BYTES:]
        if stored[:CHECKSUM_BYTES] != _checksum(path, content):
            return None
        saved_key, kernel = pickle.loads(content)
        return kernel if saved_key == key else None  # the file is named by the key's repr, which two keys may share

    def save(self, key: Any, kernel: Any) -> None:
        """Write the kernel's file, in place of any that is there."""
        path = self._path_of(key)
        content = self._dump((key, kernel))
        with self._open_for_write(path) as file:
            file.write(_checksum(path, content) + content)

    def _path_of(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((self._version, self._source_stamp, key)).encode())
        return Path(self._data_path(self._index_name)).with_suffix(f".{digest.hexdigest()[:16]}.kernel")


def _checksum(path: Path, content: bytes) -> bytes:
    """The SHA-256 of a file's content, its name and its folder's name, which is the hash of the source code."""
    return hashlib.sha256(os.fsencode(f"{path.parent.name}/{path.name}") + content).digest()


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A function's compiled code on disk. What cannot be read or saved is compiled again."""

    _impl_class = _Entries

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _ChecksummedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached code for a signature, or None.

        Unlike numba's method, this does not first load the compiler, which takes a third of a command's start-up.
        """
        rtsys.initialize(context)
        # Unpickling an undamaged file still fails if the class of one of the kernel's arguments has since moved.
        with contextlib.suppress(OSError, ImportError, AttributeError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the code for a signature. If the disk refuses it, warn the user and go on."""
        try:
            self._save_overload(signature, compiled)
        except OSError as error:
            _warn_once(error.strerror)


@functools.cache
def _warn_once(cause: str | None) -> None:
    fix = "set XDG_CACHE_HOME to a writable folder, or every run will compile again"
    print(f"layerplan: cannot keep the compiled code ({cause}); {fix}", file=sys.stderr)
