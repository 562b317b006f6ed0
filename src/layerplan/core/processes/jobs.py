"""A pool of worker processes, which run functions that may have to be killed at a deadline.

A job here is one call of such a function. A worker that ends its job in time is kept for the next job, which then pays
for no start-up and no imports.
"""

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
from contextvars import ContextVar
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from typing_extensions import Self

from layerplan.core.processes.messages import JobRequest, Message, failure_message

GRACE_SECONDS = 0.04
"""How long a worker may take to stop by itself before it is killed.

A larger value keeps more workers for reuse, and lets a solve overrun by more.
"""


_failures: ContextVar[list[str]] = ContextVar("failures")


@contextlib.contextmanager
def collecting_failures() -> Iterator[list[str]]:
    """Yield a list that receives the `failure` of each job that this thread starts within the block.

    A solver treats a failed job as one that found nothing, and so keeps the answer that it already has. The solver's
    caller learns of the failure from this list.
    """
    failures: list[str] = []
    token = _failures.set(failures)
    try:
        yield failures
    finally:
        _failures.reset(token)


def _module_path(runs_users_code: bool) -> list[str]:
    """A worker's `sys.path`: this process's, less the current folder and the script's, which could hide a library.

    A user's own code may need those two folders, and gets them last.
    """
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    users_folders = [folder for folder in (Path(), Path(script).parent) if folder.exists()]
    install_folder = Path(sys.modules["layerplan"].__path__[0]).parent

    def is_users(entry: Path) -> bool:
        return any(map(entry.samefile, users_folders)) and not entry.samefile(install_folder)

    entries = [Path(entry) for entry in sys.path if os.path.exists(entry or os.curdir)]  # noqa: PTH110 (never raises)
    return [str(entry) for entry in sorted(entries, key=is_users) if runs_users_code or not is_users(entry)]


def _ending(status: int) -> str:
    """How a process with this exit status ended."""
    if status >= 0:
        return f"its process ended with status {status}"
    if status == -signal.SIGKILL:
        return "its process was killed, as happens when memory runs out"
    return f"its process ended on signal {-status} ({signal.strsignal(-status)})"


class _Process:
    """A worker process, with a queue for each direction."""

    def __init__(self, runs_users_code: bool) -> None:
        # Answers have a pipe of their own, since anything that Python imports as it starts may print.
        reader, writer = os.pipe()
        try:
            # multiprocessing is avoided, since it would run the user's script again. worker.py is run by its path,
            # since `python -m` would import from the current folder first. A new session keeps Ctrl-C from reaching it.
            self.popen = subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("worker.py")), str(writer)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[writer],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(_module_path(runs_users_code))},
                start_new_session=True,
            )
        except OSError:
            os.close(reader)
            raise
        finally:
            os.close(writer)
        # To the worker: a request, the text "stop" to end its current job, or None to close the pipe.
        self.outbox: SimpleQueue[JobRequest | str | None] = SimpleQueue()
        self.inbox: SimpleQueue[Message] = SimpleQueue()
        # Pipes block, and a job must never wait on one past its deadline.
        Thread(target=self._write, daemon=True).start()
        Thread(target=self._read, args=(reader,), daemon=True).start()

    def _write(self) -> None:
        assert self.popen.stdin
        with contextlib.suppress(OSError), self.popen.stdin as pipe:
            while (item := self.outbox.get()) is not None:
                pickle.dump(item, pipe)
                pipe.flush()

    def _read(self, reader: int) -> None:
        try:
            with os.fdopen(reader, "rb") as pipe:
                while True:
                    self.inbox.put(pickle.load(pipe))
        except (EOFError, pickle.UnpicklingError):  # it ended, perhaps halfway through a message
            self.inbox.put(Message("failed", _ending(self.popen.wait())))
        except Exception as error:
            self.inbox.put(failure_message(error))
            self.popen.wait()

    def kill(self) -> None:
        """Kill the worker, and any process that it started."""
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.outbox.put(None)


_idle: dict[str, list[_Process]] = defaultdict(list)
"""The idle workers, by pool. A pool is named after a module that its workers have already imported."""
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def kill_idle(module: str | None = None) -> None:
    """Kill the idle workers that have run `module`, or all idle workers."""
    for name in [module] if module else list(_idle):
        for process in _idle.pop(name, []):
            process.kill()


def is_warm(module: str) -> bool:
    """Whether an idle worker has already imported `module`."""
    return bool(_idle[module])


def warm_up(module: str) -> None:
    """Have a process waiting that has imported `module`."""
    if not is_warm(module):
        with ProcessJob(f"{__name__}:_import", (module,), seconds=60, pool=module) as job:
            while job.running:
                list(job.poll(1))  # `poll` is a generator, which does nothing until it is consumed


def _import(_: object, module: str) -> None:
    __import__(module)


def _take_process(pool: str, runs_users_code: bool) -> _Process:
    """Return an idle worker of the pool that is still alive, or else start one."""
    while True:
        try:
            process = _idle[pool].pop()  # without a test beforehand, since another thread may take the last one
        except IndexError:
            return _Process(runs_users_code)
        if process.popen.poll() is None:
            return process
        process.kill()


class ProcessJob:
    """One function at work in the background. Leaving the `with` block stops it.

    If the function raises, or its process dies or cannot start, the job ends and `failure` says what happened.
    """

    def __init__(
        self,
        function: str,
        arguments: tuple[Any, ...],
        seconds: float,
        pool: str | None = None,
        runs_users_code: bool = False,
    ) -> None:
        """Start `function`, named as `module:name`, with a `Channel` and `arguments`, and allow it `seconds`.

        Workers are reused within a `pool`, which is the function's module by default. With `runs_users_code`, a new
        worker can also import from the current folder and the script's.
        """
        self.result: Any = None
        self.failure: str | None = None
        self.ended = False
        self.deadline = time.monotonic() + seconds
        self._pool = pool or function.partition(":")[0]
        self._failures = _failures.get([])
        self._process: _Process | None = None
        try:
            self._process = _take_process(self._pool, runs_users_code)
        except OSError as error:
            self._fail(f"its process could not start: {error.strerror}")
        else:
            self._process.outbox.put(JobRequest(function, arguments, self.deadline))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is None:
            return
        if not self.ended:
            self._process.outbox.put("stop")
            kill_at = time.monotonic() + GRACE_SECONDS
            while not self.ended and (wait := kill_at - time.monotonic()) > 0:
                list(self.poll(wait))
        if self.ended and not self.failure:
            _idle[self._pool].append(self._process)
        else:
            self._process.kill()

    @property
    def running(self) -> bool:
        """Whether the job has neither ended nor passed its deadline."""
        return not self.ended and time.monotonic() < self.deadline

    def poll(self, wait: float) -> Iterator[Message]:
        """Yield the messages that have arrived, waiting up to `wait` seconds for the first."""
        with contextlib.suppress(Empty):
            while self._process and not self.ended:
                message = self._process.inbox.get(timeout=wait)
                wait = 0.0
                if message.kind == "done":
                    self.ended = True
                    self.result = message.value
                elif message.kind == "failed":
                    self._fail(message.value)
                else:
                    yield message

    def _fail(self, cause: str) -> None:
        self.ended = True
        self.failure = cause
        self._failures.append(cause)
