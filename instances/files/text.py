"""A user's file as text."""

from pathlib import Path

import charset_normalizer

from layerplan.instances import limits
from layerplan.instances.errors import InputError


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    limits.require_at_most(len(data), limits.FILE_BYTES, "bytes (64 MB)")
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError("is not text in a known encoding; save it as UTF-8")
    text = str(match)
    if not text.strip():
        raise InputError("is empty")
    return text
