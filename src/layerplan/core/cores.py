"""The cores that this process may use."""

import os


def usable_cores() -> list[int]:
    """Return the numbers of the cores in this process's affinity mask, or of all cores where there is no mask."""
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))
