"""Profiling the tasks that have `steps`: from their documents to a trial, and from its times to their layers.

A step is a Python function or a model. The trial runs the tasks' jobs one after the other on real inputs, which shows
what each model gets and how long each function takes. A function becomes one layer, and a model is cut into blocks,
which become one layer each. The board's hosts are the CPU devices on which functions run.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import CONTROL_CHARACTER
from layerplan.core.files.documents import Document, naming
from layerplan.instances.scheduling.problem import Task
from layerplan.runtime.execution.sources import seen_by_functions
from layerplan.runtime.interpreter import SHORT_PAUSES, with_interpreter
from layerplan.runtime.models.file import ModelFile, Tensors
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import read_samples
from layerplan.runtime.pipelines.functions import Functions
from layerplan.runtime.profiling.board import Board
from layerplan.runtime.profiling.function_times import FunctionTimes, time_functions
from layerplan.runtime.profiling.lock_waits import LockUse, allowance, long_holds, measure_lock_use
from layerplan.runtime.profiling.measuring import ProfileSettings
from layerplan.runtime.profiling.requests import ProfileRequest
from layerplan.runtime.profiling.trial import CallRun, Trial, TrialStep, TrialTask
from layerplan.runtime.profiling.warm_up_inputs import needs_real_input, save_real_input


class PipelineTasks:
    """A request's tasks with `steps`, and the tasks whose outputs their functions get.

    `specs` are all the request's tasks, validated. `first_networks` holds, by task, the model that gets its inputs.
    """

    def __init__(
        self,
        request: ProfileRequest,
        specs: list[Task],
        first_networks: Mapping[str, OnnxNetwork],
        board: Board,
        functions: Functions,
    ) -> None:
        self._request = request
        self._board = board
        self._tasks: dict[str, TrialTask] = {}
        self._times: FunctionTimes = {}
        self._lock_uses: list[LockUse] = []
        self._first_calls: list[CallRun] = []
        seen = seen_by_functions(specs)  # the tasks whose values reach a function, each with a phrase on how
        for task, spec in zip(request.tasks, specs, strict=True):
            network = first_networks.get(spec.name)
            if network and not network.samples and spec.name in seen:
                raise InputError(
                    f"task {quoted(spec.name)} has no inputs, but {seen[spec.name]}; "
                    "name a folder of real ones under its `inputs`"
                )
            if spec.steps or (network and spec.name in seen):
                steps = _steps(task, network, functions)
                period = request.period_of(task)
                self._tasks[spec.name] = TrialTask(
                    spec.name, steps, _samples(task, network), period, spec.reads, spec.after
                )
        self._trial = Trial(list(self._tasks.values())) if self._tasks else None

    @property
    def files(self) -> list[Path]:
        """The files of the steps' models and of the samples."""
        tasks = self._tasks.values()
        models = [path for task in tasks for step in task.steps if step.file for path in step.file.files]
        return models + [path for task in tasks for path, _ in task.samples if path]

    def find_networks(self) -> list[OnnxNetwork]:
        """Run every sample through the steps, and return their models, each at the shapes of its real inputs."""
        if self._trial:
            cpus = self._board.hosts or [device for device in self._board.hardware if device.is_cpu]
            self._first_calls = self._trial.find_inputs((cpus or self._board.hardware)[0])
        return [step.network for task in self._tasks.values() for step in task.steps if step.network]

    def time_functions(self, settings: ProfileSettings, on_progress: Callable[[float], None]) -> list[str]:
        """Time the functions, and measure how they hold the interpreter lock. Return notes for the user."""
        hosts = self._board.hosts
        if not self._trial or not hosts:
            return []
        # To measure waits for the lock, a function must run on `host` while `other` asks for the lock.
        pairs = [(host, other) for host in hosts for other in self._board.hardware if not host.conflicts_with(other)]
        with SHORT_PAUSES:
            self._times = time_functions(self._trial, self._first_calls, hosts, settings, on_progress)
            if pairs and len(self._request.tasks) > 1:
                self._lock_uses = measure_lock_use(self._trial, self._times, *pairs[0], settings.runs)
        return long_holds(self._lock_uses)

    def measured(
        self, task: Document, found: Mapping[OnnxNetwork, Document], settings: ProfileSettings, output: Path | None
    ) -> Document:
        """Return the `steps` and `layers` of a task. `found` has the `profile` and `layers` of each model.

        If a model after the first step cannot be loaded without a real input, one is saved beside `output`, which is
        the workload's file.
        """
        steps = []
        layers: list[Document] = []
        own = self._tasks[task["name"]].steps
        for index, (stated, step, name) in enumerate(zip(task["steps"], own, _names(own), strict=True)):
            if step.function:
                by_host = self._times[step].by_device
                times = {with_interpreter(host.name): settings.stated(time) for host, time in by_host.items()}
                layers.append({"name": name, "time": times, "step": index})
                steps.append(stated | {"profile": {"sha256": step.function.sha256}})
            elif step.network:
                model = found[step.network]
                for layer in model["layers"]:
                    layers.append(layer | {"name": layer["name"].replace("block", name, 1), "step": index})
                profile = {key: model["profile"][key] for key in ("sha256", "shapes")}
                if index and needs_real_input(step.network):
                    profile["inputs"] = save_real_input(step.network, output)
                steps.append(stated | {"profile": profile})
        return {"steps": steps, "layers": layers}

    def with_lock_waits(self, task: Document, layers: list[Document], settings: ProfileSettings) -> list[Document]:
        """Return a task's layers with the waits for the interpreter lock shared out among its blocks."""
        blocks = [layer for layer in layers if "cut" in layer]  # a function's layer has no cut
        if not blocks or not self._lock_uses:
            return layers
        # A job asks for the lock once at the end of each block, and once more to start each model.
        requests = len(blocks) + len({layer.get("step") for layer in blocks})
        seconds = allowance(task["name"], self._request.period_of(task), requests, self._lock_uses)
        if not seconds:
            return layers
        extra = settings.stated(seconds / len(blocks))
        board = self._board
        # Only a device that can run at the same time as some host can meet a function that holds the lock.
        beside_a_function = {
            device.name for device in board.hardware if not all(map(device.conflicts_with, board.hosts))
        }

        def longer(times: dict[str, float]) -> dict[str, float]:
            return {name: round(time + extra, 3) if name in beside_a_function else time for name, time in times.items()}

        return [layer | {"time": longer(layer["time"])} if "cut" in layer else layer for layer in layers]


