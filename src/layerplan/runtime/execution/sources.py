"""Where each task's inputs come from.

The first of these that exists is used: a callback, a folder given to the executor, the folder that the workload
states, the samples that the task was profiled on, and made-up inputs. Made-up inputs are refused if the user's code
would see anything that is computed from them. That code is a *callback*, which the program gives to the executor, or a
*function*, which the workload lists among a task's steps.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Problem
from layerplan.core.files.documents import naming
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.runtime.models.blocks import ModelCache
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import SampleFolders, folder_for, needs_samples, read_samples, require_known
from layerplan.runtime.pipelines.functions import Functions
from layerplan.runtime.pipelines.program import Program
from layerplan.runtime.pipelines.stages import stages_of


def _reasons_for_real_inputs(task: Task, code: str) -> dict[str, str]:
    """Return the tasks whose outputs reach the user's code for this task, each with a phrase on how, for messages.

    `code` is the word for that code in the phrase: "callbacks" or "functions".
    """
    keys = dict.fromkeys(task.reads, "reads") | dict.fromkeys(task.after, "after")
    return {name: f"the {code} of {quoted(task.name)} get its outputs in `job.{key}`" for name, key in keys.items()}


def seen_by_functions(tasks: Iterable[Task]) -> dict[str, str]:
    """Return the tasks whose inputs or outputs reach a step's function, each with a phrase on how."""
    seen: dict[str, str] = {}
    for task in tasks:
        if any(step.call for step in task.steps):
            seen |= _reasons_for_real_inputs(task, "functions") | {task.name: "its functions need real values"}
    return seen


class InputSources:
    """An executor's `inputs`, as callbacks and as folders of samples, and the checks that they are enough."""

    def __init__(
        self, inputs: Mapping[str, Any] | FilePath | None, outputs: Mapping[str, Any], clock: str | None = None
    ) -> None:
        """`clock` names the task, if any, whose jobs a camera's frames release."""
        if not isinstance(inputs, Mapping | str | os.PathLike | None):
            raise InputError("inputs: give a function or a folder for each task, as in inputs={'detector': camera}")
        by_task = inputs if isinstance(inputs, Mapping) else {}
        paths = {name: value for name, value in by_task.items() if isinstance(value, str | os.PathLike)}
        self.callbacks = {name: value for name, value in by_task.items() if name not in paths}
        self.notes: list[str] = []
        self._folders: SampleFolders | None = paths if isinstance(inputs, Mapping) else inputs
        self._outputs = outputs
        self._clock_task = clock
        self._without_inputs: set[str] = set()
        """The tasks for which the user gave neither a callback nor samples."""
        self._needed: dict[str, str] = {}
        """The tasks that must not run without the user's inputs, each with the reason."""
        self._read: dict[object, list[Tensors]] = {}
        """The samples that have been read, by the model that takes them and their folder."""

    def register_tasks(self, problem: Problem, workload: Workload) -> None:
        """Check the tasks that the callbacks and folders name, and note whose outputs the callbacks will see."""
        tasks = {task.name: task for task in workload.tasks}
        for what, callbacks in ("inputs", self.callbacks), ("outputs", self._outputs):
            for name, callback in callbacks.items():
                if name not in tasks:
                    raise InputError(f"{what}: {unknown('task', name, tasks)}")
                if not callable(callback):
                    raise InputError(f"{what}: {quoted(name)} needs a function, which is called for each job")
                self._needed |= _reasons_for_real_inputs(tasks[name], "callbacks")
        self._needed |= seen_by_functions(workload.tasks)
        self._needed |= dict.fromkeys(self._outputs, "it has an outputs callback")
        model_entries: list[tuple[str, str | None]] = [(name, None) for name in tasks]
        if isinstance(problem, Plan):
            model_entries += [(task.name, variant.name) for task in problem.tasks for variant in task.variants or ()]
        require_known(self._folders, model_entries)

    def load(
        self, task: Task, variant: str | None, cache: ModelCache, functions: Functions
    ) -> tuple[Program, list[Tensors]]:
        """Return a task's steps, and the inputs that its jobs take in turn where no callback or `submit` gives any."""
        folder = cache.stated_inputs(task, variant)
        if task.name not in self.callbacks:
            folder = folder_for(self._folders, task.name, variant) or folder
        stages = stages_of(task, cache, folder)
        program = Program(stages, {step.call: functions.load(task.name, step.call) for step in task.steps if step.call})
        self._note_doubtful_times(task, program)
        if task.name in self.callbacks:
            return program, []
        network = program.first_network
        if not folder and (network or task.inputs is not None):
            folder = cache.profiled_inputs(task.profile)
            self._note_missing_inputs(task, network, has_profiled_samples=folder is not None)
        if not folder:
            return program, [network.inputs if network else {}]
        if (network, folder) not in self._read:
            with naming(f"task {quoted(task.name)}"):
                samples = read_samples(folder, network.file if network else None)
                inputs = network.checked_samples(samples) if network else samples.inputs
            self._read[network, folder] = list(inputs.values())
        return program, self._read[network, folder]

    def _note_doubtful_times(self, task: Task, program: Program) -> None:
        """Note times that were measured on made-up inputs which matter, or on a Python file that has changed since."""
        notes = []
        network = program.first_network
        if network and network.flow.data_dependent and task.profile and not task.profile.samples:
            notes.append(
                f"The times of {quoted(task.name)} are from made-up inputs, so may be low; profile it with --inputs."
            )
        for step in task.steps:
            if step.call and step.profile and step.profile.sha256 != program.functions[step.call].sha256:
                file = step.call.rpartition(":")[0]
                notes.append(f"{quoted(file)} has changed since it was profiled, so its times may not hold.")
        self.notes = list(dict.fromkeys(self.notes + notes))

    def _note_missing_inputs(self, task: Task, network: OnnxNetwork | None, has_profiled_samples: bool) -> None:
        """Record that the user gave a task no inputs, and refuse a periodic task that needs real ones.

        A sporadic task or the clock task may still get inputs from `submit`, so it is refused only when a job is
        asked for without any.
        """
        self._without_inputs.add(task.name)
        if not has_profiled_samples:
            if task.inputs is not None:
                self._needed[task.name] = f"it needs them, and its folder {quoted(task.inputs)} is missing or empty"
            if network and network.flow.data_dependent:
                self._needed.setdefault(task.name, str(needs_samples(network.flow.data_dependent)))
        if not task.min_gap and task.name != self._clock_task:
            self.require_for_arrival([task.name], None)

    def require_for_arrival(self, tasks: Iterable[str], served: str | None) -> None:
        """Refuse to start jobs of these tasks if one that needs inputs has none.

        `served` names the task, if any, whose inputs came with the request.
        """
        for name in tasks:
            if name != served and name in self._needed:
                self.require_inputs(name, self._needed[name])

    def require_inputs(self, task: str, reason: str) -> None:
        """Refuse a task that has neither an inputs callback nor a folder of samples."""
        if task in self._without_inputs:
            raise InputError(
                f"task {quoted(task)} has no inputs, but {reason}. "
                f"From Python, give it a function or a folder, as in inputs={{{quoted(task)}: camera}}"
            )
