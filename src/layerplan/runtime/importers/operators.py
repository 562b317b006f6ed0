"""Classifies operators by what an optimiser may do to them, to tell two builds of one network from two networks.

A row is one timed entry of a profile. A build is the network as one runtime's graph optimiser rewrote it.
"""

import enum
import re


class OperatorKind(enum.Enum):
    """The kind of work that a row does."""

    PRODUCT = enum.auto()
    """One convolution or matrix product. Optimisers rename these, but keep a row for each."""
    LIGHT = enum.auto()
    """Elementwise work, a normalisation or a change of shape. Optimisers add these, or fuse them with a prior row."""
    PREPARATION = enum.auto()
    """Light work that is fused with the next row, such as dequantising its weights."""
    OTHER = enum.auto()
    """Any other operator, or a row whose type the profile does not give."""

    @property
    def is_light(self) -> bool:
        """Whether one build of a network may have such a row where another has none."""
        return self in (OperatorKind.LIGHT, OperatorKind.PREPARATION)


# Each is matched against an operator's type in lower case, without separators and digits.
PRODUCTS = re.compile(r"conv(?!ert)|gemm|matmul|fullyconnected")
PREPARATIONS = re.compile(r"dequantize(linear)?|pad(v)?|dynamicquantizelinear")
LIGHT_WORK = re.compile(
    r"(qlinear|skip|bias|fast|quick|simplified)*("
    r"add|sum|sub(tract)?|mul(tiply)?|div(ide)?|pow(er)?|r?sqrt|neg|exp|erf|reciprocal|min(imum)?|max(imum)?|eltwise"
    r"|(leaky|p)?relu|clip|clamp|(hard|h)?(sigmoid|swish)|logistic|tanh|[gs]?elu|mish|softplus|activation|pwn"
    r"|(batch|layer|instance|group|rms)norm(alization)?|mvn|(reduce)?mean|reducem(in|ax)|scale(shift)?"
    r"|(fake)?quantize(linear)?|cast|convert|identity|dropout|constant(ofshape)?|shape(of)?|range|equal|where"
    r"|reshape|flatten|(un)?squeeze|expand(dims)?|broadcast|tile|transpose|permute|shuffle(channels)?"
    r"|concat(enation)?|(variadic)?split|(strided)?slice|crop|gather"
    r")"
)


def operator_of(name: str) -> OperatorKind:
    """Classify an operator's type as any of the runtimes spells it, such as `QLinearConv` or `DEPTHWISE_CONV_2D`."""
    letters = re.sub(r"[^a-z]", "", name.casefold())
    if PRODUCTS.search(letters):
        return OperatorKind.PRODUCT
    if PREPARATIONS.fullmatch(letters):
        return OperatorKind.PREPARATION
    return OperatorKind.LIGHT if LIGHT_WORK.fullmatch(letters) else OperatorKind.OTHER