def _steps(task: Document, first_network: OnnxNetwork | None, functions: Functions) -> list[TrialStep]:
    """Load a task's steps. A task that is only a model has that as its one step."""
    steps = [TrialStep(file=first_network.file, network=first_network)] if first_network else []
    for step in task.get("steps", [])[len(steps) :]:  # without the first, if that is the model just added
        if "call" in step:
            steps.append(TrialStep(function=functions.load(task["name"], str(step["call"]))))
        else:
            with naming(step["model"]):
                steps.append(TrialStep(file=ModelFile(step["model"])))
    return steps


def _samples(task: Document, first_network: OnnxNetwork | None) -> list[tuple[Path | None, Tensors]]:
    """Return the inputs of a task's jobs, each with its file. That is None for made-up or empty inputs."""
    if first_network:
        return [*first_network.samples.items()] or [(None, first_network.inputs)]
    if "inputs" not in task:
        return [(None, {})]
    with naming(f"task {quoted(task['name'])}"):
        return [*read_samples(task["inputs"], None).inputs.items()]


def _names(steps: list[TrialStep]) -> list[str]:
    """Return a name for each step's layers: its function's or its file's, numbered where it comes more than once."""
    names = [step.file.path.stem if step.file else step.label.rpartition(":")[2] for step in steps]
    names = [CONTROL_CHARACTER.sub(" ", name).strip() for name in names]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}#{index}" for index, name in enumerate(names)]
