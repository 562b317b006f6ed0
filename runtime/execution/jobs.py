"""A job, as the executor and as the user's callbacks see it."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from layerplan.instances.errors import InputError, listed, unknown
from layerplan.runtime.execution.duties import Duty
from layerplan.runtime.models.file import Shape, Tensors, spelled_shape
from layerplan.runtime.models.network import Network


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


def checked_inputs(network: Network, given: Any) -> Tensors:
    """Copies, since a camera reuses its buffer. A lone input needs no name."""
    names = list(network.shapes)
    if not isinstance(given, Mapping):
        if len(names) > 1:
            raise InputError(f"the model has several inputs; give a dict with {listed(names)}")
        given = {names[0]: given}
    for name in given.keys() - set(names):
        raise InputError(unknown("input", name, names))
    tensors = {}
    for each in network.file.inputs:
        if given.get(each.name) is None:
            raise InputError(f"{each} is missing")
        value, shape = np.asarray(given[each.name]), network.shapes[each.name]
        if value.shape != shape:
            raise InputError(f"{each} was profiled as {spelled_shape(shape)}, but is {spelled_shape(value.shape)}")
        if not np.can_cast(value.dtype, each.dtype, "same_kind"):
            raise InputError(f"{each} takes {each.dtype}, but is {value.dtype}")
        tensors[each.name] = value.astype(each.dtype, order="C")
    return tensors
