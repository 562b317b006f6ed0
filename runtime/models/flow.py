"""What depends on a model's input once the input's shape is fixed. Everything else is a constant."""

import graphlib
from collections.abc import Container, Iterable

from layerplan.instances.errors import InputError, quoted
from layerplan.instances.onnx_graph import READS_ONLY_SHAPES, tensors_read
from layerplan.runtime.models.file import ModelFile

RANDOM = frozenset({"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli"})
# Their outputs are not tensors, or have a shape that follows from their inputs' values.
IRREGULAR = frozenset(
    {"NonZero", "NonMaxSuppression", "Unique", "Compress", "If", "Loop", "BeamSearch", "GreedySearch", "Sampling"}
    | {"SequenceConstruct", "SequenceEmpty", "SequenceInsert", "SplitToSequence", "ZipMap", "Optional"}
)
# From this position on, an operator's inputs set its output's shape.
SHAPED_FROM = dict.fromkeys(("ConstantOfShape", "Range", "AffineGrid"), 0) | dict.fromkeys(
    (
        *("Reshape", "Expand", "Tile", "Slice", "Split", "Pad", "TopK", "Resize", "Upsample", "Squeeze", "Unsqueeze"),
        *("OneHot", "CenterCropPad", "Col2Im", "DFT", "STFT", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"),
    ),
    1,
)


class Flow:
    """Nodes are known by their position in the file."""

    def __init__(self, file: ModelFile) -> None:
        self.nodes = list(file.proto.graph.node)
        self.maker = {name: index for index, node in enumerate(self.nodes) for name in node.output if name}
        self.reads = [list(dict.fromkeys(filter(None, tensors_read(node)))) for node in self.nodes]
        self.live = {each.name for each in file.inputs}
        """The tensors whose values depend on the input."""
        self.irregular: set[str] = set()
        """The live tensors whose shapes do too, and at which the model is therefore never cut."""
        self.frozen: set[str] = set()
        """The shapes of live tensors. Made constants, they cross no cut."""
        self.steps: list[int] = []
        """The nodes that compute live tensors, in an order in which they can run."""
        for name in file.outputs.keys() - self.maker.keys() - self.live - file.weights.keys():
            raise InputError(f"nothing computes its output {quoted(name)}; export it again")
        for index in self._in_order(self.ancestors(file.outputs)):
            self._classify(index)
        if not self.steps:
            raise InputError("has no operator that reads the model's input; export it again")

    def ancestors(self, tensors: Iterable[str], known: Container[str] = ()) -> set[int]:
        """The nodes that compute `tensors` from the `known` ones."""
        found: set[int] = set()
        wanted = list(tensors)
        while wanted:
            name = wanted.pop()
            if name not in known and (index := self.maker.get(name)) is not None and index not in found:
                found.add(index)
                wanted += self.reads[index]
        return found

    def _in_order(self, indices: set[int]) -> list[int]:
        """The file's order, which ONNX demands be topological, though ONNX Runtime does not."""
        sources = {x: [self.maker[name] for name in self.reads[x] if name in self.maker] for x in sorted(indices)}
        if all(source < index for index, own in sources.items() for source in own):
            return list(sources)
        try:
            return list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError:
            raise InputError("its operators form a cycle; export it again") from None

    def _classify(self, index: int) -> None:
        node, outputs = self.nodes[index], set(filter(None, self.nodes[index].output))
        reads_live = not self.live.isdisjoint(self.reads[index])
        reads_irregular = not self.irregular.isdisjoint(self.reads[index])
        if reads_live and not reads_irregular and node.op_type in READS_ONLY_SHAPES:
            self.frozen |= outputs
        elif reads_live or node.op_type in RANDOM or node.op_type.startswith("Sequence"):
            self.steps.append(index)
            self.live |= outputs
            shaping = node.input[SHAPED_FROM.get(node.op_type, len(node.input)) :]
            if reads_irregular or node.op_type in IRREGULAR or not self.live.isdisjoint(shaping):
                self.irregular |= outputs
