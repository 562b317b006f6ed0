"""A profiled task's steps, joined with its layers and its models. Nothing here imports a user's code.

A step is either a call of a Python function, which is one layer, or a model, which is cut into one or more layers.
"""

import itertools
from pathlib import Path
from typing import NamedTuple

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.instances.scheduling.problem import Task
from layerplan.runtime.models.blocks import BlockedModel, ModelCache
from layerplan.runtime.models.network import Part


class Stage(NamedTuple):
    """One of a task's steps, with the positions of its layers. It has a model or a call."""

    layers: range
    model: BlockedModel | None = None
    call: str | None = None

    def within(self, first: int, last: int) -> range:
        """Return the positions of those of its layers that lie from `first` to `last`, both included."""
        return range(max(first, self.layers.start), min(last + 1, self.layers.stop))

    def part(self, layers: range) -> Part:
        """Return some of its layers as a part of its model."""
        assert self.model
        return self.model.span(layers[0] - self.layers.start, layers[-1] - self.layers.start)


def stages_of(task: Task, cache: ModelCache, samples: Path | None = None) -> list[Stage]:
    """Return a stage for each of a task's steps, or a single one for a task that is just a `model`.

    `samples` is a folder of the task's inputs, on which a model that comes first is warmed.
    """
    if not task.steps:
        return [Stage(range(len(task.layers)), cache.model_of(task, samples))]
    stages: list[Stage] = []
    with naming(f"task {quoted(task.name)}"):
        for step, layers in zip(task.steps, _layers_by_step(task), strict=True):
            if step.call:
                stages.append(Stage(layers, call=step.call))
            else:
                own = task.layers[layers.start : layers.stop]
                stages.append(Stage(layers, cache.load(step.model, step.profile, own, None if stages else samples)))
    return stages


def _layers_by_step(task: Task) -> list[range]:
    """Return the positions of each step's layers, and refuse layers that no longer match the steps."""
    numbers = []
    spans = []
    for number, own in itertools.groupby(range(len(task.layers)), key=lambda position: task.layers[position].step):
        positions = list(own)
        numbers.append(number)
        spans.append(range(positions[0], positions[-1] + 1))
    is_in_order = numbers == list(range(len(task.steps)))
    if not is_in_order or any(step.call and len(span) > 1 for step, span in zip(task.steps, spans, strict=True)):
        raise InputError("its `layers` do not match its `steps`; profile the workload again")
    for layer in task.layers:
        if layer.after is not None:
            raise InputError(f"layer {quoted(layer.name)}: steps run one after the other; remove its `after`")
    return spans
