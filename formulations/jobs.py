"""Work in a process that can be killed. A process that ends its job in time stays warm for the next."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Self

from layerplan.formulations.messages import Message, Request

GRACE_SECONDS = 0.04
"""How long a process may take to stop by itself."""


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
        # Pipes block, and a job must never wait on one past its deadline.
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
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.outbox.put(None)


_idle: dict[str, list[_Process]] = defaultdict(list)
"""By the module whose functions they have run, and so have imported."""
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def kill_idle(module: str | None = None) -> None:
    for name in [module] if module else list(_idle):
        for process in _idle.pop(name, []):
            process.kill()


def is_warm(module: str) -> bool:
    return bool(_idle[module])


def warm_up(module: str) -> None:
    """Have a process waiting that has imported `module`."""
    if not is_warm(module):
        with Job(f"{__name__}:_import", (module,), seconds=60, pool=module) as job:
            while job.running:
                list(job.news(1))


def _import(_: object, module: str) -> None:
    __import__(module)


def _take_process(pool: str) -> _Process:
    with contextlib.suppress(IndexError):
        while (process := _idle[pool].pop()).popen.poll() is not None:
            process.kill()
        return process
    return _Process()


class Job:
    """One function at work in the background. Leaving the `with` block stops it."""

    def __init__(self, function: str, arguments: tuple[Any, ...], seconds: float, pool: str | None = None) -> None:
        self.result: Any = None
        self.failure: str | None = None
        self.ended = False
        self.deadline = time.monotonic() + seconds
        self._pool = pool or function.partition(":")[0]
        self._process = _take_process(self._pool)
        self._process.outbox.put(Request(function, arguments, self.deadline))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.ended:
            self._process.outbox.put("stop")
            patience = time.monotonic() + GRACE_SECONDS
            while not self.ended and (wait := patience - time.monotonic()) > 0:
                list(self.news(wait))
        if self.ended and not self.failure:
            _idle[self._pool].append(self._process)
        else:
            self._process.kill()

    @property
    def running(self) -> bool:
        return not self.ended and time.monotonic() < self.deadline

    def news(self, wait: float) -> Iterator[Message]:
        """The messages that have arrived, waiting up to `wait` seconds for the first."""
        with contextlib.suppress(Empty):
            while not self.ended:
                message, wait = self._process.inbox.get(timeout=wait), 0.0
                if message.kind == "done":
                    self.ended, self.result = True, message.value
                elif message.kind == "failed":
                    self.ended, self.failure = True, message.value
                else:
                    yield message
