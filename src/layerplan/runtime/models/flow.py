"""What depends on a model's input once the input's shape is fixed. Everything else is a constant."""

import graphlib
from collections.abc import Container, Iterable

from layerplan.core.errors import InputError, quoted
from layerplan.core.onnx_graph import tensors_read
from layerplan.runtime.models.dependence import READS_ONLY_SIZES, Dependence, Varies
from layerplan.runtime.models.file import ModelFile


class Flow:
    """Nodes are known by their position in the file."""

    def __init__(self, file: ModelFile) -> None:
        self.nodes = list(file.proto.graph.node)
        self.maker = {name: index for index, node in enumerate(self.nodes) for name in node.output if name}
        self.reads = [list(dict.fromkeys(filter(None, tensors_read(node)))) for node in self.nodes]
        self.live = {each.name for each in file.inputs}
        """The tensors whose values depend on the input."""
        self.irregular: set[str] = set()
        """The live tensors whose shapes do too."""
        self.uncuttable: set[str] = set()
        """What no block can declare as its input: sequences and the like, and tensors whose very rank varies."""
        self.frozen: set[str] = set()
        """The shapes of live tensors. Made constants, they cross no cut."""
        self.steps: list[int] = []
        """The nodes that compute live tensors, in an order in which they can run."""
        for name in file.outputs.keys() - self.maker.keys() - self.live - file.weights.keys():
            raise InputError(f"nothing computes its output {quoted(name)}; export it again")
        dependence = Dependence(dict.fromkeys(self.live, Varies.VALUES))
        for index in self._in_order(self.ancestors(file.outputs)):
            self._classify(index, dependence)
        self.data_dependent = list(dict.fromkeys(dependence.causes))
        """The types of the operators at which the input's values decide the time. Most models have none."""
        needed = self.ancestors(file.outputs, self.frozen)  # a tensor of which only the shape is read is not
        self.steps = [step for step in self.steps if step in needed] or self.steps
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

    def _classify(self, index: int, dependence: Dependence) -> None:
        node, outputs = self.nodes[index], set(filter(None, self.nodes[index].output))
        dependence.add(node)
        reads_live = not self.live.isdisjoint(self.reads[index])
        if reads_live and node.op_type in READS_ONLY_SIZES and not dependence.of(outputs):
            self.frozen |= outputs
        elif reads_live or dependence.of(outputs) or node.op_type.startswith("Sequence"):
            self.steps.append(index)
            self.live |= outputs
            self.irregular |= {name for name in outputs if Varies.SHAPE in dependence.of([name])}
            self.uncuttable |= {name for name in outputs if Varies.RANK in dependence.of([name])}
            self.uncuttable |= outputs & dependence.containers
