"""The kernel's small text files, any of which may be absent, forbidden or failing at the moment."""

from pathlib import Path


def text(path: Path) -> str:
    """Read a file without its outer white space, or return "" if it cannot be read."""
    try:
        # A read gives None where the driver says "try again", as for the zones of an Orin's sleeping units.
        return (path.read_bytes() or b"").decode(errors="replace").strip()
    except OSError:
        return ""


def integer(path: Path) -> int | None:
    """Read a file that holds one integer, or return None if it cannot be read as one."""
    try:
        return int(text(path))
    except ValueError:
        return None


def counters(path: Path) -> dict[str, int]:
    """Read a file with a name and a count on each line."""
    return {name: int(count) for name, count in map(str.split, text(path).splitlines())}
