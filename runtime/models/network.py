"""A model at one input shape, from which any run of steps can be taken as a model of its own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import helper, numpy_helper

from layerplan.instances.files.documents import naming
from layerplan.runtime.models.file import ModelFile, Tensors
from layerplan.runtime.models.flow import Flow
from layerplan.runtime.onnx_runtime import open_session, refusing

WEIGHTS_NEED_NOT_BE_INPUTS = 4
"""From this version of the ONNX format on."""


class Part(NamedTuple):
    """Some of a model's steps, and the tensors that enter and leave them."""

    steps: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Network:
    def __init__(self, file: ModelFile, free_shapes: Mapping[str, Sequence[int]]) -> None:
        self.file, self.flow, self.shapes = file, Flow(file), file.shapes(free_shapes)
        self.free_shapes = {each.name: list(self.shapes[each.name]) for each in file.inputs if each.is_free}
        self.values: Tensors = file.sample(self.shapes)
        """The made-up inputs, and what `trace` has computed from them."""
        self._readers: dict[str, list[int]] = {}
        for step in self.flow.steps:
            for name in self.flow.reads[step]:
                self._readers.setdefault(name, []).append(step)

    def part(self, steps: Iterable[int]) -> Part:
        """The part with the last step also yields the outputs that no step computes, such as constants."""
        flow, own = self.flow, dict.fromkeys(steps)
        made = dict.fromkeys(name for step in own for name in flow.nodes[step].output if name)
        outputs = [x for x in made if x in self.file.outputs or any(y not in own for y in self._readers.get(x, ()))]
        if flow.steps[-1] in own:
            outputs += [name for name in self.file.outputs if name not in flow.live or name in self.shapes]
        read = [name for step in own for name in flow.reads[step]] + outputs
        inputs = dict.fromkeys(name for name in read if name in flow.live and name not in made)
        return Part(tuple(own), tuple(inputs), tuple(outputs))

    def trace(self, parts: Iterable[Part]) -> None:
        """Run the model once, to learn the type and shape of what enters and leaves each of `parts`."""
        if not (missing := sorted(self._at_ends_of(parts) - self.values.keys())):
            return
        nodes = [self.flow.nodes[index] for index in sorted(self.flow.ancestors(missing))]
        model = self._model(nodes, self.shapes, missing).SerializeToString()
        with naming(self.file.path):
            session = open_session(model, self.file.path.parent, optimise=False)
            with refusing("run it at this input shape"):
                values = session.run(missing, {name: self.values[name] for name in self.shapes})
        # Copies, since a view would keep the session's whole arena alive.
        self.values |= {name: value.copy() for name, value in zip(missing, values, strict=True)}

    def forget_all_but(self, parts: Iterable[Part]) -> None:
        """Free what was traced for other parts."""
        self.values = {name: self.values[name] for name in self._at_ends_of(parts).union(self.shapes)}

    def _at_ends_of(self, parts: Iterable[Part]) -> set[str]:
        ends = {name for part in parts for name in (*part.inputs, *part.outputs)}
        return (ends & self.flow.live) - self.flow.irregular | self.flow.frozen

    def extract(self, part: Part) -> onnx.ModelProto:
        """`part` must have been traced. Each constant that it needs is copied into it."""
        flow = self.flow
        needed = flow.ancestors(part.outputs, {*part.inputs, *flow.frozen})
        constants = [flow.nodes[index] for index in sorted(needed.difference(part.steps))]
        return self._model(constants + [flow.nodes[step] for step in part.steps], part.inputs, part.outputs)

    def _model(self, nodes: list[Any], inputs: Iterable[str], outputs: Sequence[str]) -> onnx.ModelProto:
        source, flow = self.file.proto, self.flow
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
        read = [name for node in nodes for name in flow.reads[flow.maker[next(filter(None, node.output))]]]
        for name in dict.fromkeys([*read, *outputs]):
            if name in self.file.weights:
                graph.initializer.append(self.file.weights[name])
            elif name in self.file.sparse_weights:
                graph.sparse_initializer.append(self.file.sparse_weights[name])
            elif name in flow.frozen and name not in made:
                graph.initializer.append(numpy_helper.from_array(self.values[name], name))
        return model

    def describe(self, name: str) -> onnx.ValueInfoProto:
        if name not in self.values:
            described: onnx.ValueInfoProto = self.file.outputs.get(name) or helper.make_empty_tensor_value_info(name)
            return described
        value = self.values[name]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
