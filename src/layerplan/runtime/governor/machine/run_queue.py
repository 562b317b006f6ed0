"""How long our threads stood ready to run while their core ran something else."""

from collections import defaultdict
from pathlib import Path

from layerplan.runtime.governor.machine.files import text

CORE_FIELD = 36
"""The index of `processor`, the 39th field of a thread's stat file, among the fields after the thread's name."""


class RunQueueDelay:
    """The run-queue delay of some processes' threads, from the scheduler's statistics in /proc."""

    def __init__(self, processes: list[Path]) -> None:
        self._processes = processes
        self._waited: dict[Path, int] = {}
        self.seconds_by_core()  # so that the first real call counts from now

    def seconds_by_core(self) -> dict[int, float]:
        """The seconds waited since the last call. A thread's wait counts for the core that it last ran on."""
        before = self._waited
        self._waited = {}
        by_core: dict[int, float] = defaultdict(float)
        for thread in self._threads():
            counts = text(thread / "schedstat").split()
            if len(counts) < 2:
                continue
            self._waited[thread] = int(counts[1])  # nanoseconds
            waited = self._waited[thread] - before.get(thread, 0)
            if waited > 0:
                fields = text(thread / "stat").rpartition(")")[2].split()
                if len(fields) > CORE_FIELD:
                    by_core[int(fields[CORE_FIELD])] += waited / 1e9
        return by_core

    def _threads(self) -> list[Path]:
        threads: list[Path] = []
        for process in self._processes:
            try:
                threads += (process / "task").iterdir()
            except OSError:  # it has ended, or there is no /proc
                continue
        return threads
