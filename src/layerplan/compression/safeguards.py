"""Temporary changes to a model that keep its training correct: around two PyTorch bugs, and stale batch norms."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

VECTOR_WIDTH = 16
"""The floats in an AVX-512 vector. A strided 1×1 convolution with fewer input channels than this is unsafe."""


@contextmanager
def strides_made_safe(model: nn.Module) -> Iterator[None]:
    """Compute two kinds of strided convolution in an equivalent way, as PyTorch 2.16 gets their CPU gradients wrong.

    1. A strided 1×1 convolution with few input channels corrupts memory in channels-last layout. The MobileOne
       backbone starts with such a layer, and pruning makes others.
    2. In bfloat16, a strided convolution reads past the end of a feature map that is one pixel wide, as happens in
       the last layers of the SSD detector.
    """
    with ExitStack() as undo:
        for layer in model.modules():
            if not isinstance(layer, nn.Conv2d) or layer.stride == (1, 1) or layer.padding_mode != "zeros":
                continue
            if layer.kernel_size == (1, 1) and layer.padding == (0, 0) and layer.weight.shape[1] < VECTOR_WIDTH:
                undo.enter_context(layer.register_forward_pre_hook(functools.partial(_sliced, layer.stride)))
                undo.callback(setattr, layer, "stride", layer.stride)
                layer.stride = (1, 1)
            elif layer.stride[1] > 1 and layer.padding[1] == (layer.kernel_size[1] - 1) * layer.dilation[1] / 2 > 0:
                # It is padded by half its kernel, so widening a one-pixel map with zeros does not change its output.
                undo.enter_context(layer.register_forward_pre_hook(_widened))
        yield


def _sliced(stride: tuple[int, ...], _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Subsample the input, so that a 1×1 convolution of stride 1 computes what the strided one did."""
    return inputs[0][..., :: stride[0], :: stride[1]]


def _widened(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Pad an input that is one pixel wide with a column of zeros, which leaves the convolution's output as it is."""
    return nn.functional.pad(inputs[0], (0, 1)) if inputs[0].shape[-1] == 1 else inputs[0]


@contextmanager
def statistics_renewed(model: nn.Module) -> Iterator[None]:
    """Make batch norms forget their old running statistics at once, by starting their momentum at 1.

    Pruning made those statistics wrong, and at the usual momentum a brief fine-tuning would keep some of them.
    """
    batches: dict[nn.Module, int] = {}  # how many training batches each norm has seen
    usual = {
        norm: norm.momentum
        for norm in model.modules()
        if isinstance(norm, nn.modules.batchnorm._BatchNorm) and norm.momentum is not None
    }

    def set_momentum(norm: nn.modules.batchnorm._BatchNorm, _: object) -> None:
        if norm.training:
            batches[norm] = batches.get(norm, 0) + 1
        # 1, 2/3, 1/2 and so on down to the usual momentum. Until then, the n-th batch has a weight proportional to n.
        norm.momentum = max(usual[norm], 2 / (1 + batches.get(norm, 1)))

    with ExitStack() as undo:
        for norm, momentum in usual.items():
            undo.enter_context(norm.register_forward_pre_hook(set_momentum))
            undo.callback(setattr, norm, "momentum", momentum)
        yield
