"""What the values of a model's input decide, once its shape is fixed: other values, shapes, and operators' times.

A job is one run of the model. In the tables below, a slice picks positions in a node's list of inputs.
"""

import enum
import functools
import operator
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from layerplan.core.onnx_graph import tensors_read


class Varies(enum.Flag):
    """What can differ about a tensor from one job to the next."""

    NOTHING = 0
    VALUES = enum.auto()
    SHAPE = enum.auto()
    RANK = enum.auto()


RANDOM = frozenset(
    {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
)
"""The operators whose outputs vary between jobs whatever their inputs are."""
READS_ONLY_SIZES = frozenset({"Shape", "Size", "SequenceLength"})
"""The operators that read their input's shape, and not its values."""
REDUCTIONS = "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"
EVERY_INPUT = slice(None)

SHAPING_INPUTS: dict[str, slice] = {
    **dict.fromkeys(("NonZero", "NonMaxSuppression", "Unique", "ConstantOfShape", "Range"), EVERY_INPUT),
    **dict.fromkeys(("BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling"), EVERY_INPUT),
    **dict.fromkeys(("ImageDecoder", "StringSplit", "StringNormalizer", "Tokenizer"), EVERY_INPUT),
    **dict.fromkeys(("DynamicTimeWarping", "BifurcationDetector"), EVERY_INPUT),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow"), EVERY_INPUT),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Slice", "DynamicSlice", "Split", "TopK"), slice(1, None)),
    **dict.fromkeys(("Squeeze", "Unsqueeze", "ExpandDims", "Compress", "RemovePadding", "Upsample"), slice(1, None)),
    **dict.fromkeys(("Resize", "AffineGrid", "CenterCropPad", "Col2Im", "DFT"), slice(1, None)),
    **dict.fromkeys(("SplitToSequence", "SequenceAt", "SequenceErase"), slice(1, None)),
    **dict.fromkeys((f"Reduce{kind}" for kind in REDUCTIONS), slice(1, None)),
    **dict.fromkeys(("Pad", "STFT", "OneHot"), slice(1, None, 2)),
    **dict.fromkeys(("MaxUnpool", "SequenceInsert", "ConvTransposeWithDynamicPads"), slice(2, 3)),
    "CropAndResize": slice(3, None),
    "MelWeightMatrix": slice(2),
}
"""By operator, the inputs whose values set the shape of its outputs, and so the work of all that reads them."""

WORK_INPUTS: dict[str, slice] = {
    **dict.fromkeys(("LSTM", "GRU", "RNN", "AttnLSTM", "DynamicQuantizeLSTM"), slice(4, 5)),  # the sequences' lengths
    **dict.fromkeys(("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"), EVERY_INPUT),
    **dict.fromkeys(("EfficientNMS_TRT", "BatchedNMS_TRT", "BatchedNMSDynamic_TRT"), EVERY_INPUT),
    **dict.fromkeys(("MoE", "QMoE", "PagedAttention", "SparseAttention"), EVERY_INPUT),
    **dict.fromkeys(("PackedAttention", "PackedMultiHeadAttention"), EVERY_INPUT),
    **dict.fromkeys(("DecoderMaskedSelfAttention", "DecoderMaskedMultiHeadAttention"), EVERY_INPUT),
    **dict.fromkeys(("RoiAlign", "MaxRoiPool"), slice(1, 2)),  # the regions' sizes
    "GroupQueryAttention": slice(5, 7),  # how much of the cache is filled
}
"""By operator, the inputs whose values set how much work it does, though its outputs' shapes are fixed."""

RANK_FROM_LENGTH = {"Reshape": 1, "Expand": 1, "Squeeze": 1, "Unsqueeze": 1, "ConstantOfShape": 0}
"""By operator, the input whose length sets the rank of its output."""
FIXED_RANK = frozenset({"Conv", "ConvTranspose", "Gemm", "Flatten", "Reshape", "NonZero", "NonMaxSuppression", "Range"})
"""Operators whose output's rank does not follow from that of their first input."""
MAKES_NO_TENSOR = frozenset(
    {"SequenceConstruct", "SequenceEmpty", "SequenceInsert", "SequenceErase", "SequenceMap", "SplitToSequence"}
    | {"ZipMap", "Optional", "OptionalGetElement"}
)
"""The operators whose output may be a sequence, a map or an optional."""


