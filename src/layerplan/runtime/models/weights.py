"""Weights that a model keeps in files of their own, found wherever ONNX Runtime finds them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError, quoted

MOST_FILE_BYTES = 2**31 - 2**24
"""The most bytes of weights in one file, which is just under the 2 GB at which protocol buffers end."""


def locate_weights(model: Any, path: Path) -> tuple[Path, list[Path]]:
    """Return a folder that holds all of the model's weights files, and those files.

    The model's tensors are changed to name their files from that folder, through no symbolic link. ONNX Runtime follows
    a link out of a model's folder only when it is given the model's path, and layerplan gives it models as bytes.
    """
    entries = [entry for tensor in _external(model.graph) for entry in tensor.external_data if entry.key == "location"]
    files = {location: _real_file(path, location) for location in sorted({entry.value for entry in entries})}
    folder = Path(os.path.commonpath([file.parent for file in files.values()])) if files else path.parent
    for entry in entries:
        entry.value = files[entry.value].relative_to(folder).as_posix()
    return folder, list(files.values())


def embed_weights(model: Any, folder: Path) -> None:
    """Read the external weights into the model. The onnx package's own reader refuses a file with hard links."""
    for tensor in _external(model.graph):
        facts = {entry.key: entry.value for entry in tensor.external_data}
        with (folder / facts["location"]).open("rb") as file:
            file.seek(int(facts.get("offset", 0)))
            tensor.raw_data = file.read(int(facts.get("length", 0)) or _bytes_of(tensor))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def weight_bytes(model: Any) -> int:
    """Return the size of the weights that the model holds within itself."""
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer)


def _real_file(model: Path, location: str) -> Path:
    """Return the weights file at `location`, with links resolved.

    As in ONNX Runtime, it must lie under the model's folder, or under that of the file that the model links to.
    """
    if not isinstance(location, str) or Path(location).is_absolute() or not os.path.isfile(model.parent / location):  # noqa: PTH113 (Path raises for a name that is too long)
        raise InputError(f"its weights file {quoted(location)} is not in its folder; put it there")
    file = (model.parent / location).resolve()
    if not any(map(file.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        raise InputError(
            f"its weights file {quoted(location)} leads out of its folder, which ONNX Runtime refuses; copy it there"
        )
    return file


def _bytes_of(tensor: Any) -> int:
    """The size of a tensor whose file entry gives no length."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    # Eight values fill whole bytes, also where several are packed into one.
    eight = numpy_helper.from_array(np.zeros(8, helper.tensor_dtype_to_np_dtype(tensor.data_type or TensorProto.FLOAT)))
    return (int(np.prod(tensor.dims)) * len(eight.raw_data) + 7) // 8


def _external(graph: Any) -> Iterator[Any]:
    return (tensor for tensor in _tensors(graph) if tensor.data_location == tensor.EXTERNAL)


def _tensors(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    for node in graph.node:
        for attribute in node.attribute:
            yield from attribute.tensors
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from _tensors(attribute.g)
