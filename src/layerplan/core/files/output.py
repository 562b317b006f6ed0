"""Output files: written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from layerplan.core.errors import InputError


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse a bad destination before any work is spent on what would go there."""
    inputs = list(inputs)
    taken = set()
    for path in filter(None, outputs):
        with _writing(path):
            target = Path(os.path.realpath(path))
            with suppress(FileNotFoundError, NotADirectoryError):
                path.lstat()  # raises for a name that is too long, which `exists` hides since Python 3.14
            if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"{path}: is an input, and would be overwritten; choose another name")
            if target in taken:
                raise InputError(f"{path}: is named for two outputs; give each its own name")
            if path.is_dir():
                raise InputError(f"{path}: is a folder; give the name of a file")
            if path.is_file() and not os.access(path, os.W_OK):
                raise InputError(f"{path}: is read-only; choose another name")
            folder = next(parent for parent in target.parents if parent.exists())
            if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise InputError(f"{path}: cannot be written, as {folder} is not a writable folder")
        taken.add(target)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` once the block has succeeded."""
    with _writing(path):
        if _is_stream(path):
            yield path
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{os.urandom(6).hex()}.part")
        try:
            yield scratch
            with scratch.open("rb") as file:
                os.fsync(file.fileno())  # or a power cut could leave an empty file under the new name
            if target.exists():  # a private file stays private
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, making its folder if need be."""
    # The mode is "a", so that /dev/stdout is not truncated when it is redirected to a file. `backslashreplace` is for
    # text that quotes a file's name which is not valid UTF-8.
    with replacing(path) as scratch, scratch.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device such as /dev/stdout, which is written to and never replaced."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))
