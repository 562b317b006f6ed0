"""What passes between a job and the process that runs it."""

from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple


class Request(NamedTuple):
    function: str
    """`module:name`. Only the process imports it. It takes a `Line` and the arguments, and returns the job's result."""
    arguments: tuple[Any, ...]
    deadline: float
    """On the monotonic clock, which processes share."""


class Message(NamedTuple):
    kind: str
    """The kinds "done" and "failed" end a job. Solvers send "solution" and "bound" on the way."""
    value: Any = None


def failure_message(error: BaseException) -> Message:
    """The message that ends a job because of `error`."""
    return Message("failed", f"{type(error).__name__}: {error}".removesuffix(": "))


class Channel(NamedTuple):
    """A running job's end of the connection."""

    send: Callable[[Message], None]
    stop: Event
    deadline: float
