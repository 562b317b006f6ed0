"""How a command ends when the system stops it: with one line, no traceback, and no scratch file left behind."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

CANNOT_WORK = 2
"""The exit status when the system or a crashed solver keeps a command from its work."""
KILLED_BY = 128
"""The shell's exit status for a signal is this plus its number."""


def _terminate(number: int, _frame: object) -> NoReturn:
    """Exit by an exception on a signal, so that `finally` blocks remove their scratch files."""
    sys.exit(KILLED_BY + number)


def _give_up(cause: str | None, status: int) -> NoReturn:
    """Print the cause if that is still possible, and exit with `status`."""
    with suppress(OSError):
        sys.stdout.flush()
    if cause:
        with suppress(OSError):
            print(f"error: {cause}", file=sys.stderr)
    # Send both streams to /dev/null, or Python would fail again on its way out, as it flushes what is left.
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Turn a signal, a closed pipe, a full disk or a lack of memory in the block into an exit status and one line."""
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(number, _terminate)
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115, PTH123
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        # Typer and Rich exit with status 1 on a closed pipe, but layerplan's status 1 means that there is no answer.
        if not isinstance(ending.__context__, BrokenPipeError):
            raise
        _give_up(None, KILLED_BY + signal.SIGPIPE)
    except BrokenPipeError:
        _give_up(None, KILLED_BY + signal.SIGPIPE)
    except OSError as error:
        _give_up(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error), CANNOT_WORK)
    except MemoryError:
        _give_up("there is not enough memory; free some, or make the problem smaller", CANNOT_WORK)
