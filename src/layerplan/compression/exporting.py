"""Exporting a PyTorch module as an ONNX file with fixed input shapes."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

Example = Tensor | tuple[Tensor, ...]
"""An input for a model: one tensor, or a tuple of its arguments."""
OPSET = 17
"""The version of the ONNX operator set that exported models use."""


def as_inputs(example: Example) -> tuple[Tensor, ...]:
    """The example as a tuple of a model's arguments."""
    return example if isinstance(example, tuple) else (example,)


def to_onnx(
    model: nn.Module,
    example: Example,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> bytes:
    """Trace a copy of the model on `example`, and return the ONNX file's bytes.

    `inputs` and `outputs` are tensors' names.
    """
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter is several times quicker than the default one, and a search exports dozens of models.
        torch.onnx.export(
            copy.deepcopy(model).cpu().eval(),
            tuple(tensor.cpu() for tensor in as_inputs(example)),
            file,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,
        )
    if not metadata:
        return file.getvalue()
    proto = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(proto, dict(metadata))
    return bytes(proto.SerializeToString())
