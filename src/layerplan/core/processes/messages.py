"""What passes between a parent process and its worker process. A job here is one call of a function in the worker."""

from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple


class JobRequest(NamedTuple):
    """A call that a worker process is asked to make."""

    function: str
    """The function as `module:name`, which only the worker imports. It is called with a `Channel` and `arguments`."""
    arguments: tuple[Any, ...]
    deadline: float
    """When the job must end, on the monotonic clock, which processes share."""


class Message(NamedTuple):
    """A report from a job to the process that started it."""

    kind: str
    """The kinds "done" and "failed" end a job. Solvers send "solution" and "bound" on the way."""
    value: Any = None


def failure_message(error: BaseException) -> Message:
    """The message that ends a job because of `error`."""
    return Message("failed", f"{type(error).__name__}: {error}".removesuffix(": "))


class Channel(NamedTuple):
    """A running job's end of the connection."""

    send: Callable[[Message], None]
    """A function that passes a message to the parent process."""
    stop: Event
    """A flag that is set when the parent asks the job to end."""
    deadline: float
    """When the job must end, on the monotonic clock."""
