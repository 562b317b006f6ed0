"""What a task's jobs run, loaded on devices: parts of models, and calls of the user's functions.

A task is a list of steps, each a model or a function. A `Stage` is a step together with the positions of its layers. A
function is one layer. A model is cut into blocks, which are runs of consecutive operators, and each is one layer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from layerplan.core.errors import InputError
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engine, Engines
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import ModelFile, Shape, Tensors
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.pipelines.functions import Function
from layerplan.runtime.pipelines.skip import SKIP
from layerplan.runtime.pipelines.stages import Stage
from layerplan.runtime.pipelines.values import copied_inputs, inputs_among, outputs_of, returned_values


class Operation(ABC):
    """A call of a function, or a run of consecutive blocks of one model."""

    @abstractmethod
    def run(self, tensors: Tensors, describe_job: Callable[[], object]) -> bool:
        """Change a job's `tensors`, in place, into what the next operation needs.

        `describe_job()` gives a function its `job` argument. Return False if a function ended the job with `SKIP`.
        """


@dataclass(frozen=True)
class ModelOperation(Operation):
    """A run of consecutive blocks of one model, which an engine holds."""

    engine: Engine
    ends: OnnxNetwork | None = None
    """The whole model, if these blocks are its last and another step follows it."""
    next_network: OnnxNetwork | None = None
    """The next step's model, or None if there is no next step or it is a function."""

    def run(self, tensors: Tensors, describe_job: Callable[[], object]) -> bool:
        """Add the engine's outputs to `tensors`. At the end of a step, keep only the model's outputs."""
        self.engine.run(tensors)
        if self.ends:
            values = outputs_of(self.ends.file, tensors)
            if self.next_network:
                values = self.next_network.checked_inputs(inputs_among(values, self.next_network.file))
            tensors.clear()
            tensors.update(values)
        return True


@dataclass(frozen=True)
class CallOperation(Operation):
    """A call of a user's function."""

    function: Function
    cores: tuple[int, ...]
    time_limit: float | None
    """The seconds after which the function counts as hung. None runs it on the caller's thread, with no limit."""
    next_network: OnnxNetwork | None = None
    """The next step's model, or None if there is no next step or it is a function."""

    def run(self, tensors: Tensors, describe_job: Callable[[], object]) -> bool:
        """Replace `tensors` by what the function returns, which must suit a model that comes next."""
        function = self.function
        work = partial(function.code, describe_job(), dict(tensors))
        if self.time_limit is None:
            returned = work()
        else:
            returned = function.thread.call(function.name, work, self.cores, self.time_limit)
        if returned is SKIP:
            return False
        values = returned_values(returned)
        if self.next_network:
            with returned_for(self.next_network.file):
                values = self.next_network.checked_inputs(values)
        tensors.clear()
        tensors.update(values)
        return True


@contextmanager
def returned_for(file: ModelFile) -> Iterator[None]:
    """Reword an `InputError` about this model's inputs, so that it blames the step that returned them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"returned what {file.path.name} cannot take: {error}") from None


@dataclass(frozen=True, eq=False)
class Program:
    """A task's steps, each a model or a function, with the functions imported."""

    stages: list[Stage]
    functions: dict[str, Function]
    """The functions by the `call` that names them."""

    @property
    def only_model(self) -> BlockedModel | None:
        """The model, if the task has no other step. Only such tasks can run as a batch."""
        return self.stages[0].model if len(self.stages) == 1 else None

    @property
    def first_network(self) -> OnnxNetwork | None:
        """The model that gets a job's inputs, or None if a function does."""
        return self._network(0)

    @property
    def shapes(self) -> dict[str, Shape]:
        """The shapes that a job's inputs must have. A function takes any."""
        return dict(self.first_network.shapes) if self.first_network else {}

    def checked_inputs(self, given: Any) -> Tensors:
        """Return a copy of a job's inputs, in the form that the first step takes."""
        return self.first_network.checked_inputs(given) if self.first_network else copied_inputs(given)

    def outputs(self, tensors: Tensors) -> Tensors:
        """Return the outputs among the tensors of a job whose last step has run."""
        last = self.stages[-1].model
        return outputs_of(last.network.file, tensors) if last else tensors

    def load(
        self,
        engines: Engines,
        first: int,
        last: int,
        device: RuntimeDevice,
        time_limit: float | None,
        cpu_may_help: bool = False,
    ) -> list[Operation]:
        """Load the layers `first` to `last` on a device, as one operation for each stage that they belong to."""
        operations: list[Operation] = []
        for index, stage in enumerate(self.stages):
            layers = stage.within(first, last)
            if not layers:
                continue
            following = self._network(index + 1)
            if stage.call:
                operations.append(CallOperation(self.functions[stage.call], device.cores, time_limit, following))
            elif stage.model:
                engine = engines.load(stage.model.network, stage.part(layers), device, cpu_may_help)
                hands_over = layers.stop == stage.layers.stop and index + 1 < len(self.stages)
                operations.append(ModelOperation(engine, stage.model.network if hands_over else None, following))
        return operations

    def _network(self, index: int) -> OnnxNetwork | None:
        """Return the model of a step, or None if that is a function or lies past the last."""
        model = self.stages[index].model if index < len(self.stages) else None
        return model.network if model else None
