"""The paths that a problem's file states, such as those of its models, samples and Python files."""

from pathlib import Path


def stated_path(folder: Path, written: str) -> Path:
    """Resolve a path that is `written` in a file in `folder`. The path may have Windows's backslashes."""
    return folder / written.replace("\\", "/")
