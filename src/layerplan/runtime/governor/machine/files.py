"""The kernel's small text files, any of which may be absent, forbidden or failing at the moment."""

from pathlib import Path


def text(path: Path) -> str:
    try:
        # A read gives None where the driver says "try again", as for the zones of an Orin's sleeping units.
        return (path.read_bytes() or b"").decode(errors="replace").strip()
    except OSError:
        return ""


def integer(path: Path) -> int | None:
    try:
        return int(text(path))
    except ValueError:
        return None


def counters(path: Path) -> dict[str, int]:
    """Of a file with a name and a count on each line."""
    return {name: int(count) for name, count in map(str.split, text(path).splitlines())}
