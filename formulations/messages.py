"""What passes between a solve and its solver process."""

from typing import Any, Literal, NamedTuple


class Request(NamedTuple):
    builder: str
    """`module:name` of what makes the formulation. Only the solver process imports it, and Pyomo with it."""
    arguments: tuple[Any, ...]
    deadline: float
    """On the monotonic clock, which processes share."""
    threads: int
    seed: int


class Message(NamedTuple):
    kind: Literal["solution", "bound", "infeasible", "done", "failed"]
    """The last three end a request."""
    value: Any = None
