"""Measures the free fractions of this machine's compute, memory and power, in the form that the governor takes."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from layerplan.core.errors import InputError
from layerplan.core.extras import require_extra
from layerplan.runtime.governor.machine.cgroups import ComputeQuotas, MemoryLimits
from layerplan.runtime.governor.machine.files import text
from layerplan.runtime.governor.machine.gpus import Gpu, default_gpus
from layerplan.runtime.governor.machine.power import power_reader
from layerplan.runtime.governor.machine.run_queue import RunQueueDelay

SHORTEST_SECONDS = 0.05
"""The least time that a reading covers. The kernel counts idle time in steps of 10 ms, too coarse for a shorter one."""


class Headroom(NamedTuple):
    """The free fraction of each resource, which is below 0 when overdrawn and None where there is no reading."""

    compute: float | None
    memory: float | None
    power: float | None


class Sensors:
    """Reads the free fractions of compute, memory and power from the machine that this process runs on.

    `cores` holds a set of cores for each device; by default all the machine's cores are one device. `gpus` holds the
    CUDA numbers of the NVIDIA GPUs that do our work, each of which is a device too. One that cannot be read is refused.
    If neither is given, the first GPU counts, where there is one.
    `power_budget` is in watts. Without it, power is measured against RAPL's own limit, or else by the temperature.
    If other processes do our work, give their `pids`.
    """

    def __init__(
        self,
        cores: Iterable[Iterable[int]] | None = None,
        power_budget: float | None = None,
        *,
        gpus: Iterable[int] | None = None,
        pids: Iterable[int] = (),
        root: Path = Path("/"),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        require_extra("board", "psutil", "reading this machine's load")
        import psutil

        if power_budget is not None and not 0 < power_budget < math.inf:
            raise InputError(f"the power budget is {power_budget:g}; give more than zero watts")
        self._root = root
        self._clock = clock
        self._idle = self._idle_seconds()
        self._devices = [set(self._idle)] if cores is None else [device for device in map(set, cores) if device]
        offline = [core for device in self._devices for core in device if core not in self._idle]
        if offline:
            raise InputError(f"this machine has no core {min(offline)} online; its last is {max(self._idle)}")
        if gpus is None and cores is None:
            self._gpus = default_gpus(root)
        else:
            self._gpus = [Gpu(root, index) for index in gpus or ()]
        self._run_queue = RunQueueDelay([root / "proc" / str(process) for process in ("self", *pids)])
        self._quotas = ComputeQuotas(root)
        self._limits = MemoryLimits(root, psutil.virtual_memory().total)
        self._power = power_reader(root, power_budget)
        self._read_at = clock()

    def sample_gpus(self) -> None:
        """Add the GPUs' load at this moment to the next reading. Calls between reads make that reading steadier."""
        for gpu in self._gpus:
            gpu.sample()

    def read(self) -> Headroom:
        """Measure the free fractions.

        Compute and power are averages since the last read. If that was under 50 ms ago, they are missing.
        """
        import psutil

        machine = psutil.virtual_memory()
        memory = min([machine.available / machine.total, *self._limits.free_shares()])
        now = self._clock()
        seconds = now - self._read_at
        if seconds < SHORTEST_SECONDS:
            return Headroom(None, memory, None)
        self._read_at = now
        return Headroom(self._compute(seconds), memory, self._power(seconds) if self._power else None)

    def _compute(self, seconds: float) -> float | None:
        """The free fraction of the busiest device.

        Idle time stops at zero, so the time that our threads waited for a core shows the overdraw.
        """
        before = self._idle
        self._idle = self._idle_seconds()
        waited = self._run_queue.seconds_by_core()
        shares = self._quotas.free_shares(seconds)
        for cores in self._devices:
            capacity = seconds * len(cores)
            online = cores & before.keys() & self._idle.keys()
            idle = min(1.0, max(0.0, sum(self._idle[core] - before[core] for core in online) / capacity))
            # On a device with time to spare, a wait only means that threads happened to wake together. So the wait is
            # weighted by the square of the busy fraction.
            shares.append(idle - (1 - idle) ** 2 * sum(waited.get(core, 0.0) for core in cores) / capacity)
        gpu_shares = [gpu.free_share() for gpu in self._gpus]
        least = min([*shares, *(share for share in gpu_shares if share is not None)], default=1.0)
        # Without one device's load, an overload elsewhere is still certain, but headroom is not.
        return None if None in gpu_shares and least > 0 else least

    def _idle_seconds(self) -> dict[int, float]:
        """The seconds that each online core has been idle since boot, by its number."""
        import psutil

        times = psutil.cpu_times(percpu=True)
        # psutil lists the cores that are online without their numbers, and Jetsons do switch some off. The kernel's
        # file has the numbers, as in "0,3-5".
        spans = [span.partition("-") for span in text(self._root / "sys/devices/system/cpu/online").split(",") if span]
        numbers = [core for first, _, last in spans for core in range(int(first), int(last or first) + 1)]
        cores = numbers if len(numbers) == len(times) else range(len(times))
        return {core: spent.idle + getattr(spent, "iowait", 0.0) for core, spent in zip(cores, times, strict=True)}
