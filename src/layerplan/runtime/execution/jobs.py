"""A job, as the executor and as the user's callbacks see it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from layerplan.runtime.execution.loaded_tasks import LoadedTask
from layerplan.runtime.models.file import Shape, Tensors


class JobDroppedError(RuntimeError):
    """The job has no outputs: it raised, too many were waiting, one that it follows had none, or the run stopped."""


class JobSkippedError(JobDroppedError):
    """The job has no outputs because one of its functions, or of a job that it follows, returned `SKIP`."""


class Job(NamedTuple):
    """What a callback or a step's function is told about the job that it serves."""

    task: str
    number: int
    """The job's position among its task's releases, from 0. Jobs that were dropped or skipped leave gaps."""
    release: float
    """The time of its release, in seconds from the start of the run."""
    variant: str | None
    """The variant of the task that it runs on, or None if the task has no variants."""
    shapes: dict[str, Shape]
    """The shape of each of the model's inputs, by name. It is empty if the task's first step is a function."""
    after: dict[str, Tensors]
    """The outputs of the jobs that it follows, by task."""
    reads: dict[str, Tensors | None]
    """The latest outputs of each task that it `reads`, from when the job started. None means none so far."""
    scratch: dict[str, Any]
    """A dict in which a function can leave something for the job's later functions, past the models between them."""


InputCallback = Callable[[Job], Any]
"""A function that returns a job's inputs: an array, or a dict of them by input name."""
OutputCallback = Callable[[Job, Tensors], object]
"""A function that is called with a finished job and its outputs by name."""
Origins = dict[tuple[str, int], float]
"""When the sensor data behind a job was taken, by (chain's name, index on its path).

A chain is a path of tasks from a sensor to an output. The value is the release of the job of the chain's first task
whose data has reached that index.
"""


def running_future() -> Future[Tensors]:
    """Return a future for a job's outputs that cannot be cancelled."""
    future: Future[Tensors] = Future()
    future.set_running_or_notify_cancel()  # others wait for it, so its holder cannot cancel it
    return future


class Arrival(NamedTuple):
    """A request for a job: of a sporadic task, or of the task that a camera's frames release."""

    task_name: str
    number: int
    time: float
    inputs: Tensors | None
    outputs: Future[Tensors]


@dataclass(eq=False, slots=True)
class LiveJob:
    """The executor's record of a job, from its release until it ends."""

    task: LoadedTask
    number: int
    release: float
    leaders: list["LiveJob"]
    """The jobs that it follows, whose outputs it waits for."""
    outputs: Future[Tensors]
    given: Tensors | None = None
    """The inputs that were passed to `submit`, if any."""
    tensors: Tensors = field(default_factory=dict)
    """Its inputs, and all that its steps have computed so far."""
    reads: dict[str, Tensors | None] | None = None
    """What `Job.reads` holds, or None before the job has started."""
    origins: Origins = field(default_factory=dict)
    scratch: dict[str, Any] = field(default_factory=dict)
    calling: str | None = None
    """The name of the function that it is in, if any."""
    busy: float = 0.0
    """The seconds for which its steps have run."""
    has_ended: bool = False

    def for_callbacks(self) -> Job:
        """Describe the job for the user's callbacks. The jobs that it follows must have finished."""
        task = self.task
        after = {leader.task.name: dict(leader.outputs.result()) for leader in self.leaders}
        reads = {name: None if values is None else dict(values) for name, values in (self.reads or {}).items()}
        return Job(task.name, self.number, self.release, task.variant, task.program.shapes, after, reads, self.scratch)
