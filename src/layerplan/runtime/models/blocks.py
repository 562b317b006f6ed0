"""A workload's layers as parts of the models that they name.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
A layer's `cut` lists the tensors that its block outputs. A block's `steps` are the graph's nodes that it runs.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.core.files.paths import stated_path
from layerplan.instances.scheduling.problem import Layer, Task
from layerplan.instances.scheduling.provenance import Profile
from layerplan.runtime.models.file import ModelFile, Tensors
from layerplan.runtime.models.network import OnnxNetwork, Part
from layerplan.runtime.models.samples import folder_for, holds_samples, read_samples
from layerplan.runtime.models.split_source import with_source_model


def block_name(index: int) -> str:
    """Return the name of a block's layer in a workload, such as `block-03`."""
    return f"block-{index:02d}"


class BlockedModel:
    """A network and its blocks, which are numbered as the layers are."""

    def __init__(self, network: OnnxNetwork, blocks: list[Part]) -> None:
        self.network = network
        self.blocks = blocks
        self.slowest_inputs: dict[int, Tensors] = {}
        """The inputs on which a block is slowest, by its index. Any other block is timed on `network.values`."""
        network.trace(blocks)

    def span(self, first: int, last: int) -> Part:
        """Return the blocks from `first` to `last`, both included, as one part."""
        return self.network.part(step for block in self.blocks[first : last + 1] for step in block.steps)

    def batched(self, size: int) -> "BlockedModel":
        """Return the same blocks for `size` jobs at once, stacked along the first axis."""
        shapes = {name: (size * shape[0], *shape[1:]) for name, shape in self.network.shapes.items()}
        return BlockedModel(OnnxNetwork(self.network.file, shapes), self.blocks)


class ModelCache:
    """A cache that reads and cuts each model once, however many tasks and schedules use it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = functools.cache(ModelFile)
        self._models: dict[object, BlockedModel] = {}

    @property
    def files(self) -> list[Path]:
        """The files of all models that have been read, and of their weights."""
        return [path for model in self._models.values() for path in model.network.file.files]

    def profiled_inputs(self, profile: Profile | None) -> Path | None:
        """Return the folder of samples that a model was profiled on, if it is still there."""
        if not profile or profile.inputs is None:
            return None
        folder = self._path(profile.inputs)
        return folder if holds_samples(folder) else None

    def stated_inputs(self, task: Task, variant: str | None = None) -> Path | None:
        """Return the folder of samples that the task's `inputs` names, if it is there."""
        if task.inputs is None or not self._path(task.inputs).is_dir():
            return None
        folder = folder_for({task.name: self._path(task.inputs)}, task.name, variant)
        return folder if folder and holds_samples(folder) else None

    def model_of(self, task: Task, samples: Path | None = None) -> BlockedModel:
        """Return the task's model in the blocks of its layers. `samples` takes the place of the profiled inputs."""
        with naming(f"task {quoted(task.name)}"):
            if task.model is not None and self._path(task.model).is_dir():
                task = with_source_model(task, self._path(task.model))
            return self.load(task.model, task.profile, task.layers, samples)

    def load(
        self, model: str | None, profile: Profile | None, layers: Sequence[Layer], samples: Path | None
    ) -> BlockedModel:
        """Return the model of a task, or of one entry in a task's `steps`, in the blocks of these layers."""
        if model is None or profile is None:
            raise InputError(
                "names no profiled model; make the workload with `layerplan profile`, or, if its layers were "
                "imported from a folder of blocks, give the task `model: FOLDER`"
            )
        path = self._path(model)
        key = path, profile.sha256, repr((profile.shapes, [(layer.cut, layer.after) for layer in layers]))
        if key not in self._models:
            with naming(path):
                if self._read(path).sha256 != profile.sha256:
                    raise InputError("has changed since it was profiled, so its times are void; profile it again")
                # A model may fail on made-up inputs, so it is warmed on a real one where that is at hand.
                folder = samples or self.profiled_inputs(profile)
                first_sample = read_samples(folder, self._read(path), most=1) if folder else None
                network = OnnxNetwork(self._read(path), profile.shapes, first_sample)
            blocks = _blocks(network, layers)
            try:
                self._models[key] = BlockedModel(network, blocks)
            except InputError as error:
                if first_sample:
                    raise
                advice = "put back the folder that `inputs` names in its `profile`, or profile it again"
                raise InputError(f"{error}. It was tried on made-up inputs; {advice}") from None
        return self._models[key]

    def _path(self, relative: str) -> Path:
        return stated_path(self._folder, relative)


def _blocks(network: OnnxNetwork, layers: Sequence[Layer]) -> list[Part]:
    """Return the part of the network that each layer is: what its `cut` needs and no earlier layer computes."""
    flow = network.flow
    blocks = list[Part]()
    owner: dict[str, str] = {}  # the name of the layer that computes each tensor
    predecessors: dict[str, set[str]] = {}  # all layers that each layer comes after, directly or not
    for index, layer in enumerate(layers):
        with naming(f"layer {quoted(layer.name)}"):
            for name in layer.cut or ():
                if name not in flow.producer and name not in network.file.outputs:
                    raise InputError(f"the model has no tensor {quoted(name)}; profile it again")
            needed = flow.ancestors(layer.cut or (), owner.keys() | flow.constant_shapes)
            steps = [step for step in flow.steps if step in needed]
            if not steps:
                raise InputError("its `cut` leaves it nothing to compute; profile the model again")
            blocks.append(network.part(steps))
            above = [layers[index - 1].name] if index else []
            direct = above if layer.after is None else layer.after
            predecessors[layer.name] = set(direct).union(*(predecessors[name] for name in direct))
            for name in owner.keys() & blocks[-1].inputs:
                if owner[name] not in predecessors[layer.name]:
                    raise InputError(f"reads from layer {quoted(owner[name])}; add that to its `after`")
                if name in flow.uncuttable:
                    raise InputError(
                        f"reads {quoted(name)}, which is no tensor of one rank; do not cut the model there"
                    )
            owner |= {name: layer.name for step in steps for name in flow.nodes[step].output}
    missing = (network.file.outputs.keys() & flow.live) - owner.keys() - network.shapes.keys()
    if missing:
        name = missing.pop()
        raise InputError(f"no layer computes the output {quoted(name)}; put back the last layer, or profile again")
    return blocks
