"""Python's interpreter lock: the device that stands for it in a workload, and the settings that keep it moving."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERPRETER = "python"
"""The device that stands for the interpreter lock. It runs nothing, and each device for functions occupies it."""
SWITCH_INTERVAL = 2e-4
"""How long a function in Python can keep the interpreter from a worker. Python's own default is 5 ms."""


def with_interpreter(device: str) -> str:
    """Return the name of the device on which functions run on the cores of `device`, such as `a+python`."""
    return f"{device}+{INTERPRETER}"


@contextmanager
def short_pauses() -> Iterator[None]:
    """Keep other threads and the garbage collector from stalling a worker for long."""
    gc.freeze()  # a full collection would stop every worker for tens of milliseconds
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
        gc.unfreeze()
