"""The model behind a task whose `model` is a folder of blocks, as after `layerplan import trtexec FOLDER`."""

from pathlib import Path

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.instances.scheduling.problem import Task
from layerplan.runtime.importers.block_folder import read_index


def with_source_model(task: Task, folder: Path) -> Task:
    """Return the task with its `model` set to the ONNX file that the blocks in `folder` were cut from.

    Each layer is one of those blocks, and gets the names of that block's output tensors as its `cut`.
    """
    index = read_index(folder)
    if index.source is None or index.profile is None:
        raise InputError(f"{folder}: does not record its model; split the model again, and time and import the blocks")
    source = folder.resolve() / index.source
    if not source.is_file():
        raise InputError(f"{folder}: was cut from {quoted(index.source)}, relative to it; put that model back there")
    cuts = {block.name: block.outputs for block in index.blocks}
    for layer in task.layers:
        if layer.name not in cuts:
            raise InputError(f"each layer must be a block of {folder}: {unknown('block', layer.name, cuts)}")
    layers = [layer.model_copy(update={"cut": cuts[layer.name]}) for layer in task.layers]
    return task.model_copy(update={"model": str(source), "profile": index.profile, "layers": layers})