class Dependence:
    """A forward data-flow analysis of what varies between jobs, through a graph's nodes and their subgraphs."""

    def __init__(self, known: Mapping[str, Varies]) -> None:
        self.varies = ChainMap(dict[str, Varies](), known)  # type: ignore[arg-type]
        """What varies about each tensor, by its name."""
        self.containers: set[str] = set()
        """The names that hold a sequence, a map or an optional, and no plain tensor."""
        self.causes: list[str] = []
        """The types of the operators at which the input's values begin to decide the time."""

    def of(self, names: Iterable[str]) -> Varies:
        """Return all that varies about any of these tensors."""
        return _union(self.varies.get(name, Varies.NOTHING) for name in names)

    def add(self, node: Any) -> None:
        """Work out the outputs of a node whose inputs are known."""
        if node.op_type == "If" and len(_subgraphs(node)) == 2:
            outputs = self._branches(node)
        elif node.op_type in ("Loop", "Scan", "SequenceMap") and _subgraphs(node):
            outputs = self._iterations(node)
        else:
            outputs = [self._plain(node)] * len(node.output)
        self.varies.update((name, own) for name, own in zip(node.output, outputs, strict=False) if name)
        if node.op_type in MAKES_NO_TENSOR or (node.op_type == "Identity" and self.containers & {*node.input}):
            self.containers.update(node.output)

    def _plain(self, node: Any) -> Varies:
        """Return what varies about the outputs of a node without subgraphs."""
        kind = node.op_type
        # CastLike takes only a type from its second input.
        varies = self.of(node.input[:1] if kind == "CastLike" else tensors_read(node))
        if kind in READS_ONLY_SIZES:
            if kind == "Shape" and Varies.RANK in varies:
                return Varies.VALUES | Varies.SHAPE
            return Varies.VALUES if Varies.SHAPE in varies else Varies.NOTHING
        if kind in RANDOM:
            varies |= Varies.VALUES
        if self.of(node.input[SHAPING_INPUTS.get(kind, slice(0))]):
            self.causes.append(kind)
            varies |= Varies.SHAPE
        # With a `sampling_ratio`, RoiAlign takes the same number of samples from a region of any size.
        if self.of(node.input[WORK_INPUTS.get(kind, slice(0))]) and not _attribute(node, "sampling_ratio"):
            self.causes.append(kind)
        if kind in FIXED_RANK:
            varies &= ~Varies.RANK
        if kind in RANK_FROM_LENGTH and Varies.SHAPE in self.of(node.input[RANK_FROM_LENGTH[kind] :]):
            varies |= Varies.RANK
        if kind == "Squeeze" and Varies.SHAPE in varies and not any(node.input[1:]) and not node.attribute:
            varies |= Varies.RANK  # it removes whichever axes happen to have length 1
        return varies

    def _branches(self, node: Any) -> list[Varies]:
        """Return what varies about each output of an If node."""
        branches = _subgraphs(node)
        both = [self._through(branch, [], [], node.output) for branch in branches]
        outputs = [_union(pair) for pair in zip(*both, strict=False)]
        if not self.of(node.input):
            return outputs
        # The condition varies, so either branch may give an output its values, its shape and perhaps its rank.
        self.causes.append(node.op_type)
        for index, pair in enumerate(zip(*(branch.output for branch in branches), strict=False)):
            types = [each.type.tensor_type for each in pair]
            outputs[index] |= Varies.VALUES | Varies.SHAPE
            if not all(each.HasField("shape") for each in types) or len({len(each.shape.dim) for each in types}) > 1:
                outputs[index] |= Varies.RANK
        return outputs

    def _iterations(self, node: Any) -> list[Varies]:
        """Return what varies about each output of a Loop, Scan or SequenceMap, by fixed-point iteration."""
        body = _subgraphs(node)[0]
        inputs = [self.of([name]) for name in node.input]
        # A Loop's body takes the count, the condition and the state. It returns the condition and the state first.
        is_loop = node.op_type == "Loop"
        # Each iteration hands inputs[first:carried] on to the next, as the first of the body's outputs.
        first = int(is_loop)
        carried = 0 if node.op_type == "SequenceMap" else len(inputs) - _attribute(node, "num_scan_inputs")
        while True:
            outputs = self._through(body, inputs, node.input, [""] * first + list(node.output))
            before = list(inputs)
            for index, varies in zip(range(first, carried), outputs, strict=False):
                inputs[index] |= varies
            if inputs == before:
                break
        outputs[: carried - first] = inputs[first:carried]
        if is_loop and _union(inputs[:2]):  # the count or the condition varies, and so does the number of iterations
            self.causes.append(node.op_type)
            return [varies | Varies.VALUES | Varies.SHAPE for varies in outputs[first:]]
        if not is_loop and Varies.SHAPE in _union(inputs):  # the number of iterations is a shape
            return [varies | Varies.VALUES | Varies.SHAPE for varies in outputs]
        return outputs[first:]

    def _through(self, graph: Any, inputs: list[Varies], given: Sequence[str], results: Sequence[str]) -> list[Varies]:
        """Return what varies about a subgraph's outputs, if `inputs` says what varies about its inputs.

        `given` and `results` are the names that its inputs and its outputs have in the enclosing graph.
        """
        names = [each.name for each in graph.input]
        inner = Dependence(self.varies.new_child(dict(zip(names, inputs, strict=False))))
        inner.containers = self.containers | {
            name for name, outer in zip(names, given, strict=False) if outer in self.containers
        }
        for node in graph.node:
            inner.add(node)
        self.causes += inner.causes
        self.containers |= {
            name
            for name, output in zip(results, graph.output, strict=False)
            if name and output.name in inner.containers
        }
        return [inner.of([each.name]) for each in graph.output]


def _union(flags: Iterable[Varies]) -> Varies:
    return functools.reduce(operator.or_, flags, Varies.NOTHING)


def _subgraphs(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _attribute(node: Any, name: str) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), 0)
