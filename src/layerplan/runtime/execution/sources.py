"""Where each task's inputs come from. No result that is computed from made-up inputs reaches the user's program."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Problem
from layerplan.core.files.documents import naming
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.problem import Task, Workload
from layerplan.runtime.models.blocks import BlockedModel, ModelCache
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import SampleFolders, folder_for, needs_samples, read_samples, require_known


class InputSources:
    """An executor's `inputs`, as callbacks and as folders of samples, and the checks that they are enough."""

    def __init__(self, inputs: Mapping[str, Any] | FilePath | None, outputs: Mapping[str, Any]) -> None:
        if not isinstance(inputs, Mapping | str | os.PathLike | None):
            raise InputError("inputs: give a function or a folder for each task, as in inputs={'detector': camera}")
        by_task = inputs if isinstance(inputs, Mapping) else {}
        paths = {name: value for name, value in by_task.items() if isinstance(value, str | os.PathLike)}
        self.callbacks = {name: value for name, value in by_task.items() if name not in paths}
        self.notes: list[str] = []
        self._folders: SampleFolders | None = paths if isinstance(inputs, Mapping) else inputs
        self._outputs = outputs
        self._without_inputs: set[str] = set()
        """The tasks for which the user gave neither a callback nor samples."""
        self._needed: dict[str, str] = {}
        """The tasks that must not run without the user's inputs, each with the reason."""
        self._read: dict[object, list[Tensors]] = {}

    def require_fitting(self, problem: Problem, workload: Workload) -> None:
        """Check the tasks that the callbacks and folders name, and note whose outputs the callbacks will see."""
        tasks = {task.name: task for task in workload.tasks}
        for what, callbacks in ("inputs", self.callbacks), ("outputs", self._outputs):
            for name, callback in callbacks.items():
                if name not in tasks:
                    raise InputError(f"{what}: {unknown('task', name, tasks)}")
                if not callable(callback):
                    raise InputError(f"{what}: {quoted(name)} needs a function, which is called for each job")
                for leader in tasks[name].after:
                    self._needed[leader] = f"the callbacks of {quoted(name)} get its outputs in `job.after`"
        self._needed |= dict.fromkeys(self._outputs, "it has an outputs callback")
        model_entries: list[tuple[str, str | None]] = [(name, None) for name in tasks]
        if isinstance(problem, Plan):
            model_entries += [(task.name, variant.name) for task in problem.tasks for variant in task.variants or ()]
        require_known(self._folders, model_entries)

    def load(self, task: Task, variant: str | None, cache: ModelCache) -> tuple[BlockedModel, list[Tensors]]:
        """Return a task's model, and the inputs that its jobs take in turn where no callback or `submit` gives any."""
        folder = None if task.name in self.callbacks else folder_for(self._folders, task.name, variant)
        model = cache.model_of(task, folder)
        return model, self._samples(task, model.network, folder, cache)

    def _samples(self, task: Task, network: OnnxNetwork, folder: Path | None, cache: ModelCache) -> list[Tensors]:
        causes = network.flow.data_dependent
        if causes and task.profile and not task.profile.samples:
            note = f"The times of {quoted(task.name)} are from made-up inputs, so may be low; profile it with --inputs."
            if note not in self.notes:
                self.notes.append(note)
        if task.name in self.callbacks:
            return []
        if not folder:
            self._without_inputs.add(task.name)
            folder = cache.profiled_inputs(task)
            if causes and not folder:
                self._needed.setdefault(task.name, str(needs_samples(causes)))
            if not task.min_gap:  # `submit` may still bring a sporadic task's
                self.require_for_arrival([task.name], None)
        if not folder:
            return [network.inputs]
        if (network, folder) not in self._read:
            with naming(f"task {quoted(task.name)}"):
                samples = network.checked_samples(read_samples(folder, network.file))
            self._read[network, folder] = list(samples.values())
        return self._read[network, folder]

    def require_for_arrival(self, tasks: Iterable[str], served: str | None) -> None:
        """Refuse to start jobs of these tasks if one that needs inputs has none. `served` has been given its own."""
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
