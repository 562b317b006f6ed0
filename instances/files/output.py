"""Output files: written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from layerplan.instances.errors import InputError


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse a bad destination before any work is spent on what would go there."""
    inputs, taken = list(inputs), set()
    for path in filter(None, outputs):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path}: is an input, and would be overwritten; choose another name")
        if path.resolve() in taken:
            raise InputError(f"{path}: is named for two outputs; give each its own name")
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a file")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path}: cannot be written, as {folder} is not a writable folder")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` once the block has succeeded."""
    try:
        if _is_stream(path):
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{os.urandom(6).hex()}.part")
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _is_stream(path: Path) -> bool:
    """Pipes and devices such as /dev/stdout are written to, never replaced."""
    return path.exists() and not path.is_file()
