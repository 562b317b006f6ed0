"""Cutting a quantised model so that its integer kernels stay as they are.

In the QDQ format, a runtime makes one integer kernel of DequantizeLinear, an operator and QuantizeLinear. So the three
must share a block (the part of a model between two cuts), and cuts fall between a QuantizeLinear and the
DequantizeLinear that reads it.
"""

from collections.abc import Collection, Mapping
from typing import Any

from layerplan.core.onnx_graph import tensors_read

QUANTISE = "QuantizeLinear"
DEQUANTISE = "DequantizeLinear"


def dequantise_at_each_reader(graph: Any) -> None:
    """Give each reader of a dequantised activation a DequantizeLinear of its own, right before it.

    ONNX Runtime does the same. A skip connection then carries integers, so that a cut can pass through it.
    """
    activations = {name for node in graph.node if node.op_type == QUANTISE for name in node.output}
    sources = {
        node.output[0]: node
        for node in graph.node
        if node.op_type == DEQUANTISE and node.output and activations.intersection(node.input[:1])
    }
    if not sources:
        return
    # Outputs of the model, and what subgraphs read, must keep their names and so their nodes.
    named = {each.name for each in graph.output}
    named |= {name for node in graph.node for name in set(tensors_read(node)) - set(node.input)}
    nodes = []
    taken = set(named)  # the first copy of a node keeps its output's name if that is free, and the others get new ones
    for position, node in enumerate(graph.node):
        if node.output and node.output[0] in sources.keys() - named:
            continue
        for index, name in enumerate(node.input):
            if name in sources:
                copy = _copied(sources[name])
                nodes.append(copy)
                if name in taken:
                    copy.name = copy.output[0] = node.input[index] = f"{name}/reader{position}.{index}"
                taken.add(name)
        nodes.append(_copied(node))
    del graph.node[:]
    graph.node.extend(nodes)


def cross_as_floats(
    graph: Any, quantisers: Mapping[str, Any], inputs: Collection[str], outputs: Collection[str]
) -> None:
    """Make the tensors of these QuantizeLinear nodes enter and leave the graph dequantised, under the same names.

    `quantisers` has each node under the name of its output. `inputs` and `outputs` are those of the graph.

    On x86, ONNX Runtime takes integer kernels for signed activations only where it sees a QuantizeLinear together with
    its DequantizeLinear. So each side of the cut gets the whole pair. Quantising again gives the same integers.
    """
    from onnx import helper

    inner = {name: f"{name}/quantised" for name in quantisers}
    for node in graph.node:
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
    for name, node in quantisers.items():
        if name in inputs:
            entry = _copied(node)
            entry.input[0] = name
            entry.output[0] = inner[name]
            reader = next(index for index, each in enumerate(graph.node) if inner[name] in each.input)
            graph.node.insert(reader, entry)
        elif name in outputs:
            leaving = helper.make_node(DEQUANTISE, [inner[name], *node.input[1:]], [name], domain=node.domain)
            leaving.attribute.extend(each for each in node.attribute if each.name in ("axis", "block_size"))
            graph.node.append(leaving)


def _copied(node: Any) -> Any:
    copy = type(node)()
    copy.CopyFrom(node)
    return copy
