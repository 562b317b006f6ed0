"""The paths that a problem's file states, such as those of its models, samples and Python files."""

from pathlib import Path


def stated_path(folder: Path, written: str) -> Path:
    """Return where a path leads that a file in `folder` states. It may have been written on Windows."""
    return folder / written.replace("\\", "/")
