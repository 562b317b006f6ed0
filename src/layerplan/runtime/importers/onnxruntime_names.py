"""What ONNX Runtime's names for its nodes say: which of the model's nodes each came from, and what it may hold.

Each node becomes a row, which is one timed entry of a profile. A "product" is a convolution or a matrix product, and
"light" work is elementwise work or the like.
"""

import re

from layerplan.runtime.importers.operators import OperatorKind, operator_of
from layerplan.runtime.importers.profile import ProfileRow

CONVERSIONS = ("MemcpyFromHost", "MemcpyToHost", "ReorderInput", "ReorderOutput")
# A node that stands for a whole subgraph, which an execution provider compiled.
COMPILED = re.compile(r"^TRTKernel_|ExecutionProvider_|^(QNN|NNAPI|CoreML|MGXKernel|OpenVINO-EP)[_-]|^EPContext$")
# A node that the optimiser moved to the NCHWc layout, which groups channels in blocks, is named after its last output.
BLOCKED = re.compile(r"(_output_\d+)?(?P<scaling>_bn|_mul)?_nchwc(_token_\d+)?$")
# The types of other fusions. Such a node is named after one of the nodes in it, or after none.
FUSION = re.compile(r"Fus(ed|ion)|^(QLinear|QGemm|Nhwc|Skip|Embed|Bias|Quick|Fast|Gelu)|Attention")
# What the optimiser and the quantiser add to the name of a node that they rewrite.
ADDED = re.compile(r"^fused |(_token_\d+|/\w+Fusion/?|_new_reshape|((?<=Gemm)_MatMul)?_quant|/duplicated){1,8}$")
# Names that the optimiser invents, which are those of no node of the model.
MADE_UP = re.compile(r"gemm_(input|output)_reshape|Fused\w+")


def row_of(label: str, op_type: str, mean: float) -> ProfileRow:
    """The row of one node, from its name, its operator's type and its mean time in ms."""
    if op_type in CONVERSIONS:
        return ProfileRow(label, mean, converts=True)
    if COMPILED.search(label) or COMPILED.search(op_type):
        return ProfileRow(label, mean, subgraph=True, may_include_earlier=True, may_include_later=True)
    operator = operator_of(op_type)
    if blocked := BLOCKED.search(label):
        # A lone scaling becomes a depthwise convolution, which the model does not have.
        operator = OperatorKind.LIGHT if blocked["scaling"] else operator
        return ProfileRow(label, mean, (label[: blocked.start()],), operator=operator, may_include_earlier=True)
    name = ADDED.sub("", label)
    made_up = name in ("", op_type) or bool(MADE_UP.fullmatch(name))
    fused = bool(FUSION.search(op_type) or "Fusion" in label)
    # A product that keeps its name takes in only light work, which finds its place by its neighbours.
    includes_more = fused and (made_up or operator is not OperatorKind.PRODUCT)
    return ProfileRow(
        label,
        mean,
        () if made_up else (name,),
        operator=operator,
        may_include_earlier=includes_more,
        may_include_later=includes_more,
    )
