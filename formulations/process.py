"""HiGHS in a process that can be killed, since both it and model building overrun their limits."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Self

from layerplan.formulations.messages import Message, Request

START_UP_SECONDS = 0.5
SECONDS_PER_ROW = 20e-6
"""To build a row in Pyomo and hand it to HiGHS."""
MOST_ROWS = 3_000_000
"""About 4 GB in Pyomo."""
GRACE_SECONDS = 0.04
"""How long a process may take to stop by itself, which keeps it warm for the next solve."""


class _Process:
    def __init__(self) -> None:
        # Not multiprocessing, which would run the user's script again. Its own session keeps Ctrl-C for the parent.
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-m", "layerplan.formulations.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        self.outbox: SimpleQueue[Request | str | None] = SimpleQueue()
        self.inbox: SimpleQueue[Message] = SimpleQueue()
        # Pipes block, and a solve must never wait on one past its deadline.
        Thread(target=self._write, daemon=True).start()
        Thread(target=self._read, daemon=True).start()

    def _write(self) -> None:
        assert self.popen.stdin
        with contextlib.suppress(OSError), self.popen.stdin as pipe:
            while (item := self.outbox.get()) is not None:
                pickle.dump(item, pipe)
                pipe.flush()

    def _read(self) -> None:
        assert self.popen.stdout
        with contextlib.suppress(EOFError, pickle.UnpicklingError), self.popen.stdout as pipe:
            while True:
                self.inbox.put(pickle.load(pipe))
        self.inbox.put(Message("failed", f"its process ended with status {self.popen.wait()}"))

    def kill(self) -> None:
        self.popen.kill()
        self.outbox.put(None)


_idle: list[_Process] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _kill_idle() -> None:
    while _idle:
        _idle.pop().kill()


def seconds_to_build(rows: float) -> float:
    """An estimate of the time before HiGHS can start on a model of this size."""
    return rows * SECONDS_PER_ROW + (0.0 if _idle else START_UP_SECONDS)


class HighsJob:
    """One model being built and solved in the background. Leaving the `with` block stops it."""

    def __init__(self, builder: str, arguments: tuple[Any, ...], seconds: float, threads: int, seed: int) -> None:
        self.infeasible = False
        self.failure: str | None = None
        self._ended = False
        self._deadline = time.monotonic() + seconds
        try:
            self._process = _idle.pop()
        except IndexError:
            self._process = _Process()
        if self._process.popen.poll() is not None:
            self._process.kill()
            self._process = _Process()
        self._process.outbox.put(Request(builder, arguments, self._deadline, threads, seed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._ended:
            self._process.outbox.put("stop")
            patience = time.monotonic() + GRACE_SECONDS
            while not self._ended and (wait := patience - time.monotonic()) > 0:
                list(self.news(wait))
        if self._ended and not self.failure:
            _idle.append(self._process)
        else:
            self._process.kill()

    @property
    def running(self) -> bool:
        return not self._ended and time.monotonic() < self._deadline

    def news(self, wait: float) -> Iterator[Message]:
        """The solutions and bounds that have arrived, waiting up to `wait` seconds for the first."""
        with contextlib.suppress(Empty):
            while not self._ended:
                message, wait = self._process.inbox.get(timeout=wait), 0.0
                if message.kind in ("solution", "bound"):
                    yield message
                else:
                    self._ended, self.infeasible, self.failure = True, message.kind == "infeasible", message.value
