"""The limits of the control groups that hold this process, as in a container."""

from collections.abc import Iterator
from pathlib import Path

from layerplan.runtime.governor.machine.files import counters, integer, text

# By controller ("" in cgroup version 2, "memory" in version 1): the file of the limit, the file of the use, and the
# key in memory.stat for the part of the use that the kernel would drop before it refused us anything.
MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of our control group and of the groups above it, for one controller."""
    for line in text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controller / part for part in (group, *group.parents))


class MemoryLimits:
    """The memory limits of our control groups that are below the machine's own memory."""

    def __init__(self, root: Path, machine_bytes: int) -> None:
        self._limited = [
            (group, names)
            for controller, names in MEMORY_FILES.items()
            for group in _groups(root, controller)
            if 0 < (integer(group / names[0]) or 0) < machine_bytes
        ]

    def free_shares(self) -> Iterator[float]:
        """The free fraction of each limit. Page cache that the kernel can drop counts as free."""
        for group, (limit_file, use_file, droppable) in self._limited:
            limit = integer(group / limit_file)
            use = integer(group / use_file)
            if limit and use is not None:
                yield 1 - (use - counters(group / "memory.stat").get(droppable, 0)) / limit


class ComputeQuotas:
    """The CPU quotas of our control groups, in cgroup version 2."""

    def __init__(self, root: Path) -> None:
        self._cores: dict[Path, float] = {}  # each group's quota, as a number of cores
        for group in _groups(root, ""):
            quota, _, period = text(group / "cpu.max").partition(" ")
            if quota.isdigit():
                self._cores[group] = int(quota) / int(period)
        self._wanted = self._wanted_seconds()

    def free_shares(self, seconds: float) -> list[float]:
        """The free fraction of each quota in the `seconds` since the last call. Throttling takes it below 0."""
        before = self._wanted
        self._wanted = self._wanted_seconds()
        return [1 - (self._wanted[group] - before[group]) / (cores * seconds) for group, cores in self._cores.items()]

    def _wanted_seconds(self) -> dict[Path, float]:
        """The CPU time that each group has used, plus the time for which it was throttled."""
        counts = {group: counters(group / "cpu.stat") for group in self._cores}
        return {
            group: (stat.get("usage_usec", 0) + stat.get("throttled_usec", 0)) / 1e6 for group, stat in counts.items()
        }
