"""Reading a user's file as text, within the limit on its size."""

import math
from pathlib import Path

import charset_normalizer

from layerplan.core import limits
from layerplan.core.errors import InputError


def read_text(path: Path) -> str:
    """Read a UTF-8, UTF-16 or Windows-1252 file. Raises `InputError` if it is unreadable, too large or no text."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except ValueError:  # a NUL in the path, which is possible when the path comes from another file
        raise InputError("is not a file's name; remove its control characters") from None
    limits.require_at_most(len(data), limits.FILE_BYTES, "bytes (64 MB)")
    # Windows-1252 is the last resort. The library's own ranking picks it for a few Chinese names among many numbers.
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise InputError("is not text in a known encoding; save it as UTF-8")
    text = str(match)
    if not text.strip():
        raise InputError("is empty")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: holds a NUL character; remove it, or save the file as UTF-8 text")
    if text.lstrip().startswith("```"):
        raise InputError("starts with a Markdown code fence; remove the ``` lines")
    return text
