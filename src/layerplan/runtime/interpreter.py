"""Python's interpreter lock: the device that stands for it in a workload, and the settings that keep it moving."""

import gc
import sys
import threading

INTERPRETER = "python"
"""The device that stands for the interpreter lock.

It runs nothing. Each device that runs the user's Python functions keeps it busy, so no schedule overlaps two functions.
"""
SWITCH_INTERVAL = 2e-4
"""The seconds for which Python code can keep the interpreter from a worker thread. Python's own default is 5 ms."""


def with_interpreter(device: str) -> str:
    """Return the name of the device on which functions run on the cores of `device`, such as `a+python`."""
    return f"{device}+{INTERPRETER}"


class _ShortPauses:
    """A context in which other threads and the garbage collector cannot stall a worker for long.

    Its settings hold for the whole process, and runs may overlap. So only the last one to leave restores them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual_interval = sys.getswitchinterval()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._usual_interval = sys.getswitchinterval()
            self._users += 1
            sys.setswitchinterval(SWITCH_INTERVAL)
            gc.freeze()  # a full collection would stop every worker for tens of milliseconds

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.setswitchinterval(self._usual_interval)
                gc.unfreeze()


SHORT_PAUSES = _ShortPauses()
"""The context that every run, and every timing of a user's functions, is made in."""
