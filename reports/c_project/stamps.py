"""A checksum on the first line of each exported file, by which a later export sees whether the user has edited it."""

import hashlib
from pathlib import Path

CHECKSUM_DIGITS = 12
"""Enough that no edit goes unseen by chance."""


def stamped(name: str, text: str) -> str:
    """Return the text of the file `name` under a comment with its checksum."""
    checksum = hashlib.sha256(text.encode()).hexdigest()[:CHECKSUM_DIGITS]
    remark = f"Written by layerplan export, which never overwrites your edits. Checksum {checksum}."
    return (f"# {remark}\n" if name == "Makefile" else f"/* {remark} */\n") + text


def is_users_own(path: Path) -> bool:
    """Whether a file is there that no export has written, or that has been edited since."""
    if not path.is_file():
        return False
    try:
        text = path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        return True
    return text != stamped(path.name, text.partition("\n")[2])
