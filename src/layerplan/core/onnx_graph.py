"""An ONNX model as a graph of the operators that run on its input. Weights are never loaded from side files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from layerplan.core.errors import InputError
from layerplan.core.extras import require_extra
from layerplan.core.fields import CONTROL_CHARACTER

READS_ONLY_SHAPES = frozenset({"Shape", "Size"})
"""The types of operator whose result does not depend on the values in their input."""


class Operator(NamedTuple):
    """One node of an ONNX graph, with the names of the tensors that it reads and writes."""

    name: str
    """A unique name: the model's own, or else one made from the type and the position."""
    type: str
    inputs: list[str]
    """The tensors that it reads which depend on the model's input, each once. Weights and shapes are left out."""
    outputs: list[str]


def read_operators(path: Path) -> list[Operator]:
    """Read a model's operators in topological order, leaving out those that only compute constants."""
    graph = load_model(path).graph
    input_dependent = {tensor.name for tensor in graph.input} - {tensor.name for tensor in graph.initializer}
    operators = []
    names: set[str] = set()
    for position, node in enumerate(graph.node):
        inputs = [tensor for tensor in dict.fromkeys(tensors_read(node)) if tensor in input_dependent]
        if inputs and node.op_type not in READS_ONLY_SHAPES:
            name = CONTROL_CHARACTER.sub(" ", node.name).strip() or f"{node.op_type}_{position}"
            while name in names:
                name += f"_{position}"
            names.add(name)
            outputs = list(filter(None, node.output))  # an optional output that is not used has an empty name
            operators.append(Operator(name, node.op_type, inputs, outputs))
            input_dependent.update(outputs)
    if not operators:
        raise InputError("has no operator that reads the model's input; export it again")
    return operators


def tensors_read(node: Any) -> Iterator[str]:
    """Yield the name of each tensor that an ONNX node reads, in its subgraphs too.

    The branches of If and the bodies of Loop read tensors from outside without listing them as inputs.
    """
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:  # `g` is the attribute's subgraph, which is empty if it has none
            yield from tensors_read(inner)
        yield from (tensor.name for tensor in attribute.g.output)


def load_model(path: Path) -> Any:
    """Read an ONNX file as a `ModelProto`, without weights in side files. Raises `InputError` if it is no model."""
    require_extra("onnx", "onnx", "reading an ONNX model")
    import onnx

    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except Exception:  # protobuf's own DecodeError, whose package is no dependency of ours
        raise InputError("is not an ONNX model; export one, or fetch it if this is a Git LFS pointer") from None
