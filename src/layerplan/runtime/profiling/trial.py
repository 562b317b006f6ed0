"""A trial of the pipelines: their jobs run one after the other on real inputs, with producers first.

It shows what each model gets as inputs, and how long each function takes. A pipeline is a task whose steps are models
and Python functions. A task's producers are those that it runs `after` on the same frame, and those whose latest
outputs it `reads`.
"""

import itertools
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import networkx as nx

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engine, Engines
from layerplan.runtime.execution.jobs import Job
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import ModelFile, Tensors
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import MOST_SAMPLE_BYTES, needs_samples
from layerplan.runtime.onnx_runtime import refusing
from layerplan.runtime.pipelines.function_thread import HungFunctionError
from layerplan.runtime.pipelines.functions import Function
from layerplan.runtime.pipelines.program import CallOperation, returned_for
from layerplan.runtime.pipelines.values import copied_inputs, inputs_among, outputs_of

HANG_SECONDS = 30.0
"""The time after which a function counts as hung. It is long, since a first call may import or load something."""
LEAST_ROUNDS = 2
"""The fewest rounds that look for the models' inputs. In a cycle of `reads`, only the second has all data."""
PATIENT_ROUNDS = 30
"""The rounds for which the search goes on while a step is not reached, as behind a tracker that needs some frames."""


@dataclass(eq=False)
class TrialStep:
    """A step, which has a function or a model's file."""

    function: Function | None = None
    file: ModelFile | None = None
    network: OnnxNetwork | None = None
    """The model at the shapes of its inputs. Unless it is the first step, the first job to reach it sets those."""
    is_reached: bool = False
    """Whether any job has got this far. A function before it may end a job with `SKIP`."""

    @property
    def label(self) -> str:
        """The step's name in a message."""
        if self.file:
            return self.file.path.name
        return self.function.name if self.function else ""


@dataclass(eq=False)
class TrialTask:
    """A task with its steps, and the inputs that its jobs take in turn."""

    name: str
    steps: list[TrialStep]
    samples: list[tuple[Path | None, Tensors]]
    """Each job's inputs with their file, which is None if the task has none or they are made up."""
    period: float
    """The seconds between two of its jobs."""
    reads: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


class CallRun(NamedTuple):
    """One call of a function, with the readings of `perf_counter` around it."""

    step: TrialStep
    sample: int
    """The number of its inputs, below `Trial.sample_count`. Calls with the same number had the same samples."""
    start: float
    end: float

    @property
    def seconds(self) -> float:
        """How long the call took."""
        return self.end - self.start


