"""An ONNX file: its graph, its inputs and its fingerprint. External weights stay on disk."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from layerplan.core.errors import InputError, listed, quoted, unknown
from layerplan.core.onnx_graph import load_model
from layerplan.runtime.models.functions import inlined
from layerplan.runtime.models.quantised import dequantise_at_each_reader
from layerplan.runtime.models.weights import locate_weights

Shape = tuple[int, ...]
Tensors = dict[str, Any]
"""Tensors by name: NumPy arrays, or ONNX Runtime's values where they are on an accelerator."""
MOST_INPUT_VALUES = 2**28
"""The most elements in one input tensor of a model. As 32-bit floats they take 1 GiB."""


class Input(NamedTuple):
    """An input of a model, as its file declares it."""

    name: str
    dtype: np.dtype[Any]
    dims: tuple[int | str, ...] | None
    """Its dimensions, of which a free one is its name or "?". None if even their number is free."""

    @property
    def is_free(self) -> bool:
        """Whether the file leaves any of its shape open."""
        return self.dims is None or any(isinstance(dim, str) for dim in self.dims)

    def accepts(self, shape: Sequence[int]) -> bool:
        """Whether this shape agrees with the dimensions that the file fixes."""
        return self.dims is None or (
            len(shape) == len(self.dims)
            and all(isinstance(dim, str) or dim == size for dim, size in zip(self.dims, shape, strict=True))
        )

    def __str__(self) -> str:
        return f"input {quoted(self.name)} ({'any shape' if self.dims is None else spelled_shape(self.dims)})"


def spelled_shape(dims: Sequence[int | str]) -> str:
    """Write a shape for a message, as in 1x3x224x224."""
    return quoted("x".join(map(str, dims)))[1:-1] or "a scalar"


class ModelFile:
    """An ONNX file that has been read, with its local functions inlined and its external weights located."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.proto = inlined(load_model(path))
        graph = self.proto.graph
        if not graph.node or not graph.output:
            raise InputError("is not an ONNX model, or is cut short; export it again")
        dequantise_at_each_reader(graph)
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.sparse_weights = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        stored = self.weights.keys() | self.sparse_weights.keys()
        self.inputs = [_input(tensor) for tensor in graph.input if tensor.name not in stored]
        self.outputs = {tensor.name: tensor for tensor in graph.output}
        self.weights_folder, weights_files = locate_weights(self.proto, path)
        self.files = [path, *weights_files]

    @functools.cached_property
    def sha256(self) -> str:
        """The hash of the file and its external weights, by which a workload notices a changed model."""
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                while chunk := file.read(2**20):
                    digest.update(chunk)
        return digest.hexdigest()

    def shapes(self, free: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
        """Return the shape of every input, given the shapes of the free ones."""
        shapes = {}
        for each in self.inputs:
            if each.is_free and each.name not in free:
                example = [1 if isinstance(dim, str) else dim for dim in each.dims or ("?", 3, 224, 224)]
                raise InputError(f"{each} has no fixed shape; give one, as in --shape {_option(each, example)}")
            shapes[each.name] = tuple(free[each.name] if each.is_free else map(int, each.dims or ()))
            if not each.accepts(shapes[each.name]):
                raise InputError(f"{each} cannot have the shape {spelled_shape(shapes[each.name])}")
            if np.prod(shapes[each.name], dtype=float) > MOST_INPUT_VALUES:
                raise InputError(f"{each} would hold more than {MOST_INPUT_VALUES:,} values, which is the limit")
        return shapes

    def by_name(self, given: Any) -> Tensors:
        """Return an array for each input, from a mapping by name or from a lone input's array."""
        names = [each.name for each in self.inputs]
        if not isinstance(given, Mapping):
            if len(names) > 1:
                raise InputError(f"the model has several inputs; give a dict or a .npz file with {listed(names)}")
            given = dict.fromkeys(names, given)
        for name in given:
            if name not in names:
                raise InputError(unknown("input", name, names))
        for each in self.inputs:
            if given.get(each.name) is None:
                raise InputError(f"{each} is missing")
        return {name: np.asarray(given[name]) for name in names}

    def sample(self, shapes: Mapping[str, Shape], seed: int = 0) -> Tensors:
        """Make up inputs. Integers are 1 (with another seed, 0 or 1), which suits tokens, masks and lengths alike."""
        rng = np.random.default_rng(seed)

        def values(each: Input) -> Any:
            if each.dtype.kind in "ib" and not seed:
                return np.ones(shapes[each.name])
            # Floats lie in [0, 1), unsigned bytes in 0 to 255 as pixels do, and any other type is 0 or 1.
            top = {"f": 1, "u": 256 if each.dtype.itemsize == 1 else 2}.get(each.dtype.kind, 2)
            drawn = top * rng.random(shapes[each.name], np.float32)
            return drawn if each.dtype.kind == "f" else np.floor(drawn)

        return {each.name: np.asarray(values(each), each.dtype) for each in self.inputs}


def _option(each: Input, shape: Sequence[int | str]) -> str:
    return f"{quoted(each.name)[1:-1]}={spelled_shape(shape)}"


def _input(tensor: Any) -> Input:
    from onnx import helper

    kind = tensor.type.tensor_type
    dtype = (
        helper.tensor_dtype_to_np_dtype(kind.elem_type) if kind.elem_type in helper.get_all_tensor_dtypes() else None
    )
    if dtype is None or dtype.kind not in "fiub":
        raise InputError(f"input {quoted(tensor.name)} is not a tensor of numbers that NumPy has; export it with one")
    dims = tuple(dim.dim_value if dim.dim_value > 0 else dim.dim_param or "?" for dim in kind.shape.dim)
    return Input(tensor.name, dtype, dims if kind.HasField("shape") else None)
