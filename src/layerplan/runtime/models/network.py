"""A model at one input shape, from which any run of steps can be taken as a model of its own.

A step is a node of the graph that runs for each job, as opposed to one that only computes a constant.
A job is one run of the model. A tensor is live if it depends on the model's input. A cut is where two parts meet.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.runtime.models.data_flow import DataFlow
from layerplan.runtime.models.file import ModelFile, Tensors, spelled_shape
from layerplan.runtime.models.quantised import DEQUANTISE, QUANTISE, cross_as_floats
from layerplan.runtime.models.samples import Samples
from layerplan.runtime.models.weights import MOST_FILE_BYTES, embed_weights, weight_bytes
from layerplan.runtime.onnx_runtime import FINDS_EXTERNAL_WEIGHTS, open_session, refusing

WEIGHTS_NEED_NOT_BE_INPUTS = 4
"""The first version of the ONNX format in which weights need not be listed as inputs."""


class Part(NamedTuple):
    """Some of a model's steps, which are the nodes that run for each job, and the tensors that enter and leave them."""

    steps: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class OnnxNetwork:
    """A model file with its input shapes fixed, from which parts can be extracted as models of their own.

    The shapes are those of the `samples`, unless `free_shapes` gives them.
    """

    def __init__(
        self, file: ModelFile, free_shapes: Mapping[str, Sequence[int]], samples: Samples | None = None
    ) -> None:
        self.file = file
        self.flow = DataFlow(file)
        self.shapes = file.shapes({**(samples.shapes if samples else {}), **free_shapes})
        self.samples_folder = samples.folder if samples else None
        self.free_shapes = {each.name: list(self.shapes[each.name]) for each in file.inputs if each.is_free}
        self.samples = self.checked_samples(samples) if samples else {}
        """The real inputs, by their files. There may be none."""
        self.values: Tensors = dict(next(iter(self.samples.values()))) if samples else file.sample(self.shapes)
        """One job's inputs, which are made up if there are no samples, and what `trace` has computed from them."""
        self._readers: dict[str, list[int]] = {}
        for step in self.flow.steps:
            for name in self.flow.reads[step]:
                self._readers.setdefault(name, []).append(step)
        self._signed = {
            node.output[0]: node
            for node in map(self.flow.nodes.__getitem__, self.flow.steps)
            if self._is_signed_pair(node)
        }
        """The QuantizeLinear nodes that make int8 activations, by their outputs.

        Those tensors cross a cut as floats, since ONNX Runtime on x86 would otherwise not choose integer kernels.
        """

    def checked_inputs(self, given: Any) -> Tensors:
        """Return a job's inputs in the model's types. They are copies, since a camera reuses its buffer."""
        tensors = self.file.by_name(given)
        for each in self.file.inputs:
            value = tensors[each.name]
            shape = self.shapes[each.name]
            if value.shape != shape:
                shapes = f"was profiled as {spelled_shape(shape)}, but is {spelled_shape(value.shape)}"
                raise InputError(f"input {quoted(each.name)} {shapes}")
            if not np.can_cast(value.dtype, each.dtype, "same_kind"):
                raise InputError(f"{each} takes {each.dtype}, but is {value.dtype}")
            tensors[each.name] = value.astype(each.dtype, order="C")
        return tensors

    def checked_samples(self, samples: Samples) -> dict[Path, Tensors]:
        """Return the samples in the model's types, by their files. All must have this network's shapes."""
        checked = {}
        for path, inputs in samples.inputs.items():
            with naming(path):
                for each in self.file.inputs:
                    if inputs[each.name].shape != self.shapes[each.name]:
                        found = spelled_shape(inputs[each.name].shape)
                        wanted = spelled_shape(self.shapes[each.name])
                        raise InputError(f"has the shape {found} for {each}; all must be {wanted}, so pad or resize it")
                checked[path] = self.checked_inputs(inputs)
        return checked

    @property
    def inputs(self) -> Tensors:
        """The model's inputs among `values`."""
        return {name: self.values[name] for name in self.shapes}

    def part(self, steps: Iterable[int]) -> Part:
        """Return the part that has these steps, with the tensors that enter and leave it.

        The part with the last step also yields the outputs that no step computes, such as constants.
        """
        flow = self.flow
        own = dict.fromkeys(steps)
        made = dict.fromkeys(name for step in own for name in flow.nodes[step].output if name)
        outputs = [
            name
            for name in made
            if name in self.file.outputs or any(reader not in own for reader in self._readers.get(name, ()))
        ]
        if flow.steps[-1] in own:
            outputs += [name for name in self.file.outputs if name not in flow.live or name in self.shapes]
        read = [name for step in own for name in flow.reads[step]] + outputs
        inputs = dict.fromkeys(name for name in read if name in flow.live and name not in made)
        return Part(tuple(own), tuple(inputs), tuple(outputs))

    def trace(self, parts: Iterable[Part]) -> None:
        """Run the model once, to learn the type and shape of what enters and leaves each of `parts`."""
        missing = self._at_ends_of(parts) - self.values.keys()
        if not missing:
            return
        if self.flow.dynamic_shapes:  # random operators could give two runs shapes that do not fit together
            missing |= self.values.keys() - self.shapes.keys()
        self._compute(sorted(missing))

    def _compute(self, missing: list[str]) -> None:
        nodes = [self.flow.nodes[index] for index in sorted(self.flow.ancestors(missing))]
        model = self._model(nodes, self.shapes, missing).SerializeToString()
        with naming(self.file.path):
            session = open_session(model, self.file.weights_folder, optimise=False)
            with refusing("run it at this input shape"):
                values = session.run(missing, self.inputs)
        # Copies, since a view would keep the session's whole arena alive.
        self.values |= {name: value.copy() for name, value in zip(missing, values, strict=True)}

    def forget_all_but(self, parts: Iterable[Part]) -> None:
        """Free what was traced for other parts."""
        self.values = {name: self.values[name] for name in self._at_ends_of(parts).union(self.shapes)}

    def _at_ends_of(self, parts: Iterable[Part]) -> set[str]:
        """Return the tensors to trace: the live ones that enter or leave these parts, and all constant shapes."""
        ends = {name for part in parts for name in (*part.inputs, *part.outputs)}
        return (ends & self.flow.live) - self.flow.uncuttable | self.flow.constant_shapes

    def extract(self, part: Part) -> onnx.ModelProto:
        """Return a part as a model of its own, with a copy of each constant that it needs. It must have been traced."""
        flow = self.flow
        # An int8 input arrives as floats and is quantised again, which needs its scale and its zero point.
        scales = [scale for name in self._signed.keys() & part.inputs for scale in self._signed[name].input[1:]]
        needed = flow.ancestors([*part.outputs, *scales], {*part.inputs, *flow.constant_shapes})
        constants = [flow.nodes[index] for index in sorted(needed.difference(part.steps))]
        return self._model(constants + [flow.nodes[step] for step in part.steps], part.inputs, part.outputs)

    def _model(self, nodes: list[Any], inputs: Collection[str], outputs: Sequence[str]) -> onnx.ModelProto:
        """Build a model of these nodes, with the weights and constant shapes that they read."""
        source = self.file.proto
        flow = self.flow
        model = onnx.ModelProto(
            ir_version=max(source.ir_version, WEIGHTS_NEED_NOT_BE_INPUTS),
            producer_name="layerplan",
            opset_import=source.opset_import,
            functions=source.functions,
        )
        graph = model.graph
        graph.name = source.graph.name or "model"
        graph.node.extend(nodes)
        graph.input.extend(map(self.describe, inputs))
        graph.output.extend(map(self.describe, outputs))
        made = {name for node in nodes for name in node.output}
        # `flow.reads` is by a node's index, which is found through the node's first output.
        read = [name for node in nodes for name in flow.reads[flow.producer[next(filter(None, node.output))]]]
        if signed := {name: self._signed[name] for name in (*inputs, *outputs) if name in self._signed}:
            cross_as_floats(graph, signed, inputs, outputs)
            read += [name for node in signed.values() for name in node.input[1:]]
        for name in dict.fromkeys([*read, *outputs]):
            if name in self.file.weights:
                graph.initializer.append(self.file.weights[name])
            elif name in self.file.sparse_weights:
                graph.sparse_initializer.append(self.file.sparse_weights[name])
            elif name in flow.constant_shapes and name not in made:
                graph.initializer.append(numpy_helper.from_array(self.values[name], name))
        if not FINDS_EXTERNAL_WEIGHTS:
            embed_weights(model, self.file.weights_folder)
            if weight_bytes(model) > MOST_FILE_BYTES:
                raise InputError("a model with over 2 GB of weights needs ONNX Runtime 1.21 or later")
        return model

    def describe(self, name: str) -> onnx.ValueInfoProto:
        """Return the declaration of a tensor as an input or output, with the type and shape that were traced."""
        if name not in self.values:
            described: onnx.ValueInfoProto = self.file.outputs.get(name) or helper.make_empty_tensor_value_info(name)
            return described
        value = self.values[name]
        shape = [None] * value.ndim if name in self.flow.dynamic_shapes else value.shape
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)

    def _is_signed_pair(self, node: Any) -> bool:
        """Whether this quantises to int8, with a constant scale, for a single DequantizeLinear."""
        if node.op_type != QUANTISE or len(node.input) < 3 or not self.flow.live.isdisjoint(node.input[1:]):
            return False
        readers = [self.flow.nodes[step].op_type for step in self._readers.get(node.output[0], ())]
        if readers != [DEQUANTISE] or node.output[0] in self.file.outputs:
            return False
        return self._constant_type(node.input[2]) == onnx.TensorProto.INT8

    def _constant_type(self, name: str) -> int | None:
        """The element type of a weight or of a Constant node's tensor, which may be passed on or cast."""
        if name in self.file.weights:
            return int(self.file.weights[name].data_type)
        node = self.flow.nodes[self.flow.producer[name]] if name in self.flow.producer else onnx.NodeProto()
        if node.op_type == "Identity":
            return self._constant_type(node.input[0])
        types = (
            each.i if each.name == "to" else each.t.data_type for each in node.attribute if each.name in ("to", "value")
        )
        return next(types, None)