class Trial:
    """Runs rounds, in each of which every task has one job."""

    def __init__(self, tasks: list[TrialTask]) -> None:
        self.tasks = _producers_first(tasks)
        self.sample_count = max(len(task.samples) for task in tasks)
        self._engines = Engines()
        self._loaded: dict[tuple[OnnxNetwork, RuntimeDevice], Engine] = {}
        self._latest: dict[str, Tensors] = {}
        """The outputs of each task's last finished job."""
        self._numbers = itertools.count()
        """The numbers of the rounds, which are also those of their jobs."""

    def find_inputs(self, device: RuntimeDevice) -> list[CallRun]:
        """Run every sample, give each model its real inputs, and refuse a step that none reaches. Return the calls."""
        calls: list[CallRun] = []
        for done in itertools.count(1):
            calls += self.run_round(device, keep_inputs=True)
            missed = [(task, step) for task in self.tasks for step in task.steps if not step.is_reached]
            if done >= max(self.sample_count, PATIENT_ROUNDS if missed else LEAST_ROUNDS):
                break
        if missed:
            task, step = missed[0]
            raise InputError(
                f"task {quoted(task.name)}: no sample reaches {step.label}, since a function before it always returns "
                "SKIP; add a sample that gets there to the inputs"
            )
        return calls

    def run_round(self, device: RuntimeDevice, keep_inputs: bool = False) -> list[CallRun]:
        """Run one job of each task on a CPU device, and return the calls of their functions.

        With `keep_inputs`, a later step's model whose time depends on its data keeps its inputs as a sample.
        """
        number = next(self._numbers)
        calls: list[CallRun] = []
        skipped: set[str] = set()
        for task in self.tasks:
            is_skipped = bool(skipped.intersection(task.after))
            outputs = None if is_skipped else self._run_job(task, number, device, keep_inputs, calls)
            if outputs is None:
                skipped.add(task.name)
            else:
                self._latest[task.name] = outputs
        return calls

    def whole_models(self, device: RuntimeDevice) -> list[tuple[Engine, Tensors]]:
        """Return an engine on this device for each model, with inputs for it."""
        networks = (step.network for task in self.tasks for step in task.steps if step.network)
        return [(self._engine(network, device), network.inputs) for network in networks]

    def _run_job(
        self, task: TrialTask, number: int, device: RuntimeDevice, keep_inputs: bool, calls: list[CallRun]
    ) -> Tensors | None:
        """Run a job and return its outputs, or None if a function returned `SKIP`. Its calls are added to `calls`."""
        # A task with fewer samples starts again with the others, so that each `sample_number` has the same inputs.
        sample_number = number % self.sample_count
        path, sample = task.samples[sample_number % len(task.samples)]
        job = self._job(task, number)
        start = perf_counter()  # a first function's time includes copying the inputs, as in the executor
        tensors = copied_inputs(sample)
        for index, step in enumerate(task.steps):
            step.is_reached = True
            following = task.steps[index + 1] if index + 1 < len(task.steps) else TrialStep()
            with naming(f"task {quoted(task.name)}, {step.label}" + (f", on {path}" if path else "")):
                if step.function:
                    operation = CallOperation(step.function, device.cores, HANG_SECONDS, following.network)
                    with _reporting_exceptions():
                        goes_on = operation.run(tensors, lambda: job)
                    calls.append(CallRun(step, sample_number, start, perf_counter()))
                    if not goes_on:
                        return None
                elif step.network:
                    with refusing("run the model on these inputs"):
                        self._engine(step.network, device).run(tensors)
                    tensors = outputs_of(step.network.file, tensors)
                if following.file:
                    with returned_for(following.file):
                        tensors = inputs_among(tensors, following.file) if step.file else tensors
                        tensors = _checked_inputs(following, tensors)
                    if keep_inputs:
                        is_made_up = not path and not any(each.function for each in task.steps)
                        _keep(following, tensors, Path(f"{path or task.name} (job {number})"), is_made_up)
            start = perf_counter()
        return tensors

    def _job(self, task: TrialTask, number: int) -> Job:
        """Describe a job to its functions, as the executor would."""
        first = task.steps[0].network
        latest = {name: dict(values) for name, values in self._latest.items()}
        return Job(
            task=task.name,
            number=number,
            release=number * task.period,
            variant=None,
            shapes=dict(first.shapes) if first else {},
            after={name: latest.get(name, {}) for name in task.after},
            reads={name: latest.get(name) for name in task.reads},
            scratch={},
        )

    def _engine(self, network: OnnxNetwork, device: RuntimeDevice) -> Engine:
        if (network, device) not in self._loaded:
            whole = BlockedModel(network, [network.part(network.flow.steps)])  # which also traces its tensors
            self._loaded[network, device] = self._engines.load(network, whole.blocks[0], device)
        return self._loaded[network, device]


def _producers_first(tasks: list[TrialTask]) -> list[TrialTask]:
    """Order tasks so that each comes after those that it follows, and after those that it reads unless in a cycle."""
    by_name = {task.name: task for task in tasks}
    order: nx.DiGraph[str] = nx.DiGraph()
    order.add_nodes_from(by_name)
    order.add_edges_from((leader, task.name) for task in tasks for leader in task.after if leader in by_name)
    for task in reversed(tasks):  # so that a cycle starts with the task that is listed first
        for producer in task.reads:
            if producer in by_name and not nx.has_path(order, task.name, producer):
                order.add_edge(producer, task.name)
    return [by_name[name] for name in nx.topological_sort(order)]


def _checked_inputs(step: TrialStep, values: Tensors) -> Tensors:
    """Return `values` as the inputs of a model's step. The first to arrive fix the shapes that its file leaves free."""
    assert step.file
    if step.network:
        return step.network.checked_inputs(values)
    step.network = OnnxNetwork(step.file, {name: value.shape for name, value in step.file.by_name(values).items()})
    step.network.values = step.network.checked_inputs(values)
    return step.network.inputs


def _keep(step: TrialStep, inputs: Tensors, name: Path, is_made_up: bool) -> None:
    """Keep a job's inputs as a sample of a model whose time depends on them. `name` is a label, and no real file."""
    network = step.network
    if not network or not network.flow.data_dependent:
        return
    if is_made_up:
        raise InputError(f"{step.label}: {needs_samples(network.flow.data_dependent)}")
    network.samples[name] = dict(inputs)
    if len(network.samples) * sum(value.nbytes for value in inputs.values()) > MOST_SAMPLE_BYTES:
        raise InputError(f"the inputs of {step.label} fill over 2 GB, which is the limit; keep the busiest samples")


@contextmanager
def _reporting_exceptions() -> Iterator[None]:
    """Turn what a function raises into an `InputError` that gives the line."""
    try:
        yield
    except InputError:
        raise
    except HungFunctionError as error:
        raise InputError(str(error)) from None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = "".join(traceback.format_exception_only(error)).strip()
        raise InputError(f"raised {message} (at {frame.filename}, line {frame.lineno})") from error
