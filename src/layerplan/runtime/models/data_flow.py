"""Data-flow analysis of a model: what depends on its input once the input's shape is fixed. The rest is constant.

A job is one run of the model. The model is later cut into blocks, each of which runs as a model of its own.
"""

import graphlib
from collections.abc import Container, Iterable

from layerplan.core.errors import InputError, quoted
from layerplan.core.onnx_graph import tensors_read
from layerplan.runtime.models.dependence import READS_ONLY_SIZES, Dependence, Varies
from layerplan.runtime.models.file import ModelFile


class DataFlow:
    """A model's graph, divided into constants and the nodes that run for each job.

    A node is given by its index in `nodes`, and a tensor by its name.
    """

    def __init__(self, file: ModelFile) -> None:
        self.nodes = list(file.proto.graph.node)
        self.producer = {name: index for index, node in enumerate(self.nodes) for name in node.output if name}
        """The node that computes each tensor."""
        self.reads = [list(dict.fromkeys(filter(None, tensors_read(node)))) for node in self.nodes]
        """The tensors that each node reads, including those that its subgraphs do."""
        self.live = {each.name for each in file.inputs}
        """The tensors whose values depend on the input."""
        self.dynamic_shapes: set[str] = set()
        """The live tensors whose shapes depend on the input too."""
        self.uncuttable: set[str] = set()
        """What no block can declare as its input: sequences and the like, and tensors whose very rank varies."""
        self.constant_shapes: set[str] = set()
        """The tensors that hold the fixed shape of a live tensor. As constants, they cross no cut."""
        self.steps: list[int] = []
        """The nodes that compute live tensors, in an order in which they can run."""
        missing = file.outputs.keys() - self.producer.keys() - self.live - file.weights.keys()
        if missing:
            raise InputError(f"nothing computes its output {quoted(missing.pop())}; export it again")
        dependence = Dependence(dict.fromkeys(self.live, Varies.VALUES))
        for index in self._in_order(self.ancestors(file.outputs)):
            self._classify(index, dependence)
        self.data_dependent = list(dict.fromkeys(dependence.causes))
        """The types of the operators at which the input's values decide the time. Most models have none."""
        # A tensor of which only the shape is read need not be computed.
        needed = self.ancestors(file.outputs, self.constant_shapes)
        self.steps = [step for step in self.steps if step in needed] or self.steps
        if not self.steps:
            raise InputError("has no operator that reads the model's input; export it again")

    def ancestors(self, tensors: Iterable[str], known: Container[str] = ()) -> set[int]:
        """Return the nodes that must run to compute `tensors`, if the `known` tensors are already there."""
        found: set[int] = set()
        wanted = list(tensors)
        while wanted:
            name = wanted.pop()
            index = self.producer.get(name)
            if name not in known and index is not None and index not in found:
                found.add(index)
                wanted += self.reads[index]
        return found

    def _in_order(self, indices: set[int]) -> list[int]:
        """Return the nodes in topological order. ONNX demands that of a file, but ONNX Runtime does not."""
        sources = {
            index: [self.producer[name] for name in self.reads[index] if name in self.producer]
            for index in sorted(indices)
        }
        if all(source < index for index, own in sources.items() for source in own):
            return list(sources)
        try:
            return list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError:
            raise InputError("its operators form a cycle; export it again") from None

    def _classify(self, index: int, dependence: Dependence) -> None:
        """Record whether a node runs for each job, and what varies about its outputs."""
        node = self.nodes[index]
        outputs = set(filter(None, self.nodes[index].output))
        dependence.add(node)
        reads_live = not self.live.isdisjoint(self.reads[index])
        if reads_live and node.op_type in READS_ONLY_SIZES and not dependence.of(outputs):
            self.constant_shapes |= outputs
        elif reads_live or dependence.of(outputs) or node.op_type.startswith("Sequence"):
            self.steps.append(index)
            self.live |= outputs
            self.dynamic_shapes |= {name for name in outputs if Varies.SHAPE in dependence.of([name])}
            self.uncuttable |= {name for name in outputs if Varies.RANK in dependence.of([name])}
            self.uncuttable |= outputs & dependence.containers
