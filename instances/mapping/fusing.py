"""Turn an ONNX model's operators into a task's nodes, fusing element-wise operators into their producers."""

from layerplan.core.files.documents import Document
from layerplan.core.onnx_graph import Operator

CONVOLUTIONS = frozenset(
    {"Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "DeformConv", "Gemm", "MatMul", "MatMulInteger"}
    | {"QLinearMatMul", "Einsum", "Attention", "LSTM", "GRU", "RNN"}
)
"""The ONNX operators that need `conv`: convolutions, and others whose work is mostly matrix products."""


def _need(operator: Operator) -> str:
    return "conv" if operator.type in CONVOLUTIONS else "pool" if operator.type.endswith("Pool") else "other"


def fused_graph(operators: list[Operator]) -> Document:
    """Return the `nodes` and `edges` of a task.

    An operator stays a node if it convolves, pools, or joins several nodes.
    """
    nodes: list[Document] = []
    edges: list[Document] = []
    producer: dict[str, str] = {}  # by tensor: the node that outputs it
    for operator in operators:
        sources = list(dict.fromkeys(producer[tensor] for tensor in operator.inputs if tensor in producer))
        if _need(operator) == "other" and len(sources) == 1:
            producer |= dict.fromkeys(operator.outputs, sources[0])
            continue
        nodes.append({"name": operator.name, "needs": _need(operator)})
        edges += [{"from": source, "to": operator.name} for source in sources]
        producer |= dict.fromkeys(operator.outputs, operator.name)
    return {"nodes": nodes, "edges": edges}
