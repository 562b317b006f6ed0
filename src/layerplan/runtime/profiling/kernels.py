"""Checking that a quantised model's blocks run the same integer kernels as the whole model.

A block is a run of consecutive operators between two cuts of a model.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from layerplan.core.files.documents import naming
from layerplan.core.onnx_graph import load_model
from layerplan.runtime.models.network import OnnxNetwork, Part
from layerplan.runtime.onnx_runtime import open_session

INTEGER_KERNEL = re.compile(r"QLinear.*|QGemm|QAttention|.*Integer.*|DynamicQuantize(MatMul|LSTM)|MatMulNBits")
"""The names of ONNX Runtime's operators that compute in integers."""


def is_quantised(network: OnnxNetwork) -> bool:
    """Whether the model quantises any of its activations."""
    return any(network.flow.nodes[step].op_type.endswith("QuantizeLinear") for step in network.flow.steps)


def integer_kernels(network: OnnxNetwork, parts: Iterable[Part]) -> Counter[str]:
    """Count the integer kernels, by type, that ONNX Runtime makes of these parts on this machine's CPU.

    `network.trace` must have been called for the parts, so that the shapes of their inputs are known.
    """
    kernels = Counter[str]()
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch, naming(network.file.path):
            copy = Path(scratch) / "optimised.onnx"
            open_session(network.extract(part).SerializeToString(), network.file.weights_folder, optimised_copy=copy)
            kernels.update(node.op_type for node in load_model(copy).graph.node)
    return Counter({kind: count for kind, count in kernels.items() if INTEGER_KERNEL.fullmatch(kind)})
