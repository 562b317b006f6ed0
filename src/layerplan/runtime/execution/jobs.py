"""A job, as the executor and as the user's callbacks see it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from layerplan.runtime.execution.duties import Duty
from layerplan.runtime.models.file import Shape, Tensors


class JobDroppedError(RuntimeError):
    """The job has no outputs: it raised, too many were waiting, one that it follows had none, or the run stopped."""


class Job(NamedTuple):
    """What a callback is told about the job that it serves."""

    task: str
    number: int
    """From 0. Frames that were dropped or skipped leave gaps."""
    release: float
    """In seconds from the start of the run."""
    variant: str | None
    shapes: dict[str, Shape]
    """Of the model's inputs."""
    after: dict[str, Tensors]
    """The outputs of the jobs that it follows, by task."""


InputCallback = Callable[[Job], Any]
OutputCallback = Callable[[Job, Tensors], object]


def promise() -> Future[Tensors]:
    future: Future[Tensors] = Future()
    future.set_running_or_notify_cancel()  # others wait for it, so its holder cannot cancel it
    return future


class Arrival(NamedTuple):
    """A request for a sporadic task's job."""

    task: str
    number: int
    time: float
    inputs: Tensors | None
    outputs: Future[Tensors]


@dataclass(eq=False, slots=True)
class LiveJob:
    duty: Duty
    number: int
    release: float
    leaders: list["LiveJob"]
    outputs: Future[Tensors]
    given: Tensors | None = None
    tensors: Tensors = field(default_factory=dict)

    def for_callbacks(self) -> Job:
        duty, after = self.duty, {leader.duty.name: leader.outputs.result() for leader in self.leaders}
        return Job(duty.name, self.number, self.release, duty.variant, dict(duty.model.network.shapes), after)
