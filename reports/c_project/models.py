"""The ONNX files of a C project, and the tensors that pass between them.

`layerplan split` cuts each model into segments: ONNX files with consecutive layers that run on one device.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from layerplan.instances.scheduling.problem import Workload

if TYPE_CHECKING:
    import onnx

    from layerplan.runtime.splitting import Segment

FREE_SIZE = -1
"""What stands in a shape for a size that depends on the data."""


class Tensor(NamedTuple):
    """A value that enters or leaves a segment, as its file declares it."""

    element_type: int
    """ONNX's number for the type, or 0 if the value is no tensor."""
    shape: list[int]
    bytes: int
    """Its size in memory, or 0 if that is not fixed."""


class ModelSegment(NamedTuple):
    """One file of `split`, with its layers by their positions in the task."""

    file: str
    device: str
    first_layer: int
    last_layer: int
    inputs: list[str]
    outputs: list[str]


@dataclass
class SplitModel:
    """One model of a task, as its segments."""

    task: str
    segments: list[ModelSegment] = field(default_factory=list)
    """The segments, sorted by their first layers. In a per-job table, their layers may overlap."""
    tensors: dict[str, Tensor] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        """The tensors that no segment computes."""
        computed = {name for segment in self.segments for name in segment.outputs}
        return [name for name in self.tensors if name not in computed]


def read_models(workload: Workload, segments: list["Segment"], folder: Path) -> list[SplitModel]:
    """Group the segments that `split` has written to `folder` by model, and read their tensors from the files."""
    import onnx

    positions = {task.name: {layer.name: index for index, layer in enumerate(task.layers)} for task in workload.tasks}
    models: dict[tuple[str, int | None], SplitModel] = {}  # by task and step, since each step may have a model
    for segment in segments:
        first = positions[segment.task][segment.first_layer]
        last = positions[segment.task][segment.last_layer]
        model = models.setdefault((segment.task, segment.step), SplitModel(segment.task))
        graph = onnx.load(folder / segment.file).graph
        model.tensors |= {value.name: declared_tensor(value) for value in (*graph.input, *graph.output)}
        model.outputs += [name for name in segment.model_outputs if name not in model.outputs]
        computed = [name for name in segment.outputs if name not in segment.inputs]  # a model may return an input
        model.segments.append(ModelSegment(segment.file, segment.device, first, last, segment.inputs, computed))
    for model in models.values():
        model.segments.sort(key=lambda segment: segment.first_layer)
    return list(models.values())


def declared_tensor(value: "onnx.ValueInfoProto") -> Tensor:
    """The type, shape and size that a file declares for one of its inputs or outputs."""
    import onnx

    declared = value.type.tensor_type
    shape = [size.dim_value if size.HasField("dim_value") else FREE_SIZE for size in declared.shape.dim]
    if not declared.HasField("shape") or FREE_SIZE in shape or declared.elem_type == onnx.TensorProto.STRING:
        return Tensor(declared.elem_type, shape, 0)
    bits = math.prod(shape) * _bits_of(onnx.TensorProto.DataType.Name(declared.elem_type))
    return Tensor(declared.elem_type, shape, (bits + 7) // 8)


def _bits_of(type_name: str) -> int:
    """The size of an element type, such as 4 for INT4. numpy has wider stand-ins for some, so it cannot be asked."""
    number = re.search(r"\d+", type_name)
    return int(number[0]) if number else {"BOOL": 8, "FLOAT": 32, "DOUBLE": 64}[type_name]
